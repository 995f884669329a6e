"""Noticing that live audio comes faster or slower than its rate says. Voices then sound like nothing at all.

Raw PCM does not say what it is, and a sound card with the wrong overlay runs from the wrong clock.
"""

import math

_WINDOW_S = 10
_OFF, _STEADY = 1.3, 1.2  # ratios: 44.1 kHz for 48 does no harm, and a writer's bursts move a window by a tenth
# A recording is piped in as fast as it is taken, or as fast as it is decoded.
_MOST_BUSY, _FASTEST = 0.7, 13


class PaceWatch:
    """Reads no clock. `wrong_pace` is the seconds of audio that come each second, while that is steadily far from 1."""

    def __init__(self) -> None:
        self.wrong_pace: float | None = None
        self._began_s: float | None = None
        self._audio_s = self._busy_s = 0.0
        self._last_pace = 1.0

    def process(self, now_s: float, audio_s: float, busy_s: float) -> None:
        """`audio_s` had arrived by `now_s`, and took `busy_s` to process."""
        if self._began_s is None:  # the first block may have been waiting since before the start
            self._began_s = now_s
            return
        self._audio_s, self._busy_s = self._audio_s + audio_s, self._busy_s + busy_s
        if (window_s := now_s - self._began_s) < _WINDOW_S:
            return
        pace = self._audio_s / window_s
        if self._busy_s > _MOST_BUSY * window_s or pace > _FASTEST:
            pace = 1
        if _is_within(pace, _OFF):
            self.wrong_pace = None
        elif _is_within(pace / self._last_pace, _STEADY):
            self.wrong_pace = pace
        self._began_s, self._audio_s, self._busy_s, self._last_pace = now_s, 0, 0, pace


def pace_detail(source_name: str, pace: float) -> str:
    return (
        f"{source_name} gives {pace:.2g} s of audio each second, so no voice will be heard rightly if it is live; "
        "check input.sample_rate_hz, channel_count and sample_format, or the sound card's driver"
    )


def _is_within(ratio: float, most: float) -> bool:
    return abs(math.log(ratio)) <= math.log(most)
