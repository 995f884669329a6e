"""Noticing that the pair's treble or level no longer shows where a voice is, although both channels carry sound.

The mask then loses some or all of the driver's speech, and may not hear any other seat in it either.
"""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median

import numpy as np

from drivetone.config import Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.events import HealthEvent
from drivetone.separation.trace import Trace

_EVERY_SAMPLES = 64 * STEP_SAMPLES  # these faults last, so one step in two seconds is enough
_READINGS = 9
_WINDOW = np.hanning(STEP_SAMPLES)
_BIN_HZ = np.fft.rfftfreq(STEP_SAMPLES, 1 / SAMPLE_RATE_HZ)
_BASS, _TREBLE = (slice(*np.searchsorted(_BIN_HZ, edges_hz)) for edges_hz in ((100, 400), (3000, 6000)))
# Each fault begins above the first value, and ends below the second.
_MERGED = (0.93, 0.6)  # the mean cosine of the phase difference: near 0 in a cabin, and 0.9 with milder coding
_UNEVEN_DB = (14, 9)
_GAIN_DB = (10, 6)  # a talker before one microphone of a wide pair gives up to 7

_Reading = tuple[float, float, float]


class TrebleWatch:
    """It only reports: a covered microphone beside a good one measures like a good one beside one that hisses."""

    def __init__(self, microphones: Microphones) -> None:
        self._channels = microphones.channels or (0, 1)
        self.reset()

    def reset(self) -> None:
        self._reason = "treble_ok"
        self._readings: deque[_Reading] = deque(maxlen=_READINGS)

    def process(self, trace: Trace) -> list[HealthEvent]:
        events: list[HealthEvent] = []
        if not trace.seat_known:
            return events
        for start in range(-trace.start_sample % _EVERY_SAMPLES, len(trace.microphones), _EVERY_SAMPLES):
            if not (step := trace.microphones[start : start + STEP_SAMPLES]).any():
                continue  # a mute mends nothing
            self._readings.append(_reading(step))
            if len(self._readings) == _READINGS:
                events += self._change(round((trace.start_sample + start + STEP_SAMPLES) / SAMPLE_RATE_HZ, 3))
        return events

    def _change(self, at_s: float) -> list[HealthEvent]:
        event = _judged(self._readings, self._reason, self._channels, at_s)
        before, self._reason = self._reason, event.reason
        return [] if event.reason == before else [event]


def treble_fault(pair: Array, microphones: Microphones) -> HealthEvent | None:
    """What TrebleWatch would come to report, from every step of a short sample."""
    readings = list(map(_reading, pair.reshape(-1, STEP_SAMPLES, 2)))
    event = _judged(readings, "treble_ok", microphones.channels or (0, 1), 0)
    return event if event.detail else None


def _judged(readings: Iterable[_Reading], before: str, channels: tuple[int, ...], at_s: float) -> HealthEvent:
    likeness, excess_db, gain_db = map(median, zip(*readings, strict=True))
    reason, detail = "treble_ok", None
    if likeness > _MERGED[before == "lossy_stereo"]:
        reason = "lossy_stereo"
        detail = (
            "the channels' treble is merged, as a lossy codec leaves it, so some of the driver's speech will be "
            "missed; record as WAV or FLAC"
        )
    elif abs(excess_db) > _UNEVEN_DB[before == "treble_uneven"]:
        reason = "treble_uneven"
        bright, dull = channels if excess_db > 0 else channels[::-1]
        detail = (
            f"channel {dull} has {abs(excess_db):.0f} dB less treble than channel {bright}, so the driver may go "
            f"unheard; check that {dull}'s microphone is not covered, and that {bright}'s does not hiss"
        )
    elif abs(gain_db) > _GAIN_DB[before == "gain_uneven"]:
        reason = "gain_uneven"
        loud, quiet = channels if gain_db > 0 else channels[::-1]
        detail = (
            f"channel {quiet} is {abs(gain_db):.0f} dB weaker than channel {loud}, so the driver may go unheard; "
            f"give both one gain, and check that {loud}'s microphone does not hiss"
        )
    return HealthEvent(at_s, "degraded" if detail else "ok", reason, detail, component="treble")


def _reading(step: Array) -> _Reading:
    """How alike the treble's phases are; the first channel's excess of treble that gain does not explain; its gain."""
    spectra = np.fft.rfft(step.T * _WINDOW)
    cross = spectra[0, _TREBLE] * spectra[1, _TREBLE].conj()
    bass_db, treble_db = (_level_db(spectra[0, band]) - _level_db(spectra[1, band]) for band in (_BASS, _TREBLE))
    excess_db = median([0, treble_db, treble_db - bass_db])  # wind on one capsule makes only the bass uneven
    return float(cross.real @ (1 / (np.abs(cross) + 1e-20))) / len(cross), excess_db, median([0, bass_db, treble_db])


def _level_db(bins: Array) -> float:
    return 10 * math.log10(np.vdot(bins, bins).real + 1e-20)
