"""Speakers enrolling and driving: their utterances from a close microphone, and in simulated cars that they share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.identity.matcher import USUAL_SNR_DB
from drivetone.inference.bundle import Bundle
from drivetone.separation.utterance import Utterance
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.voice.hearing import Noise, cabin_recording, close_recording, heard
from drivetone_export.scenes.cabin import PLACES, simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Recording
from drivetone_export.scenes.voices import spoken

ENROLMENT_CLIPS, DRIVE_CLIPS = 6, 6
CLOSE = -1  # in place of a car's number
CALM = ("neutral", "calm", "")  # the last is ordinary speech, with no label
_PARKED_SNR_DB = 25


class SpokenUtterance(NamedTuple):
    """A clip that the front end cut in two gives two, and one that it missed gives none."""

    features: Array
    speech_s: float
    clip: Clip
    car: int
    parked: bool = False
    snr_db: float = USUAL_SNR_DB  # as the front end judged it

    @property
    def seat_known(self) -> bool:
        return self.car != CLOSE


def words_of(clip: Clip) -> str:
    """A clip with no transcript is taken to have words of its own."""
    return clip.text or str(clip.path)


def enrolment_clips(clips: Sequence[Clip], rng: np.random.Generator) -> list[Clip]:
    """Calm clips of one speaker, with every take of a sentence before the next, so that other words are left over."""
    calm = [clip for clip in clips if clip.emotion in CALM]
    order = rng.permutation(sorted({words_of(clip) for clip in calm})).tolist()
    return sorted(calm, key=lambda clip: order.index(words_of(clip)))[:ENROLMENT_CLIPS]


def sessions(
    clips: Sequence[Clip],
    bundle: Bundle,
    features_of: Callable[[Utterance], Array],
    car_count: int,
    rng: np.random.Generator,
    noise: Noise = car_noise,
    speakers_per_car: int | None = None,
    road_snr_db: float = USUAL_SNR_DB,
) -> list[SpokenUtterance]:
    """Every clip close up. In a car, a speaker enrols when parked, then makes a calm drive and an emotional one.

    The drives have other words than the enrolment. The head is in another place, so that echoes are no clue to who
    speaks.
    """

    def utterances_in(
        recording: Recording, group: Sequence[Clip], car: int, parked: bool = False
    ) -> Iterator[SpokenUtterance]:
        for clip, utterances in zip(group, heard(recording, bundle), strict=True):
            for utterance in utterances:
                yield SpokenUtterance(features_of(utterance), utterance.speech_s, clip, car, parked, utterance.snr_db)

    by_speaker: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_speaker[clip.speaker].append(clip)
    speech: list[SpokenUtterance] = []
    for own in by_speaker.values():
        for first in range(0, len(own), DRIVE_CLIPS):
            group = own[first : first + DRIVE_CLIPS]
            speech += utterances_in(close_recording([spoken(clip, rng) for clip in group]), group, CLOSE)
    for car in range(car_count):
        cabin = simulate_cabin(rng)
        seat, leaning = cabin.response("driver"), cabin.response("driver_leaning")
        standing, moving = (replace(cabin, responses=np.stack([place] * len(PLACES))) for place in (leaning, seat))
        for speaker in rng.permutation(list(by_speaker))[:speakers_per_car]:
            own = by_speaker[speaker]
            enrolment = enrolment_clips(own, rng)
            used = {words_of(clip) for clip in enrolment}
            others = [own[i] for i in rng.permutation(len(own)) if words_of(own[i]) not in used]
            calm = [clip for clip in others if clip.emotion in CALM][:DRIVE_CLIPS]
            emotional = [clip for clip in others if clip.emotion not in CALM][:DRIVE_CLIPS]
            for group, parked in ((enrolment, True), (calm, False), (emotional, False)):
                if group:
                    place, snr_db = (standing, _PARKED_SNR_DB) if parked else (moving, road_snr_db)
                    recording = cabin_recording([spoken(clip, rng) for clip in group], place, snr_db, rng, noise)
                    speech += utterances_in(recording, group, car, parked)
    return speech
