"""Events waiting for a sink that may be slow or away."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple


class QueuedEvent(NamedTuple):
    queued_at_s: float  # monotonic
    event: dict[str, Any]


class Outbox:
    """Bounded in size and age. The oldest events go first, but never the latest alert, which is the true state."""

    def __init__(self, capacity: int, longest_wait_s: float = math.inf) -> None:
        self._capacity, self._longest_wait_s = capacity, longest_wait_s
        self._queue: deque[QueuedEvent] = deque()
        self._latest_alert: dict[str, Any] | None = None
        self._lock = threading.Lock()
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._queue)

    def put(self, event: dict[str, Any]) -> None:
        with self._lock:
            if event["type"] == "alert":
                self._latest_alert = event
            self._queue.append(QueuedEvent(time.monotonic(), event))
            self._trim()

    def take(self) -> QueuedEvent | None:
        with self._lock:
            while self._queue:
                queued = self._queue.popleft()
                if queued.event is self._latest_alert or time.monotonic() - queued.queued_at_s <= self._longest_wait_s:
                    return queued
                self.dropped += 1
        return None

    def put_back(self, events: Sequence[QueuedEvent]) -> None:
        """Return events that were taken and not delivered, oldest first."""
        with self._lock:
            self._queue.extendleft(reversed(events))
            self._trim()

    def _trim(self) -> None:
        while len(self._queue) > self._capacity:
            oldest_is_kept = self._queue[0].event is self._latest_alert
            del self._queue[1 if oldest_is_kept else 0]
            self.dropped += 1
