"""The families of simulated drives. docs/evaluation.md describes each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.evaluation.casting import Cast, Voice, balanced, from_each_corpus, shuffled
from drivetone_export.evaluation.staging import (
    ROAD_SNR_DB,
    Plan,
    through_vorbis,
    with_hands_free_response,
    with_reversed_polarity,
)
from drivetone_export.scenes.cabin import POSES
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.scene import samples
from drivetone_export.scenes.script import Line
from drivetone_export.scenes.voices import raised, spoken

CLIPS_PER_SPEAKER = 16
JOURNEY_EMOTIONS = ("sad", "happy", "angry")
_CLIPS_PER_DRIVE = 16
_RUN_CLIPS, _OPENING_CLIPS, _RESTING_CLIPS = 4, 8, 2
_JOURNEYS_PER_CORPUS, _MOST_DRIVES_PER_VOICE = 24, 4
_SEAT_DRIVES, _SEAT_CLIPS = 10, 10
_EMPTY_DRIVES, _EMPTY_SOUNDS = 8, 10
_ASKEW_DEG = 15


class Condition(NamedTuple):
    name: str
    snr_db: float
    overlap: bool = False  # the passenger talks over the driver, equally loud


ROAD = Condition("road", ROAD_SNR_DB)
CONDITIONS = (Condition("quiet", 25), ROAD, Condition("highway", 0), Condition("overlap", ROAD_SNR_DB, overlap=True))


class Family(NamedTuple):
    """Each drive is planned with numbers of its own, so that it is the same whichever others are run."""

    deal: Callable[[Cast, Generator, int], Sequence[list[Clip]]]  # the clips of each drive, given the most per speaker
    plan: Callable[[Cast, list[Clip], Generator], Plan]


def _line(clip: Clip, rng: Generator, place: str = "driver") -> Line:
    return Line(spoken(clip, rng), clip, place, rng.uniform(-3, 3))


def _in_drives(clips: list[Clip]) -> Iterator[list[Clip]]:
    return (clips[first : first + _CLIPS_PER_DRIVE] for first in range(0, len(clips), _CLIPS_PER_DRIVE))


def _some(voices: Sequence[Voice], count: int, rng: Generator) -> list[Voice]:
    return [voices[index] for index in np.tile(rng.permutation(len(voices)), _MOST_DRIVES_PER_VOICE)[:count]]


def _deal_emotions(cast: Cast, rng: Generator, per_speaker: int) -> list[list[Clip]]:
    return [clips for voice in cast.actors for clips in _in_drives(balanced(voice, per_speaker, rng))]


def _deal_everyday(cast: Cast, rng: Generator, per_speaker: int) -> list[list[Clip]]:
    """A corpus that names no speakers stands for several."""
    counts = [per_speaker if voice[0].speaker else 4 * per_speaker for voice in cast.readers]
    chosen = [shuffled(voice, rng)[:count] for voice, count in zip(cast.readers, counts, strict=True)]
    return [clips for own in chosen for clips in _in_drives(own)]


def _deal_talk(cast: Cast, *_: object) -> list[list[Clip]]:
    return cast.talkers


def _deal_journeys(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    """No clip is said twice in a journey, since that would flatter any comparison of a voice with itself."""
    rests, journeys = _RESTING_CLIPS * (len(JOURNEY_EMOTIONS) - 1), []
    needed = dict.fromkeys(JOURNEY_EMOTIONS, _RUN_CLIPS) | {cast.calm_label: rests + _OPENING_CLIPS // 2}
    for voice in _able_strangers(cast, needed):
        voice = shuffled(voice, rng)
        calm = cast.saying(voice, cast.calm_label)
        clips = calm[rests : rests + _OPENING_CLIPS]
        for number, emotion in enumerate(JOURNEY_EMOTIONS):
            clips += cast.saying(voice, emotion)[:_RUN_CLIPS] + calm[:rests][number * _RESTING_CLIPS :][:_RESTING_CLIPS]
        journeys.append(clips)
    return journeys


def _deal_outbursts(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    voices = _able_strangers(cast, {"angry": _RUN_CLIPS})
    return [shuffled(cast.saying(voice, "angry"), rng)[:_RUN_CLIPS] for voice in voices]


def _deal_speeding(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    voices = _able_strangers(cast, {cast.calm_label: _OPENING_CLIPS}, _JOURNEYS_PER_CORPUS // 2)
    return [shuffled(cast.saying(voice, cast.calm_label), rng)[:_CLIPS_PER_DRIVE] for voice in voices]


def _able_strangers(cast: Cast, needed: dict[str, int], per_corpus: int = _JOURNEYS_PER_CORPUS) -> list[Voice]:
    able = [v for v in cast.strangers if all(len(cast.saying(v, label)) >= count for label, count in needed.items())]
    return from_each_corpus(able, per_corpus, _MOST_DRIVES_PER_VOICE)


def _deal_calm_drivers(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    calm = [clips for voice in cast.strangers if (clips := cast.saying(voice, cast.calm_label))]
    return [shuffled(voice, rng)[: _SEAT_CLIPS // 2] for voice in _some(calm, _SEAT_DRIVES, rng)]


def _deal_any_drivers(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    return [balanced(voice, _SEAT_CLIPS, rng) for voice in _some(cast.strangers, _SEAT_DRIVES, rng)]


def _deal_sounds(cast: Cast, rng: Generator, _: int) -> list[list[Clip]]:
    """Without what people sound like: a cabin with babble in it is not empty."""
    sounds = [clip for clip in cast.library.sounds if clip.kind not in ("car", "babble")]
    music = cast.library.music
    return [shuffled(sounds, rng)[:_EMPTY_SOUNDS] + music[:1] for _ in range(_EMPTY_DRIVES if sounds else 0)]


def _alone(_: Cast, clips: list[Clip], rng: Generator) -> Plan:
    return Plan([_line(clip, rng) for clip in clips])


def _whole_talk(_: Cast, clips: list[Clip], rng: Generator) -> Plan:
    return Plan([Line(read_audio(clip.path), clip, level_db=rng.uniform(-3, 3)) for clip in clips])


def _with_passengers(cast: Cast, clips: list[Clip], rng: Generator, chance: float = 0.4, **settings: Any) -> Plan:
    voices, lines = {place: pick(rng, cast.companions(clips)) for place in ("passenger", "rear")}, []
    for clip in clips:
        lines.append(_line(clip, rng))
        if rng.random() < chance:
            place = pick(rng, list(voices))
            lines.append(_line(pick(rng, voices[place]), rng, place))
    return Plan(lines, **settings)


def _in_condition(condition: Condition, cast: Cast, clips: list[Clip], rng: Generator) -> Plan:
    if not condition.overlap:
        return _with_passengers(cast, clips, rng, 0.25, snr_db=condition.snr_db)
    passenger, lines = pick(rng, cast.companions(clips)), []
    for clip in clips:
        line = _line(clip, rng)
        talk = spoken(pick(rng, passenger), rng)[: len(line.voice)]
        under = Line(talk, place="passenger", is_turn=False, offset_s=rng.uniform(-0.4, 0.4))
        lines.append(replace(line, under=under))
    return Plan(lines, condition.snr_db)


def _speeding(_: Cast, clips: list[Clip], rng: Generator) -> Plan:
    lines, half, effort = [_line(clip, rng) for clip in clips], len(clips) // 2, rng.uniform(0.5, 1)
    louder = [replace(line, voice=raised(line.voice, effort), level_db=line.level_db + 6) for line in lines[half:]]
    return Plan(lines[:half] + louder, snr_db=0, speeds_up_before=half)


def _moving(cast: Cast, clips: list[Clip], rng: Generator) -> Plan:
    """After every three lines the driver takes another pose."""
    lines, poses = _with_passengers(cast, clips, rng).lines, rng.permutation(POSES).tolist()
    return Plan([replace(line, pose=poses[number // 3 % len(poses)]) for number, line in enumerate(lines)])


def _askew(cast: Cast, clips: list[Clip], rng: Generator) -> Plan:
    return _with_passengers(cast, clips, rng, askew_deg=pick(rng, [-_ASKEW_DEG, _ASKEW_DEG]))


def _beside_anger(place: str, cast: Cast, clips: list[Clip], rng: Generator) -> Plan:
    """A calm driver gets a word in after every two from `place`, which are angry if anyone can be."""
    voices = cast.companions(clips)
    angry = [own for voice in voices if (own := cast.saying(voice, "angry"))]
    other, lines = pick(rng, angry or voices), []
    for clip in clips:
        lines += [_line(pick(rng, other), rng, place), _line(pick(rng, other), rng, place), _line(clip, rng)]
    return Plan(lines)


def _empty(_: Cast, clips: list[Clip], rng: Generator) -> Plan:
    lines = []
    for clip in clips:
        sound = read_audio(clip.path)
        sound = (
            np.roll(sound, -rng.integers(len(sound)))[: samples(15)] if clip.kind == "music" else sound[: samples(5)]
        )
        place = "doors" if clip.kind == "music" else pick(rng, ["outside", "outside", "rear"])
        lines.append(Line(sound, clip, place, rng.uniform(-6, 3), is_turn=False))
    return Plan(lines)


FAMILIES = {
    **{condition.name: Family(_deal_emotions, partial(_in_condition, condition)) for condition in CONDITIONS},
    "everyday": Family(_deal_everyday, _alone),
    "talk": Family(_deal_talk, _whole_talk),
    "journey": Family(_deal_journeys, _alone),
    "outburst": Family(_deal_outbursts, _alone),
    "speeding": Family(_deal_speeding, _speeding),
    "moving": Family(_deal_any_drivers, _moving),
    "askew": Family(_deal_any_drivers, _askew),
    "inverted": Family(_deal_any_drivers, partial(_with_passengers, spoil=with_reversed_polarity)),
    "lossy": Family(_deal_any_drivers, partial(_with_passengers, spoil=through_vorbis)),
    "hands_free": Family(_deal_any_drivers, partial(_with_passengers, spoil=with_hands_free_response)),
    "wide": Family(_deal_any_drivers, partial(_with_passengers, wide=True)),
    "passenger": Family(_deal_calm_drivers, partial(_beside_anger, "passenger")),
    "behind": Family(_deal_calm_drivers, partial(_beside_anger, "behind")),
    "radio": Family(_deal_calm_drivers, partial(_beside_anger, "doors")),
    "empty": Family(_deal_sounds, _empty),
}
