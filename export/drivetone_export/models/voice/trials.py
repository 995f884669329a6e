"""Drawing enrolments and drives from speakers' embedded utterances, and scoring what the matcher makes of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.identity.card import Thresholds
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import embedding
from drivetone.identity.matcher import DECIDING_UTTERANCES, Embedded, Match, Matcher, likeness, voiceprint
from drivetone.identity.plda import Plda
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.voice.sessions import (
    CALM,
    CLOSE,
    DRIVE_CLIPS,
    ENROLMENT_CLIPS,
    SpokenUtterance,
    enrolment_clips,
    words_of,
)

Enrolment = Literal["file", "cabin"]
Mood = Literal["calm", "emotional"]
MOODS: tuple[Mood, ...] = ("calm", "emotional")
ENROLLED, LEAST_SPEAKERS = 4, 6


class Draw(NamedTuple):
    """Speakers in one car, in random order. The first few are enrolled, and the rest are strangers."""

    drivers: list[Driver]
    drives: list[list[Embedded]]  # one for each


class Trials:
    """`voices` holds the voice model's output for each utterance, unless their features are that already."""

    def __init__(self, speech: Sequence[SpokenUtterance], voices: Sequence[Array] | Array | None = None) -> None:
        self._speakers = sorted({item.clip.speaker for item in speech})
        self._cars = sorted({item.car for item in speech} - {CLOSE})
        # By car, speaker and whether the car stood still.
        self._clips: dict[tuple[int, str, bool], dict[Clip, list[Embedded]]] = defaultdict(dict)
        for item, voice in zip(speech, [item.features for item in speech] if voices is None else voices, strict=True):
            utterances = self._clips[item.car, item.clip.speaker, item.parked].setdefault(item.clip, [])
            utterances.append(Embedded(embedding(voice, item.seat_known), item.speech_s, item.snr_db))

    def draws(
        self,
        enrolment: Enrolment,
        road: bool,
        mood: Mood,
        count: int,
        rng: np.random.Generator,
        most_speakers: int | None = None,
    ) -> Iterator[Draw]:
        """A speaker is left out of a car where too little was heard to enrol them, or to decide on."""
        cars = self._cars if road else [CLOSE]
        for number in range(count):
            car, draw = cars[number % len(cars)], Draw([], [])
            for speaker in rng.permutation(self._speakers).tolist():
                enrolled = self._enrolment(enrolment, car, speaker, rng)
                drive = self._drive(mood, car, speaker, {words_of(clip) for clip in enrolled}, rng)
                if 2 * len(enrolled) >= ENROLMENT_CLIPS and len(drive) >= DECIDING_UTTERANCES:
                    utterances = [item for own in enrolled.values() for item in own]
                    draw.drivers.append(Driver(speaker, "", voiceprint(utterances)))
                    draw.drives.append(drive)
                if len(draw.drivers) == most_speakers:
                    break
            if len(draw.drivers) >= LEAST_SPEAKERS:
                yield draw

    def _enrolment(
        self, enrolment: Enrolment, car: int, speaker: str, rng: np.random.Generator
    ) -> dict[Clip, list[Embedded]]:
        close, parked = self._clips[CLOSE, speaker, False], self._clips[car, speaker, True]
        if enrolment == "cabin":
            return parked
        chosen = enrolment_clips(list(close), rng) if car == CLOSE else parked
        return {clip: close[clip] for clip in chosen if clip in close}

    def _drive(
        self, mood: Mood, car: int, speaker: str, enrolled_words: set[str], rng: np.random.Generator
    ) -> list[Embedded]:
        utterances = [
            item
            for clip, own in self._clips[car, speaker, False].items()
            if (clip.emotion in CALM) == (mood == "calm") and words_of(clip) not in enrolled_words
            for item in own
        ]
        return [utterances[i] for i in rng.permutation(len(utterances))[:DRIVE_CLIPS]]


