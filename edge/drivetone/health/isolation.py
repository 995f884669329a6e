"""Noticing channels that share nothing at all for minutes, as when the microphones' cable is out.

No voice can tell which is deaf if both are. But any cabin has some rumble, which reaches even a wide pair in one phase.
"""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel
from drivetone.health.low_band import BIN_COUNT, COSINE, SINE, LowBand
from drivetone.health.screening import Symptom

_WINDOW_STEPS, _MANY_WINDOWS = 312, 30  # 10 s, and 5 minutes
_STEADY = 14 * _WINDOW_STEPS  # a squared sum of phases, which unrelated channels pass in one bin of a million

_STATE = np.dtype([("phases", np.float32, (2, BIN_COUNT)), ("steps", np.int64)])


class IsolationWatch:
    """Gives, for each step, whether no bin has had a steady phase difference for five minutes."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, symptoms: Array, low_band: LowBand) -> Array:
        return _follow(symptoms, low_band.cells, self._state)  # type: ignore[no-any-return]


@kernel
def _follow(symptoms: Array, cells: Array, states: Array) -> Array:
    state, isolated = states[0], np.empty(len(cells), np.bool_)
    phases = state["phases"]
    for step in range(len(cells)):
        state["steps"] += 1
        steady_bins = 0
        for k in range(BIN_COUNT):
            phases[0, k], phases[1, k] = phases[0, k] + cells[step, COSINE, k], phases[1, k] + cells[step, SINE, k]
            steady_bins += phases[0, k] ** 2 + phases[1, k] ** 2 > _STEADY
        if steady_bins or symptoms[step] == Symptom.SILENCE.value:
            state["steps"] = 0
        if state["steps"] % _WINDOW_STEPS == 0:
            phases[:] = 0
        isolated[step] = state["steps"] > _MANY_WINDOWS * _WINDOW_STEPS
    return isolated
