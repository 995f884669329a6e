"""Microphones and playback in, microphones without the playback out."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.fft import BIN_COUNT, FRAME_SAMPLES, forward, power_at
from drivetone.dsp.jit import kernel
from drivetone.echo import PARTITION_COUNT, TINY_POWER
from drivetone.echo.evidence import Evidence
from drivetone.echo.history import Played, audible_steps
from drivetone.echo.kalman import EchoPaths
from drivetone.echo.suppressor import Suppressor
from drivetone.echo.volume import volume_ratio

_EMPHASIS = np.float32(0.95)  # the frames have no window, so rumble would otherwise leak into every bin
_ECHO_STEPS = PARTITION_COUNT + 2  # from the last sound until `Played` holds only silence
_LOST_RATIO = 0.5  # so little of the predicted echo is there that its delay may have jumped
_SEARCH_STEPS = 12
_UNMUTED_RISE = 1e6  # in the error's power, from one step to the next


class EchoCanceller:
    """Takes whole steps of microphones (samples, 2) and reference (samples, reference_count), and adds no lag.

    Until the reference has been heard in the microphones, they pass unchanged.
    """

    def __init__(self, reference_count: int) -> None:
        self._played, self._paths = Played(reference_count, _EMPHASIS), EchoPaths(reference_count)
        self._evidence, self._suppressor = Evidence(reference_count), Suppressor()
        self._echo = np.zeros((2, STEP_SAMPLES), np.float32)
        self._errors, self._echoes = np.zeros((2, 2, 2 * BIN_COUNT), np.float32)
        self._powers = np.zeros((3, BIN_COUNT), np.float32)
        self._error_power, _, self._missed = self._powers
        self._last_heard, self._last_removed = np.zeros((2, 2), np.float32)
        self._lost_power = self._paths.power()
        self.reset()

    def reset(self) -> None:
        for stage in (self._played, self._paths, self._evidence, self._suppressor):
            stage.reset()
        self._last_heard[:] = self._last_removed[:] = 0
        self._awake_steps = self._search_steps = 0
        self._last_error = 0.0

    def process(self, microphones: Array, reference: Array) -> Array:
        out, reference = microphones.copy(), np.ascontiguousarray(reference)
        for step, audible in enumerate(audible_steps(reference).tolist()):
            if audible and not self._awake_steps:
                self._last_heard[:], self._last_removed[:] = out[step * STEP_SAMPLES], 0
            self._awake_steps = _ECHO_STEPS if audible else max(0, self._awake_steps - 1)
            if self._awake_steps:
                span = slice(step * STEP_SAMPLES, (step + 1) * STEP_SAMPLES)
                self._played.append(reference[span])
                self._cancel(out[span])
        return out

    def _cancel(self, step: Array) -> None:
        echo, errors, echoes = self._echo, self._errors, self._echoes
        self._paths.predict(self._played, echo)
        _analyse(step, echo, self._last_heard, errors, echoes)
        if (ratio := volume_ratio(errors, echoes)) != 1:
            self._follow_change(ratio)
            errors += (1 - ratio) * echoes
            echoes *= ratio
            echo *= ratio
        self._notice_unmuting(_fill_powers(self._powers, errors, echoes))
        in_doubt = self._evidence.raise_doubt(self._paths.variances, self._played, errors, self._error_power)
        is_open = self._paths.learn(self._played, errors, self._error_power, self._missed)
        if self._search_steps:  # the echo may be as strong as before, at any delay
            self._search_steps -= 1
            self._missed += (self._lost_power * self._played.most_power()).sum(axis=0) / 2
        self._suppressor.listen(self._powers)
        if is_open:
            self._suppressor.add_unwanted(errors, in_doubt, echo)
        _subtract(step, echo, self._last_removed)

    def _notice_unmuting(self, error: float) -> None:
        """Digital silence would otherwise stand as the noise floor, and outweigh seconds of real evidence."""
        if error > _UNMUTED_RISE * self._last_error:
            self._evidence.expect_new_delay()
            self._suppressor.reset()
        self._last_error = error

    def _follow_change(self, ratio: float) -> None:
        if ratio < _LOST_RATIO and not self._search_steps:
            self._lost_power, self._search_steps = self._paths.power(), _SEARCH_STEPS
            self._evidence.expect_new_delay()
        self._paths.scale(ratio)


@kernel
def _analyse(step: Array, echo: Array, last: Array, errors: Array, echoes: Array) -> None:
    """Fill in the spectra of the error and of the echo, each after a step of zeros."""
    frames = np.zeros((2, FRAME_SAMPLES), np.float32)
    for side in range(2):
        for n in range(STEP_SAMPLES):
            frames[side, STEP_SAMPLES + n] = echo[side, n]
    forward(frames, echoes)
    heard = step.reshape(-1)
    for side in range(2):
        frames[side, STEP_SAMPLES] = heard[side] - _EMPHASIS * last[side] - echo[side, 0]
        last[side] = heard[side - 2]
    for n in range(1, STEP_SAMPLES):
        frames[0, STEP_SAMPLES + n] = heard[2 * n] - _EMPHASIS * heard[2 * n - 2] - echo[0, n]
        frames[1, STEP_SAMPLES + n] = heard[2 * n + 1] - _EMPHASIS * heard[2 * n - 1] - echo[1, n]
    forward(frames, errors)


@kernel
def _fill_powers(powers: Array, errors: Array, echoes: Array) -> float:
    """Returns the error's total."""
    total, (error_a, error_b), (echo_a, echo_b) = np.float32(0), (errors[0], errors[1]), (echoes[0], echoes[1])
    for k in range(BIN_COUNT):
        powers[0, k] = power_at(error_a, k) + power_at(error_b, k) + TINY_POWER
        total += powers[0, k]
    for k in range(BIN_COUNT):
        powers[1, k] = power_at(echo_a, k) + power_at(echo_b, k) + TINY_POWER
    return float(total)


@kernel
def _subtract(step: Array, emphasised: Array, last: Array) -> None:
    first, second = last[0], last[1]
    for n in range(STEP_SAMPLES):
        first, second = emphasised[0, n] + _EMPHASIS * first, emphasised[1, n] + _EMPHASIS * second
        step[n, 0] -= first
        step[n, 1] -= second
    last[0], last[1] = first * (abs(first) > TINY_POWER), second * (abs(second) > TINY_POWER)  # no denormals
