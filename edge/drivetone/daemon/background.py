"""Work that may be slow, such as a disk's or a recogniser's, kept off the audio loop."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import ParamSpec, TypeVar

from drivetone.daemon.messages import Inbox, Wake

P = ParamSpec("P")
T = TypeVar("T")

_CLOSE_S = 0.4


class Background:
    """One thread, which does its jobs in order and wakes the loop after each."""

    def __init__(self, name: str, inbox: Inbox) -> None:
        self._inbox, self._thread = inbox, ThreadPoolExecutor(1, name)

    def submit(self, job: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> Future[T]:
        future = self._thread.submit(job, *arguments, **options)
        future.add_done_callback(lambda _: self._inbox.put(Wake.JOB_DONE))
        return future

    def finish(self) -> None:
        """Wait for the jobs so far, but not for a disk that has stalled."""
        wait([self._thread.submit(lambda: None)], _CLOSE_S)
