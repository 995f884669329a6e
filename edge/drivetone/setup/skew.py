"""Noticing that one channel comes later than any path through a cabin explains, as with two sound cards joined."""

import numpy as np

from drivetone.config import Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.events import HealthEvent
from drivetone.features.binaural import MAX_DELAY_US

_FRAME_SAMPLES = 8192
_LAGS_US = np.fft.fftfreq(_FRAME_SAMPLES) * _FRAME_SAMPLES * 1e6 / SAMPLE_RATE_HZ
_IS_POSSIBLE = np.abs(_LAGS_US) <= MAX_DELAY_US
_LEAD = 3  # over the tallest peak at a possible delay; echoes and chance give less


def skew_fault(pair: Array, microphones: Microphones) -> HealthEvent | None:
    """By the whitened cross-correlation of (samples, 2) at 16 kHz."""
    frames = pair[: len(pair) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES, 2)
    spectra = np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES)[:, None], axis=1)
    cross = spectra[..., 0] * spectra[..., 1].conj()
    heights = np.abs(np.fft.irfft((cross / (np.abs(cross) + 1e-20)).sum(axis=0)))
    if heights.max() <= _LEAD * heights[_IS_POSSIBLE].max():
        return None
    late_us, channels = _LAGS_US[heights.argmax()], microphones.channels or (0, 1)
    late, early = channels if late_us > 0 else channels[::-1]
    detail = (
        f"channel {late} comes {abs(late_us) / 1000:.0f} ms after channel {early}, so no voice can be placed; "
        "capture both with one sound card, and with no processing"
    )
    return HealthEvent(0, "degraded", "channel_late", detail)
