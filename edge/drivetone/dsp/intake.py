"""Blocks as callers have them, to whole steps of the wanted channels at 16 kHz."""

from collections.abc import Callable

import numpy as np
import soxr

from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.framing import Framer
from drivetone.dsp.jit import kernel
from drivetone.dsp.prompt_resampler import PromptResampler
from drivetone.dsp.samples import as_float32
from drivetone.errors import DrivetoneError

RATE_RANGE_HZ = (4_000, 768_000)


class Intake:
    """Gives float32 (samples, 2 + playback channels). A single microphone fills both of the first two."""

    def __init__(
        self,
        sample_rate_hz: float,
        microphones: tuple[int, ...] | None,
        playback: tuple[int, ...],
        prompt: bool = False,
    ) -> None:
        if not RATE_RANGE_HZ[0] <= sample_rate_hz <= RATE_RANGE_HZ[1]:
            raise DrivetoneError(
                f"the sample rate is {sample_rate_hz} Hz; use {RATE_RANGE_HZ[0]} to {RATE_RANGE_HZ[1]}"
            )
        sample_rate_hz = round(sample_rate_hz)  # sounddevice gives it as a float
        self.sample_rate_hz, self._microphones, self._playback = sample_rate_hz, microphones, playback
        self._width, self._batches = 2 + len(playback), None
        self._resample: Callable[[Array], Array] = lambda samples: samples
        if sample_rate_hz != SAMPLE_RATE_HZ and prompt:
            self._resample = PromptResampler(sample_rate_hz, self._width).process
        elif sample_rate_hz != SAMPLE_RATE_HZ:
            self._batches = soxr.ResampleStream(sample_rate_hz, SAMPLE_RATE_HZ, self._width)
            self._resample = self._batches.resample_chunk
        self._framer = Framer(STEP_SAMPLES)
        self._nothing = np.empty((0, self._width), np.float32)
        self.is_mono, self._fed, self._channel_count = False, 0, 0
        self._picks: Array | None = None

    @property
    def fed_s(self) -> float:
        return self._fed / self.sample_rate_hz

    def process(self, samples: Array, least_steps: int = 1) -> Array:
        """Nothing until there are `least_steps`, and then all of them."""
        samples = as_float32(samples if samples.ndim == 2 else samples[:, None])
        if samples.shape[1] != self._channel_count:
            self._choose_from(samples.shape[1])
        picked = samples if self._picks is None else columns(samples, self._picks)
        self._fed += len(picked)
        return self._framer.process(self._resample(picked), least_steps)

    def waiting(self) -> Array:
        """The whole steps that `process` has held back."""
        return self._framer.process(self._nothing)

    def flush(self) -> Array:
        """Those, and the whole steps that the resampler still holds."""
        if not self._batches:
            return self.waiting()
        return self._framer.process(self._batches.resample_chunk(self._nothing, last=True))

    def _choose_from(self, count: int) -> None:
        microphones = self._microphones or (0, 1)[:count]
        for section, channels in (("microphones", microphones), ("playback", self._playback)):
            if max(channels, default=0) >= count:
                raise DrivetoneError(
                    f"{section}.channels asks for channel {max(channels)} and the audio has {count}; they count from 0"
                )
        picks = [microphones[0], microphones[-1], *self._playback]
        self._picks = None if picks == list(range(count)) else np.array(picks)
        self.is_mono, self._channel_count = len(microphones) == 1, count


@kernel
def columns(samples: Array, picks: Array) -> Array:
    """`samples[:, picks]`, which NumPy copies a few numbers at a time."""
    out = np.empty((len(samples), len(picks)), np.float32)
    for column in range(len(picks)):
        pick = np.uint64(picks[column])
        for n in range(len(samples)):
            out[n, column] = samples[n, pick]
    return out
