"""Events as lines on a file descriptor, from a thread, so that a stuck reader never holds up the audio."""

import os
import select
import threading
import time
from collections.abc import Callable
from typing import Any

from drivetone.sinks.outbox import Outbox

_CAPACITY = 500
_BLOCKED_S = 2


class LineWriter:
    def __init__(self, descriptor: int, line: Callable[[dict[str, Any]], str]) -> None:
        self._descriptor, self._line = descriptor, line
        self.outbox = Outbox(_CAPACITY)
        self.error: OSError | None = None  # what ended the writing
        self._wake, self._closing = threading.Event(), False
        self._writing_since_s: float | None = None
        self._thread = threading.Thread(target=self._run, name="line writer", daemon=True)
        self._thread.start()

    @property
    def is_blocked(self) -> bool:
        since_s = self._writing_since_s
        return since_s is not None and time.monotonic() - since_s > _BLOCKED_S

    def send(self, event: dict[str, Any]) -> None:
        if not self.error:
            self.outbox.put(event)
            self._wake.set()

    def close(self, timeout_s: float) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(timeout_s)

    def _run(self) -> None:
        try:
            while not self._closing or self.outbox:
                self._wake.wait()
                self._wake.clear()
                while queued := self.outbox.take():
                    self._write(f"{self._line(queued.event)}\n".encode(errors="replace"))
        except OSError as error:
            self.error = error

    def _write(self, data: bytes) -> None:
        self._writing_since_s = time.monotonic()
        while data:
            select.select([], [self._descriptor], [])  # it may have been inherited non-blocking
            data = data[os.write(self._descriptor, data) :]
        self._writing_since_s = None
