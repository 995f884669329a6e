"""Keeping an optional part's errors away from the alerts."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from drivetone.errors import DrivetoneError
from drivetone.events import Component, HealthEvent, notice

P = ParamSpec("P")
T = TypeVar("T")


def describe(error: BaseException) -> str:
    """In one line, for a health event."""
    words = str(error) if isinstance(error, DrivetoneError) else f"{type(error).__name__}: {error}"
    return " ".join(words.split())


class FaultGuard:
    """Runs a part's steps until one raises. From then on it runs none, and has one health event to give."""

    def __init__(self, component: Component, reason: str, consequence: str) -> None:
        self._component, self._reason, self._consequence = component, reason, consequence
        self._notices: list[HealthEvent] = []
        self.failed = False

    def run(self, step: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T | None:
        if self.failed:
            return None
        try:
            return step(*arguments, **options)
        except Exception as error:  # noqa: BLE001 (the runtimes' errors share no other base)
            self.failed = True
            detail = f"{self._consequence}: {describe(error)}"
            self._notices.append(notice(self._component, "degraded", self._reason, detail))
            return None

    def take_notices(self) -> list[HealthEvent]:
        notices, self._notices = self._notices, []
        return notices
