"""Hands-free microphones, which cut the road's rumble and favour the treble."""

from dataclasses import replace

import numpy as np
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.scenes.scene import Recording
from drivetone_export.scenes.spectra import amplitude, equalised, random_curve

_CORNER_TOLERANCE = 0.03  # between the two, which turns their phases apart in the bass


def band_limited(audio: Array, order: int, corners_hz: list[float] | float, kind: str) -> Array:
    """Through a Butterworth filter, along the first axis."""
    sections = signal.butter(order, corners_hz, kind, fs=SAMPLE_RATE_HZ, output="sos")
    return signal.sosfilt(sections, audio, axis=0).astype(np.float32)


def through_hands_free(recording: Recording, rng: np.random.Generator) -> Recording:
    """Anything from a gentle low cut to a telephone's band, and then a converter's own noise."""
    parts = np.stack([recording.audio, recording.wanted], axis=1)  # (samples, part, microphone)
    order, low_cut_hz = int(rng.choice([1, 2, 2, 2, 3, 4, 4, 6, 8])), rng.uniform(120, 420)
    is_one_signal = recording.driver_delay_us is None
    for side, error in enumerate(rng.normal(0, 0 if is_one_signal else _CORNER_TOLERANCE / order, 2)):
        parts[..., side] = band_limited(parts[..., side], order, low_cut_hz * (1 + error), "highpass")
    if rng.random() < 0.4:
        parts = band_limited(parts, int(rng.choice([2, 4, 8])), rng.uniform(3200, 7000), "lowpass")
    rise_db, ripple = max(0, rng.uniform(-6, 15)), random_curve(rng, 2)
    parts = equalised(parts.T, lambda hz: np.interp(np.log(hz), np.log([300, 4000]), [0, rise_db]) + ripple(hz)).T
    parts *= 0.5 / np.abs(parts).max()
    hiss = rng.standard_normal((len(parts), 1 if is_one_signal else 2), np.float32) * amplitude(rng.uniform(-105, -65))
    return replace(recording, audio=parts[:, 0] + hiss, wanted=np.ascontiguousarray(parts[:, 1]))
