"""One step of audio to a spectrum, and back.

A frame is two steps long, so it holds most of a cabin's echo and still costs only one step of lag.
"""

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.fft import BIN_COUNT, FRAME_SAMPLES, complex_at, forward, inverse, put
from drivetone.dsp.jit import kernel
from drivetone.features.binaural import MAX_DELAY_US

BIN_HZ = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE_HZ)
_EARLIER_SAMPLES = STEP_SAMPLES // 2

# Frames overlap by less than a step, which leaves time to take back the delay that aligned the pair.
_SPARE_SAMPLES = round(MAX_DELAY_US * SAMPLE_RATE_HZ / 1e6)
_OVERLAP_SAMPLES = STEP_SAMPLES - _SPARE_SAMPLES
_RISE = np.sin(np.pi / 2 * (np.arange(_OVERLAP_SAMPLES) + 0.5) / _OVERLAP_SAMPLES)
_WINDOW = np.r_[np.zeros(_SPARE_SAMPLES), _RISE, np.ones(_SPARE_SAMPLES), _RISE[::-1]].astype(np.float32)


class Analysis:
    """One step (samples, 2) to spectra (4, bins): both microphones now, then both half a step ago."""

    def __init__(self) -> None:
        self._audio = np.zeros((2, _EARLIER_SAMPLES + FRAME_SAMPLES), np.float32)

    def reset(self) -> None:
        self._audio[:] = 0

    def process(self, step: Array) -> Array:
        return _analyse(np.ascontiguousarray(step, np.float32), self._audio)  # type: ignore[no-any-return]


class Synthesis:
    """One spectrum (bins,) to one step of audio, which is a step late less `advance_samples`."""

    def __init__(self) -> None:
        self._tail = np.zeros(STEP_SAMPLES, np.float32)

    def reset(self) -> None:
        self._tail[:] = 0

    def process(self, spectrum: Array, advance_samples: int) -> Array:
        return _synthesise(spectrum, self._tail, advance_samples)  # type: ignore[no-any-return]


@kernel
def _analyse(step: Array, audio: Array) -> Array:
    frames, rows = np.empty((2, FRAME_SAMPLES), np.float32), np.empty((2, 2 * BIN_COUNT), np.float32)
    spectra, kept = np.empty((4, BIN_COUNT), np.complex64), _EARLIER_SAMPLES + STEP_SAMPLES
    for side in range(2):
        for n in range(kept):
            audio[side, n] = audio[side, STEP_SAMPLES + n]
        for n in range(STEP_SAMPLES):
            audio[side, kept + n] = step[n, side]
        # One microphone's two frames share a transform, so that a dead or copied channel stays exactly that.
        for age in range(2):
            heard = audio[side, (1 - age) * _EARLIER_SAMPLES :]
            for n in range(FRAME_SAMPLES):
                frames[age, n] = heard[n] * _WINDOW[n]
        forward(frames, rows)
        for age in range(2):
            row = rows[age]
            for k in range(BIN_COUNT):
                spectra[2 * age + side, k] = complex_at(row, k)
    return spectra


@kernel
def _synthesise(spectrum: Array, tail: Array, advance_samples: int) -> Array:
    frames, rows = np.empty((2, FRAME_SAMPLES), np.float32), np.zeros((2, 2 * BIN_COUNT), np.float32)
    frame, row = frames[0], rows[0]
    for k in range(BIN_COUNT):
        put(row, k, spectrum[k])
    inverse(rows, frames)
    for n in range(STEP_SAMPLES):
        frame[n] = frame[n] * _WINDOW[n] + tail[n]
    for n in range(STEP_SAMPLES):
        tail[n] = frame[STEP_SAMPLES + n] = frame[STEP_SAMPLES + n] * _WINDOW[STEP_SAMPLES + n]
    return frame[advance_samples : advance_samples + STEP_SAMPLES]
