"""Where each syllable comes from, measured as `calibrate` does it, but on a stream."""

from typing import NamedTuple

import numpy as np

from drivetone.config import Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.features.binaural import MAX_DELAY_US, delay_us
from drivetone.setup.direction import LEAST_COHERENCE, PIECE_SAMPLES, piece_directions

WINDOW_PIECES = 8  # two seconds, in which to find the noise floor


class Bearing(NamedTuple):
    at_s: float
    delay_us: float


class Bearings:
    """Measures after each `pieces_at_once`: more of them cost less, and come later."""

    def __init__(self, pieces_at_once: int) -> None:
        self._pieces_at_once = pieces_at_once
        self._audio = np.empty((0, 2), np.float32)
        self._old_pieces = self._done_pieces = 0

    def process(self, pair: Array) -> list[Bearing]:
        self._audio, found = np.concatenate((self._audio, pair)), []
        while len(self._audio) >= (self._old_pieces + self._pieces_at_once) * PIECE_SAMPLES:
            found += self._measure(self._pieces_at_once)
        return found

    def flush(self) -> list[Bearing]:
        count = len(self._audio) // PIECE_SAMPLES - self._old_pieces
        return self._measure(count) if count else []

    def _measure(self, count: int) -> list[Bearing]:
        held = self._old_pieces + count
        delays_us, coherences = piece_directions(self._audio[: held * PIECE_SAMPLES])
        times_s = (self._done_pieces + np.arange(count) + 0.5) * PIECE_SAMPLES / SAMPLE_RATE_HZ
        new = self._audio[self._old_pieces * PIECE_SAMPLES : held * PIECE_SAMPLES].reshape(count, -1, 2)
        is_pair = (new[..., 0] != new[..., 1]).any(axis=1)  # a lone microphone comes twice, which would read as 0°
        clear = is_pair & (coherences[-count:] >= LEAST_COHERENCE)
        self._done_pieces += count
        self._old_pieces = min(held, WINDOW_PIECES - self._pieces_at_once)
        self._audio = self._audio[(held - self._old_pieces) * PIECE_SAMPLES :]
        return list(map(Bearing, times_s[clear].tolist(), delays_us[-count:][clear].tolist()))


class Compass:
    """Delays in the installer's own unit: degrees where the spacing is known, and otherwise microseconds."""

    def __init__(self, microphones: Microphones) -> None:
        spacing_m = microphones.believed_spacing_m
        self._endfire_us = spacing_m and delay_us(spacing_m, 90)
        self.unit, self.limit = ("°", 90.0) if self._endfire_us else (" µs", MAX_DELAY_US)
        self.configured = None if microphones.delay_us is None else self.reading(microphones.delay_us)

    def reading(self, late_us: float) -> float:
        return float(np.degrees(np.arcsin(np.clip(late_us / self._endfire_us, -1, 1)))) if self._endfire_us else late_us
