"""The whole system for an integrator's corpus and a bare pair of microphones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drivetone.dsp import Array
from drivetone.features.binaural import delay_us
from drivetone_export.corpora.clip import Clip
from drivetone_export.papers.binaural.bands import Weintraub, levelled
from drivetone_export.papers.binaural.detector import train_detector
from drivetone_export.papers.binaural.emotion import ALPHA, EmotionModels, train_emotions
from drivetone_export.papers.binaural.localiser import train_localiser
from drivetone_export.papers.binaural.receivers import bare_pair
from drivetone_export.papers.binaural.segregation import BY_BAND_GROUP, BY_FRAME, Segregator, Target, whole
from drivetone_export.papers.binaural.sounds import some_voices, training_noises
from drivetone_export.papers.binaural.words import Recogniser, language_of
from drivetone_export.papers.model import Arrays, Finding

COMPARISON_CLIPS = 900

# A file does not say how far apart its microphones were. The widest pair's azimuths cover every narrower pair's
# delays, so the localiser is trained for that one, and directions are given as delays.
_SPACING_M = 0.2
_DEAD_SHARE = 1e-3  # of the other channel's power


def train(clips: Sequence[Clip], quick: bool = False) -> Arrays:
    rng = np.random.default_rng(0)
    emotions = train_emotions(clips, "PNCC", rng, quick)
    voices = some_voices(clips, rng, quick)
    sentences, pronunciations = language_of(clip.text for clip in clips)
    return emotions | {
        "localiser": train_localiser(bare_pair(_SPACING_M), voices, rng, quick),
        "detector": train_detector(voices, training_noises(voices, rng, quick), BY_BAND_GROUP.reference, rng, quick),
        "by_band_group": np.array(True),
        "sentences": np.array(sentences, str),
        "pronunciations": np.array(pronunciations, str),
    }


class System:
    """Without English transcripts in training it gives no words, and without a `neutral` label no emotional mask."""

    def __init__(self, arrays: Arrays) -> None:
        self._method = method = BY_BAND_GROUP if arrays.get("by_band_group") else BY_FRAME
        self._segregator = Segregator(arrays["localiser"], arrays["detector"], method)
        self._emotions = EmotionModels(arrays)
        sentences = arrays["sentences"]
        self._recogniser = Recogniser(sentences, arrays["pronunciations"]) if len(sentences) else None

    def __call__(self, audio: Array) -> Finding:
        channels = audio.T[:2]
        target, stage = self._target(levelled(channels))
        emotion = self._emotions(target)
        speech = Weintraub(channels[target.channel])(target.mask * emotion.mask(ALPHA))
        azimuth_deg = target.azimuth_deg if self._method is BY_FRAME else target.placed_deg
        details: dict[str, Any] = {
            "segregation": stage,
            "channel": target.channel,
            "delay_us": None if azimuth_deg is None else round(delay_us(_SPACING_M, azimuth_deg)),
            "units_kept": round(float(target.mask.mean()), 3),
            "units_turned_down": round(float(emotion.affected.mean()), 3),
            "scores": {label: round(score, 3) for label, score in emotion.scores.items()},
            "words": self._recogniser(speech) if self._recogniser else None,
        }
        return Finding(emotion.label, details, speech)

    def _target(self, channels: Array) -> tuple[Target, str]:
        powers = np.square(channels).mean(axis=1)
        is_copy = any(np.array_equal(channels[0], sign * channels[-1]) for sign in (1, -1))
        if is_copy or powers.min() < _DEAD_SHARE * powers.max():
            return whole(channels, int(powers.argmax())), "none: one channel"
        target = self._segregator(channels)
        return target, "none: no source passed for speech" if target.azimuth_deg is None else "binaural"
