"""One recording and what is known about it."""

import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr

from drivetone.capture.file import blocks, open_recording
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.errors import DrivetoneError

SPLITS = ("train", "dev", "test")
_INVERTED = -0.9  # as a correlation


@dataclass(frozen=True)
class Clip:
    path: Path
    speaker: str = ""
    split: str = "train"
    emotion: str = ""  # empty for ordinary speech
    sex: str = ""
    age_years: float | None = None
    language: str = ""
    votes: dict[str, float] = field(default_factory=dict, compare=False)  # listeners per emotion
    kind: str = ""  # for sounds that are not speech
    corpus: str = ""
    text: str = ""  # the words
    fold: str = ""  # of a published cross-validation


def speaker_of(clip: Clip) -> str:
    return f"{clip.corpus}/{clip.speaker}"


def assign_splits(speakers: set[str]) -> dict[str, str]:
    """Hold out about a tenth of the speakers for dev and a tenth for test, at least one each from three up."""
    order = sorted(speakers, key=lambda speaker: (zlib.crc32(speaker.encode()), speaker))
    held = max(1, len(order) // 10) if len(order) >= 3 else 0
    return {name: "dev" if i < held else "test" if i < 2 * held else "train" for i, name in enumerate(order)}


def to_mono(audio: Array) -> Array:
    """A balanced microphone on a stereo input gives an inverted copy, which would cancel the voice."""
    products = audio.T @ audio
    levels = np.sqrt(np.diag(products))
    is_inverted = products[levels.argmax()] < _INVERTED * levels.max() * levels
    return np.where(is_inverted, -audio, audio).mean(axis=1)


@lru_cache(maxsize=12_000)
def read_audio(path: Path) -> Array:
    """The recording as read-only mono float32 at 16 kHz."""
    with open_recording(path) as recording:
        try:
            audio = np.concatenate([np.empty((0, recording.channels), np.float32), *blocks(recording)])
        except DrivetoneError as error:
            raise DrivetoneError(f"{path}: {error}") from error
    rate_hz = recording.samplerate
    if len(audio) < rate_hz // 10 or not np.isfinite(audio).all() or not audio.any():
        raise DrivetoneError(f"{path} is silent, damaged or under 0.1 s; take it out of the corpus")
    mono = soxr.resample(to_mono(audio), rate_hz, SAMPLE_RATE_HZ)
    mono.flags.writeable = False
    return mono
