"""Telling a suspend and a set clock from the passing of time."""

import time

from drivetone.events import HealthEvent, notice

_LEAST_STEP_S = 2


def _offsets_s() -> tuple[float, float]:
    """CLOCK_BOOTTIME counts through a suspend and CLOCK_MONOTONIC does not; neither can be set."""
    boot_s = time.clock_gettime(time.CLOCK_BOOTTIME)
    return boot_s - time.monotonic(), time.time() - boot_s


class ClockWatch:
    def __init__(self) -> None:
        self._asleep_s, self._wall_s = _offsets_s()

    def check(self) -> list[HealthEvent]:
        asleep_s, wall_s = _offsets_s()
        slept_s, jump_s = asleep_s - self._asleep_s, wall_s - self._wall_s
        self._asleep_s, self._wall_s = asleep_s, wall_s
        events = []
        if slept_s > _LEAST_STEP_S:
            detail = "the system slept, so the driver's baseline is forgotten"
            events.append(notice("clock", "ok", "suspended", detail, slept_s=round(slept_s, 1)))
        if abs(jump_s) > _LEAST_STEP_S:
            detail = "the wall clock was set; of an event's fields, only time follows it"
            events.append(notice("clock", "ok", "clock_jumped", detail, jump_s=round(jump_s, 1)))
        return events
