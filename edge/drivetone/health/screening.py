"""Mending bad samples, and what one step shows by itself of the microphones."""

from enum import IntEnum, auto

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.jit import inlined, kernel
from drivetone.dsp.samples import LARGEST_SAMPLE

_DC_RATE = np.float32(2 * np.pi * 10 / SAMPLE_RATE_HZ)  # a 10 Hz high-pass
_UNEVEN, _FAINT = 8, 200  # ratios of the channels' powers
CLIPPED_SHARE = 0.05  # of a step
_MUTE_CHANGE = 2 * STEP_SAMPLES * 2.0**-30  # that of noise in the last of 16 bits


class Symptom(IntEnum):
    NONE = auto()
    UNEVEN = auto()  # a fault, or a talker close to one microphone
    SILENCE = auto()
    INVALID = auto()
    IDENTICAL = auto()
    OFFSET = auto()
    FIRST_MUTE = auto()
    SECOND_MUTE = auto()
    FIRST_FAINT = auto()  # or the other is loud static
    SECOND_FAINT = auto()
    FIRST_CLIPPED = auto()
    SECOND_CLIPPED = auto()


class Screen:
    """Whole steps (samples, 2) to a copy without DC, NaN or infinities, and each step's `Symptom` as a number."""

    def __init__(self) -> None:
        self._filters = np.zeros((2, 2), np.float32)
        self.reset()

    def reset(self) -> None:
        self._filters[:] = np.nan  # filled from the first sample

    def process(self, block: Array) -> tuple[Array, Array]:
        return _screen(block.reshape(-1), self._filters)  # type: ignore[no-any-return]


@kernel
def _screen(interleaved: Array, filters: Array) -> tuple[Array, Array]:
    clean = interleaved.copy()
    symptoms = np.empty(len(clean) // (2 * STEP_SAMPLES), np.int64)
    for step in range(len(symptoms)):
        samples = clean[2 * step * STEP_SAMPLES : 2 * (step + 1) * STEP_SAMPLES]
        broken = _mend(samples, filters[0])
        symptom = _diagnose(samples)
        if broken and symptom in (Symptom.NONE, Symptom.UNEVEN, Symptom.SILENCE):
            symptom = Symptom.INVALID
        elif symptom == Symptom.NONE and _has_offset(samples):
            symptom = Symptom.OFFSET
        is_constant = symptom == Symptom.SILENCE and samples.any()
        _remove_dc(samples, filters[1])
        if is_constant and _diagnose(samples) == Symptom.SILENCE:
            samples[:] = 0  # rounding leaves a trace of a constant, which measures of phase would take for sound
        symptoms[step] = symptom.value
    return clean.reshape(-1, 2), symptoms


@kernel
def _mend(samples: Array, last: Array) -> bool:
    """Repeat the last good sample in place of each impossible one."""
    broken = 0
    for n in range(len(samples)):
        broken += not abs(samples[n]) <= LARGEST_SAMPLE
    if broken:
        for n in range(len(samples)):
            if not abs(samples[n]) <= LARGEST_SAMPLE:
                samples[n] = 0 if np.isnan(last[n % 2]) else last[n % 2]
            last[n % 2] = samples[n]
    last[0], last[1] = samples[-2], samples[-1]
    return broken > 0


@kernel
def _has_offset(samples: Array) -> bool:
    """Whether either channel's mean is over 5% of full scale, and too large a part of the step to be rumble."""
    sum_a = sum_b = power_a = power_b = np.float32(0)
    for n in range(STEP_SAMPLES):
        a, b = samples[2 * n], samples[2 * n + 1]
        sum_a, sum_b, power_a, power_b = sum_a + a, sum_b + b, power_a + a * a, power_b + b * b
    total, power = (sum_a, power_a) if abs(sum_a) > abs(sum_b) else (sum_b, power_b)
    return bool(abs(total) > 0.05 * STEP_SAMPLES and total * total > 0.2 * STEP_SAMPLES * power)


@kernel
def _remove_dc(samples: Array, offsets: Array) -> None:
    first, second = (samples[0], samples[1]) if np.isnan(offsets[0]) else (offsets[0], offsets[1])
    keep = np.float32(1) - _DC_RATE
    for n in range(STEP_SAMPLES):
        a, b = samples[2 * n], samples[2 * n + 1]
        samples[2 * n], samples[2 * n + 1] = a - first, b - second
        first, second = keep * first + _DC_RATE * a, keep * second + _DC_RATE * b
    offsets[0], offsets[1] = first * (abs(first) > 1e-12), second * (abs(second) > 1e-12)  # no denormals


@inlined
def is_clipped(sample: float) -> bool:
    """Floats beyond full scale have lost nothing."""
    return bool((np.float32(0.98) < abs(sample)) & (abs(sample) <= np.float32(1)))


@kernel
def _diagnose(samples: Array) -> Symptom:
    """Judge one step by its sample-to-sample changes, in which rumble and DC count for little."""
    f = np.float32
    change_a = change_b = shared = clipped_a = clipped_b = f(0)
    for n in range(STEP_SAMPLES - 1):
        a, b = samples[2 * n], samples[2 * n + 1]
        step_a, step_b = samples[2 * n + 2] - a, samples[2 * n + 3] - b
        change_a, change_b, shared = change_a + step_a**2, change_b + step_b**2, shared + step_a * step_b
        clipped_a, clipped_b = clipped_a + f(is_clipped(a)), clipped_b + f(is_clipped(b))
    louder, quieter = max(change_a, change_b), min(change_a, change_b)
    if louder < 1e-12:
        return Symptom.SILENCE
    if float(shared) ** 2 > 0.9998 * change_a * change_b > 0:
        return Symptom.IDENTICAL
    if change_a > change_b and clipped_a > CLIPPED_SHARE * STEP_SAMPLES and clipped_b == 0:
        return Symptom.FIRST_CLIPPED
    if change_b > change_a and clipped_b > CLIPPED_SHARE * STEP_SAMPLES and clipped_a == 0:
        return Symptom.SECOND_CLIPPED
    if louder <= _FAINT * quieter:
        return Symptom.NONE if louder < _UNEVEN * quieter else Symptom.UNEVEN
    if quieter < _MUTE_CHANGE:
        return Symptom.FIRST_MUTE if change_a < change_b else Symptom.SECOND_MUTE
    return Symptom.FIRST_FAINT if change_a < change_b else Symptom.SECOND_FAINT
