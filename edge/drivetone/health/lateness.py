"""Noticing that one channel comes later than any path through the cabin explains, as with two sound cards joined.

Both channels then sound well, and the mask gives voices to the wrong seats.
"""

from functools import cache

import numpy as np

from drivetone.config import longest_delay_us
from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.features.binaural import MAX_DELAY_US
from drivetone.health.low_band import BIN_COUNT, LOW_RATE_HZ, LOW_SAMPLES, TINY_POWER

_FRAME_STEPS = 16
_FRAME_SAMPLES = _FRAME_STEPS * LOW_SAMPLES
_LAG_COUNT = 2 * _FRAME_SAMPLES  # or a peak between two lags would look low
_CLEAR = 7  # times the correlation's own root mean square; chance gives up to 6
# Over the tallest peak at a possible delay. Time-aligned doors give a wide pair up to 4, but are off for a sample.
_LEAD, _SAMPLE_LEAD = 5, 3
_LEAST_SPACING_M = 0.2  # a profile's spacing is often left as it is for another close pair
_SAME_LAG_US = 500  # a click in each channel makes a tall peak too, but not thrice in one place
_TO_BLAME, _MOST_VOTES = 2, 4
_FIRST_FRAMES, _RESTING_FRAMES = 12, 7  # the fault lasts, so a good pair is soon looked at only now and then


def _lags_us(count: int) -> Array:
    return np.fft.fftfreq(count) * _FRAME_SAMPLES * 1e6 / LOW_RATE_HZ


@cache
def _window(length: int) -> Array:
    return np.hanning(length).astype(np.float32)


def _heights(frames: Array, bin_count: int, lag_count: int) -> Array:
    """The size of the whitened cross-correlation of (2, frames, samples) at each of `_lags_us`."""
    first, second = np.fft.rfft(frames * _window(frames.shape[-1]))[..., :bin_count]
    cross = first * second.conj()
    return np.abs(np.fft.irfft((cross / (np.abs(cross) + TINY_POWER)).sum(axis=0), lag_count))


def sample_lateness_us(pair: Array) -> float:
    """How late the first channel of (samples, 2) is, if no pair however wide could give that, or else 0."""
    length = _FRAME_STEPS * STEP_SAMPLES
    heights = _heights(pair[: len(pair) // length * length].T.reshape(2, -1, length), length // 2, length)
    lags_us = _lags_us(length)
    is_late = heights.max() > _SAMPLE_LEAD * heights[np.abs(lags_us) <= MAX_DELAY_US].max()
    return float(lags_us[heights.argmax()]) if is_late else 0


class LatenessWatch:
    """Low-band audio (steps, 2, LOW_SAMPLES) to how late the first channel is at each step, in µs. 0 is in step.

    Each half second is judged alone, so two clocks may drift apart.
    """

    def __init__(self, spacing_m: float | None) -> None:
        longest_us = longest_delay_us(max(spacing_m, _LEAST_SPACING_M)) if spacing_m else MAX_DELAY_US
        self._lags_us = _lags_us(_LAG_COUNT)
        self._is_possible = np.abs(self._lags_us) <= min(longest_us, MAX_DELAY_US)
        self._frame = np.zeros((2, _FRAME_STEPS, LOW_SAMPLES), np.float32)
        self.reset()

    def reset(self) -> None:
        self._filled = 0  # steps of the frame; below 0 while resting
        self._frames = self._votes = 0
        self._late_us = self._last_lag_us = 0.0

    def process(self, audio: Array) -> list[float]:
        found: list[float] = []
        while len(audio):
            count = min(len(audio), _FRAME_STEPS - self._filled if self._filled >= 0 else -self._filled)
            if self._filled >= 0:
                self._frame[:, self._filled : self._filled + count] = audio[:count].swapaxes(0, 1)
            found += [self._late_us] * count
            audio, self._filled = audio[count:], self._filled + count
            if self._filled == _FRAME_STEPS:
                self._judge()
        return found

    def _judge(self) -> None:
        lag_us = self._shared_lag_us()
        if lag_us is not None:
            self._vote(lag_us)
        self._frames += 1
        is_news = lag_us is not None and (bool(lag_us) != bool(self._late_us) or 0 < self._votes < _MOST_VOTES)
        self._filled = 0 if is_news or self._frames < _FIRST_FRAMES else -_RESTING_FRAMES * _FRAME_STEPS

    def _vote(self, lag_us: float) -> None:
        if not lag_us:
            self._votes = max(self._votes - 1, -_MOST_VOTES)
        elif abs(lag_us - self._last_lag_us) <= _SAME_LAG_US:
            self._votes = min(self._votes + 1, _MOST_VOTES)
        elif self._votes > 0:
            self._votes -= 1
        self._last_lag_us = lag_us
        if self._votes <= 0:
            self._late_us = 0
        elif self._votes >= _TO_BLAME:
            self._late_us = self._late_us or lag_us

    def _shared_lag_us(self) -> float | None:
        """0 for a possible delay, and None if the frame does not show."""
        heights = _heights(self._frame.reshape(2, 1, -1), BIN_COUNT * _FRAME_STEPS, _LAG_COUNT)
        tallest, possible = heights.argmax(), heights[self._is_possible].max()
        least = _CLEAR * np.sqrt(heights @ heights / _LAG_COUNT)
        if heights[tallest] > max(least, _LEAD * possible):
            return float(self._lags_us[tallest])
        return 0 if possible > least and self._is_possible[tallest] else None
