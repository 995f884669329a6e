"""Noticing input that keeps falling to digital silence, each time too briefly to count as no signal."""

from collections import deque

from drivetone.health.screening import Symptom

_LEAST_GAP_STEPS = 3  # shorter gaps cost next to nothing
_MANY_GAPS, _WINDOW_STEPS = 5, 312  # in 10 s


class DropoutWatch:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._now = self._silent_steps = self._choppy_until = 0
        self._gap_ends: deque[int] = deque(maxlen=_MANY_GAPS)

    def process(self, symptoms: list[int]) -> list[bool]:
        """For each step, whether the input is choppy. It stays so until a whole window has passed with no gap."""
        choppy = []
        for symptom in symptoms:
            self._now += 1
            if symptom == Symptom.SILENCE:
                self._silent_steps += 1
            elif self._silent_steps:
                self._end_gap()
            choppy.append(self._now < self._choppy_until)
        return choppy

    def _end_gap(self) -> None:
        if self._silent_steps >= _LEAST_GAP_STEPS:
            self._gap_ends.append(self._now)
            are_many = len(self._gap_ends) == _MANY_GAPS and self._now - self._gap_ends[0] <= _WINDOW_STEPS
            if are_many or self._now < self._choppy_until:
                self._choppy_until = self._now + _WINDOW_STEPS
        self._silent_steps = 0
