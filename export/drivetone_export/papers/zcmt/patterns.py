"""An utterance as 64 frames of 16 values: by ZCMT, and by the paper's two baselines."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.papers.mfcc import Mfcc
from drivetone_export.papers.zcmt.bank import BAND_COUNT, RATE_HZ, bands_of
from drivetone_export.papers.zcmt.histogram import HOP_SAMPLES, compressed, histogram, teager_energy

FEATURES = ("ZCMT", "TEO", "MFCC")
_LONG_WINDOW = {"least_window_samples": 2 * HOP_SAMPLES}
ABLATIONS: dict[str, dict[str, Any]] = {
    "ZCMT, 20 ms window": _LONG_WINDOW,
    "ZCMT, no frequency bins": {"by_frequency": False},
    "ZCMT, 20 ms window and compressed after summing": _LONG_WINDOW | {"sum_first": True},
    "ZCMT, all three changes": _LONG_WINDOW | {"sum_first": True, "by_frequency": False},
}
_FRAME_COUNT = 64
_FULL_SCALE = 32_768  # on samples within ±1, ln(1 + energy) would hardly compress
_TEO_WINDOW_SAMPLES = 110
_MFCC = Mfcc(count=BAND_COUNT, window_samples=256, hop_samples=HOP_SAMPLES, fft_length=256, rate_hz=RATE_HZ)


def teo_frames(bands: Array) -> Array:
    """(bands, samples) to the compressed mean Teager energy in half-overlapping frames, (frames, bands)."""
    windows = sliding_window_view(teager_energy(bands), _TEO_WINDOW_SAMPLES, axis=1)[:, :: _TEO_WINDOW_SAMPLES // 2]
    return compressed(windows.mean(axis=2).T)


def normalised(frames: Array) -> Array:
    """Resampled linearly to 64 frames, scaled to a largest magnitude of 1, and flattened."""
    times = np.linspace(0, len(frames) - 1, _FRAME_COUNT)
    pattern = np.stack([np.interp(times, np.arange(len(frames)), track) for track in frames.T], axis=1).ravel()
    return (pattern / (np.abs(pattern).max() or 1)).astype(np.float32)


def patterns_of(audio: Array, features: Sequence[str] = FEATURES) -> Array:
    """Mono audio at 16 kHz to (features, 1024)."""
    samples = soxr.resample(audio, SAMPLE_RATE_HZ, RATE_HZ) * np.float32(_FULL_SCALE)
    bands = bands_of(samples)
    frames: dict[str, Callable[[], Array]] = {
        "ZCMT": lambda: histogram(bands),
        "TEO": lambda: teo_frames(bands),
        "MFCC": lambda: _MFCC(samples),
    } | {name: partial(histogram, bands, **options) for name, options in ABLATIONS.items()}
    return np.stack([normalised(frames[feature]()) for feature in features])
