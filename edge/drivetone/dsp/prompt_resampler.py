"""Resampling that holds nothing back, for the live stream of cleaned speech.

soxr works in batches that keep a sample waiting for up to 40 ms, which that stream's 80 ms cannot spare.
"""

import math

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.dsp.jit import kernel

DELAY_S = 0.004
_KAISER_BETA = 7.0  # over twice the delay: 70 dB down, after a slope of 540 Hz
_CUT_BELOW_NYQUIST_HZ = 200
_MOST_PHASES = 640  # exact for every usual rate


class PromptResampler:
    """A causal polyphase filter from float32 (samples, width) to 16 kHz. What comes out is DELAY_S late."""

    def __init__(self, sample_rate_hz: int, width: int) -> None:
        phases = min(_MOST_PHASES, SAMPLE_RATE_HZ // math.gcd(sample_rate_hz, SAMPLE_RATE_HZ))
        ages = np.arange(phases)[:, None] / phases + np.arange(math.ceil(2 * DELAY_S * sample_rate_hz))[::-1]
        offsets_s = ages / sample_rate_hz - DELAY_S
        cut_hz = min(sample_rate_hz, SAMPLE_RATE_HZ) / 2 - _CUT_BELOW_NYQUIST_HZ
        window = np.i0(_KAISER_BETA * np.sqrt((1 - (offsets_s / DELAY_S) ** 2).clip(0)))
        taps = np.sinc(2 * cut_hz * offsets_s) * window
        self._taps = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)
        self._rate_hz, self._width = sample_rate_hz, width
        self.reset()

    def reset(self) -> None:
        self._past = np.zeros((self._width, self._taps.shape[1] - 1), np.float32)
        self._next = 0  # where the next output falls in the next block, in 16,000ths of a sample

    def process(self, block: Array) -> Array:
        rows = np.ascontiguousarray(np.concatenate((self._past, block.T), axis=1))
        out = _filtered(rows, self._taps, self._next, self._rate_hz)
        self._past = rows[:, len(block) :].copy()
        self._next += len(out) * self._rate_hz - len(block) * SAMPLE_RATE_HZ
        return out


@kernel
def _filtered(rows: Array, taps: Array, first: int, rate_hz: int) -> Array:
    phases, length = taps.shape
    end = (rows.shape[1] - length + 1) * SAMPLE_RATE_HZ
    out = np.empty((max(0, -((first - end) // rate_hz)), len(rows)), np.float32)
    for n in range(len(out)):
        start, fraction = divmod(first + n * rate_hz, SAMPLE_RATE_HZ)
        own = taps[fraction * phases // SAMPLE_RATE_HZ]
        for channel in range(len(rows)):
            recent, total = rows[channel, start : start + length], np.float32(0)
            for k in range(length):
                total += own[k] * recent[k]
            out[n, channel] = total
    return out
