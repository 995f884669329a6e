"""Kaldi's 80-band filter bank less its mean, which is what WeSpeaker's and 3D-Speaker's speaker models hear."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.features.mel import MEL_COUNT, MEL_HOP_SAMPLES, WINDOW_SAMPLES

_FFT_SAMPLES = 512
_POVEY_WINDOW = np.hanning(WINDOW_SAMPLES) ** 0.85
_PRE_EMPHASIS = 0.97
_LOWEST_HZ = 20
_LEVEL = 0.1  # the root mean square that all audio is brought to, so that the floor does not depend on the gain
_FLOOR_POWER = np.finfo(np.float32).eps


@cache
def _weights() -> Array:
    """(bins, MEL_COUNT): triangles of unit height, straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(_FFT_SAMPLES, 1 / SAMPLE_RATE_HZ) / 700)
    corners = sliding_window_view(np.linspace(np.log1p(_LOWEST_HZ / 700), mels[-1], MEL_COUNT + 2), 3)
    return np.stack([np.interp(mels, own, [0, 1, 0]) for own in corners], axis=1)


def fbank(audio: Array) -> Array:
    """Mono audio to float32 (frames, MEL_COUNT), with no padding."""
    frames = sliding_window_view(audio * (_LEVEL / (audio.std() + 1e-12)), WINDOW_SAMPLES)[::MEL_HOP_SAMPLES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= _PRE_EMPHASIS * frames[:, :-1]  # the window is zero on the first sample
    spectra = np.fft.rfft(frames * _POVEY_WINDOW, _FFT_SAMPLES)
    logs = np.log(np.maximum((spectra.real**2 + spectra.imag**2) @ _weights(), _FLOOR_POWER))
    return (logs - logs.mean(axis=0)).astype(np.float32)
