"""Noticing that one channel comes later than any path through the cabin explains, as with two sound cards joined.

Both channels then sound well, and the mask gives voices to the wrong seats. Each half second is judged alone, by its
whitened cross-correlation, so two clocks may drift apart.
"""

import numpy as np

from drivetone.dsp import Array
from drivetone.features.binaural import MAX_DELAY_US, delay_us
from drivetone.health.low_band import BIN_COUNT, LOW_RATE_HZ, LOW_SAMPLES, TINY_POWER

_FRAME_STEPS = 16
_FRAME_SAMPLES = _FRAME_STEPS * LOW_SAMPLES
_WINDOW = np.hanning(_FRAME_SAMPLES).astype(np.float32)
_LAG_COUNT = 2 * _FRAME_SAMPLES  # or a peak between two lags would look low
_LAGS_US = np.fft.fftfreq(_LAG_COUNT) * _FRAME_SAMPLES * 1e6 / LOW_RATE_HZ
_CLEAR = 7  # times the correlation's own root mean square; chance gives up to 6
_LEAD = 5  # over the tallest peak at a possible delay; time-aligned doors give a wide pair up to 4
_LEAST_SPACING_M, _MARGIN = 0.2, 1.2  # a profile's spacing is often left as it is for another close pair
_SAME_LAG_US = 500  # a click in each channel makes a tall peak too, but not thrice in one place
_TO_BLAME, _MOST_VOTES = 2, 4
_FIRST_FRAMES, _RESTING_FRAMES = 12, 7  # the fault lasts, so a good pair is soon looked at only now and then


class LatenessWatch:
    """Low-band audio (steps, 2, LOW_SAMPLES) to how late the first channel is at each step, in µs. 0 is in step."""

    def __init__(self, spacing_m: float | None) -> None:
        longest_us = _MARGIN * delay_us(max(spacing_m, _LEAST_SPACING_M), 90) if spacing_m else MAX_DELAY_US
        self._is_possible = np.abs(_LAGS_US) <= min(longest_us, MAX_DELAY_US)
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
        first, second = np.fft.rfft(self._frame.reshape(2, -1) * _WINDOW)[:, : BIN_COUNT * _FRAME_STEPS]
        cross = first * second.conj()
        heights = np.abs(np.fft.irfft(cross / (np.abs(cross) + TINY_POWER), _LAG_COUNT))
        tallest, possible = heights.argmax(), heights[self._is_possible].max()
        least = _CLEAR * np.sqrt(heights @ heights / _LAG_COUNT)
        if heights[tallest] > max(least, _LEAD * possible):
            return float(_LAGS_US[tallest])
        return 0 if possible > least and self._is_possible[tallest] else None