def equal_error_rate(same: Array, different: Array) -> float:
    same = np.sort(same)
    accepted = 1 - np.searchsorted(np.sort(different), same) / len(different)
    return float(np.maximum(accepted, np.arange(len(same)) / len(same)).min())


def single_utterances(draws: Sequence[Draw], plda: Plda | None = None) -> dict[str, float]:
    """With all enrolled: how often one utterance is nearest its own voiceprint, and the equal error rate."""
    same, different, right = [], [], []
    for drivers, drives in draws:
        voiceprints = np.stack([driver.voiceprint for driver in drivers])
        for truth, drive in enumerate(drives):
            scores = np.stack([likeness(voiceprints, item.embedding, plda) for item in drive], axis=1)
            same.append(scores[truth])
            different.append(np.delete(scores, truth, axis=0).ravel())
            right.append(scores.argmax(axis=0) == truth)
    return {
        "right": float(np.concatenate(right).mean()),
        "eer": equal_error_rate(np.concatenate(same), np.concatenate(different)),
    }


@dataclass
class Drives:
    """Figures of the daemon's own matcher, at the given thresholds."""

    draws: Sequence[Draw]
    thresholds: Thresholds
    plda: Plda | None = None
    leniency: float = 0

    def _matches(self, drivers: Sequence[Driver], drive: Sequence[Embedded]) -> list[Match | None]:
        matcher = Matcher(self.thresholds, drivers, self.leniency, self.plda)
        return [matcher.process(*item) for item in drive]

    def named(self, utterances: int = DECIDING_UTTERANCES, enrolled: int = ENROLLED) -> dict[str, float]:
        """Shares of enrolled drivers named rightly and wrongly after so many utterances, and of strangers named."""
        right, wrong, accepted = [], [], []
        for drivers, drives in self.draws:
            for position, (driver, drive) in enumerate(zip(drivers, drives, strict=True)):
                given = match.name if (match := self._matches(drivers[:enrolled], drive[:utterances])[-1]) else None
                if position < enrolled:
                    right.append(given == driver.name)
                    wrong.append(given not in (driver.name, None))
                else:
                    accepted.append(given is not None)
        return {"right": float(np.mean(right)), "wrong": float(np.mean(wrong)), "strangers": float(np.mean(accepted))}

    def _sequels(self) -> Iterator[tuple[str, str, list[Match | None]]]:
        """Three utterances, then more: the case, the first enrolled driver's name, and the later matches."""
        for drivers, (driver, other, *_, another, stranger) in self.draws:
            sequels = {
                "same": (driver, driver[DECIDING_UTTERANCES:]),
                "same_stranger": (stranger, stranger[DECIDING_UTTERANCES:]),
                "passenger": (driver, [other[0], *driver[DECIDING_UTTERANCES:]]),
                "to_enrolled": (driver, other),
                "to_stranger": (driver, stranger),
                "between_strangers": (stranger, another),
            }
            for case, (first, then) in sequels.items():
                matches = self._matches(drivers[:ENROLLED], first[:DECIDING_UTTERANCES] + then)
                yield case, drivers[0].name, matches[DECIDING_UTTERANCES:]

    def changes(self) -> dict[str, float]:
        """The shares of drives in which a change of driver is reported after the third utterance.

        `same` keeps its driver, `passenger` has one utterance of another, and the rest change for up to six utterances.
        """
        reported = defaultdict(list)
        for case, _, matches in self._sequels():
            reported[case].append(any(match and match.changed for match in matches))
        return {case: float(np.mean(found)) for case, found in reported.items()}

    def surely_theirs(self) -> dict[str, float]:
        """The shares of utterances taken as surely the first driver's: of their own, and of whoever took over."""
        taken: dict[str, list[bool]] = defaultdict(list)
        for case, name, matches in self._sequels():
            taken[case] += [bool(match and match.surely_theirs and match.name == name) for match in matches]
        return {case: float(np.mean(taken[case])) for case in ("same", "to_enrolled", "to_stranger")}
