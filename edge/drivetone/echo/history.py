"""What was played in the last few steps."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.fft import BIN_COUNT, FRAME_SAMPLES, forward
from drivetone.dsp.jit import inlined, kernel
from drivetone.dsp.samples import LARGEST_SAMPLE
from drivetone.echo import PARTITION_COUNT

_SILENT_PEAK = np.float32(1.5 / 32768)  # just over the dither of 16-bit audio


class Played:
    """`spectra` is (partitions, 2, 2 * bins), with the newest step first.

    Stereo is kept as its sum and difference: left and right are too alike for a filter to tell their paths apart.
    Mono has only the first of the two.
    """

    def __init__(self, channel_count: int, emphasis: np.float32) -> None:
        self._emphasis = emphasis
        self._frames, self._last = np.zeros((2, FRAME_SAMPLES), np.float32), np.zeros(channel_count, np.float32)
        # Each step is kept twice, so that the latest are always one slice.
        self._ring = np.zeros((2 * PARTITION_COUNT, 2, 2 * BIN_COUNT), np.float32)
        self.reset()

    def reset(self) -> None:
        self._frames[:] = self._last[:] = self._ring[:] = self._newest = 0
        self.spectra = self._ring[:PARTITION_COUNT]

    def append(self, step: Array) -> None:
        self._newest = (self._newest - 1) % PARTITION_COUNT
        _push(self._frames, step, self._last, self._emphasis, self._ring, self._newest)
        self.spectra = self._ring[self._newest : self._newest + PARTITION_COUNT]

    def most_power(self) -> Array:
        """In any of the partitions, (channels, bins)."""
        squares = np.square(self.spectra[:, : len(self._last)])
        return (squares[..., :BIN_COUNT] + squares[..., BIN_COUNT:]).max(axis=0)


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


@inlined
def _mended(sample: np.float32) -> np.float32:
    return sample if abs(sample) <= LARGEST_SAMPLE else np.float32(0)  # also NaN


@kernel
def _push(frames: Array, step: Array, last: Array, emphasis: np.float32, ring: Array, newest: int) -> None:
    samples = np.empty(STEP_SAMPLES + 1, np.float32)
    for channel in range(len(last)):
        samples[0], sign = last[channel], np.float32(1 - 2 * channel)
        for n in range(STEP_SAMPLES):
            samples[n + 1] = _mended(step[n, 0]) + sign * _mended(step[n, -1])
        for n in range(STEP_SAMPLES):
            frames[channel, n] = frames[channel, STEP_SAMPLES + n]
            frames[channel, STEP_SAMPLES + n] = samples[n + 1] - emphasis * samples[n]
        last[channel] = samples[STEP_SAMPLES]
    forward(frames, ring[newest])
    for channel in range(len(last)):
        for n in range(2 * BIN_COUNT):
            ring[newest + PARTITION_COUNT, channel, n] = ring[newest, channel, n]
