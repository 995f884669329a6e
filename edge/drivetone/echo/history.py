"""What was played in the last few steps."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.jit import kernel
from drivetone.dsp.samples import LARGEST_SAMPLE
from drivetone.echo import BIN_COUNT, FFT_SAMPLES, PARTITION_COUNT

_SILENT_PEAK = np.float32(1.5 / 32768)  # just over the dither of 16-bit audio


class Played:
    """`spectra` and `powers` are (channels, partitions, bins), with the newest step first.

    Stereo is kept as its sum and difference: left and right are too alike for a filter to tell their paths apart.
    """

    def __init__(self, channel_count: int, emphasis: float) -> None:
        self._emphasis = emphasis
        self._frame, self._last = np.zeros((channel_count, FFT_SAMPLES)), np.zeros(channel_count)
        self.spectra = np.zeros((channel_count, PARTITION_COUNT, BIN_COUNT), np.complex128)
        self.powers = np.zeros(self.spectra.shape)

    def reset(self) -> None:
        self._frame[:] = self._last[:] = self.spectra[:] = self.powers[:] = 0

    def append(self, step: Array) -> None:
        _slide(self._frame, step, self._last, self._emphasis)
        _push(self.spectra, self.powers, np.fft.rfft(self._frame))


@kernel
def audible_steps(reference: Array) -> Array:
    """For each step of the reference (samples, channels), whether anything is played."""
    steps = reference.reshape(len(reference) // STEP_SAMPLES, STEP_SAMPLES * reference.shape[1])
    audible = np.empty(len(steps), np.bool_)
    for step in range(len(steps)):
        count = 0
        for n in range(steps.shape[1]):
            count += abs(steps[step, n]) > _SILENT_PEAK
        audible[step] = count > 0
    return audible


@kernel
def _slide(frame: Array, step: Array, last: Array, emphasis: float) -> None:
    for channel in range(len(frame)):
        before = last[channel]
        for n in range(STEP_SAMPLES):
            sample = step[n, 0] + (1 - 2 * channel) * step[n, -1]
            sample = sample if abs(sample) <= LARGEST_SAMPLE else 0  # also NaN
            frame[channel, n] = frame[channel, STEP_SAMPLES + n]
            frame[channel, STEP_SAMPLES + n], before = sample - emphasis * before, sample
        last[channel] = before


@kernel
def _push(spectra: Array, powers: Array, newest: Array) -> None:
    for channel in range(len(spectra)):
        x, power = spectra[channel], powers[channel]
        for p in range(PARTITION_COUNT - 1, 0, -1):
            for k in range(BIN_COUNT):
                x[p, k], power[p, k] = x[p - 1, k], power[p - 1, k]
        for k in range(BIN_COUNT):
            x[0, k], power[0, k] = newest[channel, k], newest[channel, k].real ** 2 + newest[channel, k].imag ** 2
