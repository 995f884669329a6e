"""The retained status: what the events so far add up to."""

from typing import Any

from drivetone.events import AlertEvent, Event, HealthEvent
from drivetone.io.envelope import SCHEMA_VERSION

_STATES = {"listening": "active", "rate_refused": "active", "paused": "paused"}


class StatusBoard:
    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._state = "starting"
        self._alert: str | None = None
        self._faults: dict[str, HealthEvent] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, AlertEvent):
            self._alert = event.label if event.state == "raised" else None
        elif isinstance(event, HealthEvent):
            self._faults.pop(event.component, None)
            if event.status != "ok":
                self._faults[event.component] = event
            if event.component == "input":
                self._state = _STATES.get(event.reason, "no_input")

    def is_faulty(self, component: str) -> bool:
        return component in self._faults

    def status(self, online: bool = True) -> dict[str, Any]:
        state = self._state if online else "offline"
        return {
            "schema": SCHEMA_VERSION,
            "run": self._run_id,
            "state": state,
            "active": state == "active",
            "alert": self._alert if online else None,
            "faults": sorted(event.reason for event in self._faults.values()),
        }
