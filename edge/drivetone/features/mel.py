"""Whisper's log-mel frames for one utterance, made independent of input gain."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drivetone.dsp import SAMPLE_RATE_HZ, Array

WINDOW_SAMPLES = 400
MEL_HOP_SAMPLES = 160
MEL_COUNT = 80
BIN_HZ = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE_HZ)
WINDOW = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)

_FIRST_LEVEL_BAND = 8  # about 300 Hz: rumble must not set the level
_MEAN_POWER = 0.01  # where speech recorded at a usual level puts it
_FLOOR_POWER = 1e-7


def mel_edges_hz(band_count: int) -> Array:
    """Slaney's scale: linear below 1 kHz and logarithmic above. All but the outer two are the bands' centres."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(BIN_HZ[-1] / 1000) / log_step, band_count + 2)
    return np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))


@cache
def mel_weights() -> Array:
    """Equal-area triangles, (bins, MEL_COUNT)."""
    corners = sliding_window_view(mel_edges_hz(MEL_COUNT), 3)
    triangles = [np.interp(BIN_HZ, hz, [0, 2 / (hz[2] - hz[0]), 0]) for hz in corners]
    return np.stack(triangles, axis=1).astype(np.float32)


def spectrogram(audio: Array) -> Array:
    """(..., samples) to complex (..., frames, bins), with no padding."""
    frames = sliding_window_view(audio, WINDOW_SAMPLES, axis=-1)[..., ::MEL_HOP_SAMPLES, :]
    # NumPy stays in single precision only when the scale factor is not the integer 1.
    return np.fft.rfft(frames * WINDOW, norm="ortho").astype(np.complex64, copy=False)


def log_mel(power: Array) -> Array:
    """Power (frames, bins) to float32 (frames, MEL_COUNT) on Whisper's scale."""
    mel = power @ mel_weights()
    mel *= _MEAN_POWER / (float(mel[:, _FIRST_LEVEL_BAND:].mean()) + 1e-30)
    return ((np.log10(mel + _FLOOR_POWER) + 4) / 4).astype(np.float32, copy=False)
