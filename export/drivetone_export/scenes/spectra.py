"""Levels and filters described by their spectra."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import fft

from drivetone.dsp import SAMPLE_RATE_HZ, Array

Curve = Callable[[Array], Array]  # frequency in Hz to gain in dB

_CURVE_HZ = np.geomspace(20, SAMPLE_RATE_HZ / 2, 96)
_LEVEL_FRAME_SAMPLES = 512


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def gains(curve: Curve, fft_length: int) -> Array:
    """The curve as linear gains on the bins of a real FFT."""
    bin_hz = fft.rfftfreq(fft_length, 1 / SAMPLE_RATE_HZ)
    return np.interp(bin_hz, _CURVE_HZ, 10 ** (curve(_CURVE_HZ) / 20)).astype(np.float32)


def equalised(audio: Array, curve: Curve) -> Array:
    """Zero-phase filtering along the last axis."""
    length = fft.next_fast_len(audio.shape[-1] + 256, real=True)
    return fft.irfft(fft.rfft(audio, length) * gains(curve, length), length)[..., : audio.shape[-1]]


def random_curve(rng: np.random.Generator, spread_db: float, knots: int = 8) -> Curve:
    knots_db = rng.normal(0, spread_db, knots)
    return lambda hz: np.interp(np.log(hz), np.linspace(np.log(60), np.log(8000), knots), knots_db)


def a_weighting_db(hz: Array) -> Array:
    """IEC 61672."""
    f2 = hz**2
    poles = (f2 + 20.6**2) * np.sqrt((f2 + 107.7**2) * (f2 + 737.9**2)) * (f2 + 12194**2)
    return 20 * np.log10(12194**2 * f2**2 / poles) + 2.0


@cache
def _level_weights() -> tuple[Array, Array]:
    window = np.hanning(_LEVEL_FRAME_SAMPLES).astype(np.float32)
    return window, gains(a_weighting_db, len(window)) ** 2 * 2 / len(window) / np.sum(window**2)


def frame_powers(audio: Array) -> Array:
    """A-weighted power of each 32 ms frame of (samples,) or (channels, samples), averaged over channels."""
    window, weights = _level_weights()
    channels = np.atleast_2d(audio)
    frames = channels[:, : channels.shape[1] // len(window) * len(window)].reshape(len(channels), -1, len(window))
    return (np.abs(fft.rfft(frames * window)) ** 2 @ weights).mean(axis=0)


def at_level(audio: Array, level_db: float) -> Array:
    """Scaled to an A-weighted power: car noise is mostly rumble, and unweighted ratios flatter."""
    return audio * (amplitude(level_db) / float(np.sqrt(frame_powers(audio).mean() + 1e-20)))
