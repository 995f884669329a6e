"""Noticing a gain so high that both channels keep clipping, which costs labels and then utterances."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.jit import kernel
from drivetone.health.screening import CLIPPED_SHARE, is_clipped

_MANY_STEPS = 94  # 3 s, which a shout or two do not reach
_RELIEF = 1 / 16  # of a clipped step, for each one that is not


class OverloadWatch:
    """Gives, for each step of raw samples, whether the pair is overloaded. That ends 48 s after the last clipping."""

    def __init__(self) -> None:
        self._state = np.zeros(2)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, block: Array) -> Array:
        return _follow(block.reshape(-1, 2 * STEP_SAMPLES), self._state)  # type: ignore[no-any-return]


@kernel
def _follow(steps: Array, state: Array) -> Array:
    overloaded, count, is_overloaded = np.empty(len(steps), np.bool_), state[0], state[1] > 0
    for step in range(len(steps)):
        first = second = 0
        for n in range(STEP_SAMPLES):
            first, second = first + is_clipped(steps[step, 2 * n]), second + is_clipped(steps[step, 2 * n + 1])
        count += 1 if min(first, second) > CLIPPED_SHARE * STEP_SAMPLES else -_RELIEF
        count = min(max(count, 0), _MANY_STEPS)
        overloaded[step] = is_overloaded = count == _MANY_STEPS or (is_overloaded and count > 0)
    state[0], state[1] = count, is_overloaded
    return overloaded
