"""Noticing a channel or a pair that keeps falling silent, each time too briefly to count as dead."""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel
from drivetone.health.low_band import FIRST_POWER, SECOND_POWER, LowBand
from drivetone.health.screening import Symptom

_SILENT = (Symptom.SILENCE.value, Symptom.FIRST_MUTE.value, Symptom.SECOND_MUTE.value)
_FAINT = (Symptom.FIRST_FAINT.value, Symptom.SECOND_FAINT.value)
_FALL = 100  # in power. A loose wire leaves hiss, but a knock on the other microphone takes nothing away
_MOST_STEPS_OF_A_GAP = 3  # that count, so that a mute or two are no dropouts
_MANY_STEPS, _WINDOW_STEPS = 15, 312  # in 10 s

_STATE = np.dtype(
    [
        ("counted_until", np.int64, (_MANY_STEPS,)),  # for the latest steps that count
        ("choppy_until", np.int64),
        ("now", np.int64),
        ("gap_steps", np.int64),
        ("even_power", np.float64),  # when the channels were last alike
    ]
)


class DropoutWatch:
    """Gives, for each step, whether the input is choppy. It stays so until a whole window has passed with no gap."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, symptoms: Array, low_band: LowBand) -> Array:
        return _follow(symptoms, low_band.cells, self._state)  # type: ignore[no-any-return]


@kernel
def _follow(symptoms: Array, cells: Array, states: Array) -> Array:
    state, choppy = states[0], np.empty(len(symptoms), np.bool_)
    counted_until = state["counted_until"]
    for step, symptom in enumerate(symptoms):
        state["now"] += 1
        power = min(cells[step, FIRST_POWER].sum(), cells[step, SECOND_POWER].sum())
        if symptom in _SILENT or (symptom in _FAINT and _FALL * power < state["even_power"]):
            state["gap_steps"] += 1
        elif state["gap_steps"]:
            for _ in range(min(state["gap_steps"], _MOST_STEPS_OF_A_GAP)):
                counted_until[counted_until.argmin()] = state["now"] + _WINDOW_STEPS
            if state["now"] < max(counted_until.min(), state["choppy_until"]):
                state["choppy_until"] = state["now"] + _WINDOW_STEPS
            state["gap_steps"] = 0
        if symptom == Symptom.NONE.value:
            state["even_power"] = power
        choppy[step] = state["now"] < state["choppy_until"]
    return choppy
