"""A copy of the input and of its final events and faults, for a thread that records, calibrates or enrols."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from queue import Empty, SimpleQueue

from drivetone.control.protocol import Audio
from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent, Event, HealthEvent, shifted

_MOST_WAITING_BYTES = 16_000_000  # two minutes of a pair at 16 kHz
_POLL_S = 0.25
_OF_THE_SOUND = ("input", "channels", "direction", "treble")

Item = Audio | EmotionEvent | HealthEvent


class Tap:
    """The loop calls `put_audio`, `put_event`, `end` and `discard`, which never wait. Another thread reads `items`."""

    def __init__(self) -> None:
        self.end_reason: str | None = None
        self._waiting: SimpleQueue[Item | None] = SimpleQueue()
        self._given_bytes = self._taken_bytes = 0
        self._length_s = self._shift_s = 0.0

    def put_audio(self, audio: Audio, stream_s: float) -> None:
        """`stream_s` is the events' time at its first sample."""
        if self._given_bytes - self._taken_bytes > _MOST_WAITING_BYTES:
            self.end("too_slow")
        if self.end_reason:
            return
        self._waiting.put(audio._replace(after_gap=audio.after_gap and self._length_s > 0))
        self._given_bytes += audio.samples.nbytes
        self._shift_s = self._length_s - stream_s
        self._length_s += len(audio.samples) / audio.sample_rate_hz

    def put_event(self, event: Event) -> None:
        """Times are counted from the tap's first sample, so an utterance that had begun starts before zero."""
        if self.end_reason:
            return
        if isinstance(event, EmotionEvent) and event.final and self._length_s:
            self._waiting.put(shifted(event, self._shift_s))
        elif isinstance(event, HealthEvent) and event.status != "ok" and event.component in _OF_THE_SOUND:
            self._waiting.put(replace(event, at=round(self._length_s, 3)))

    def end(self, reason: str) -> None:
        if not self.end_reason:
            self.end_reason = reason
            self._waiting.put(None)

    def discard(self, reason: str) -> None:
        """End it, without what has not been read yet."""
        unread, self._waiting, self.end_reason = self._waiting, SimpleQueue(), reason
        for waiting in (unread, self._waiting):  # the reader may be waiting on either
            waiting.put(None)

    def items(self, is_unwanted: Callable[[], bool], patience_s: float = float("inf")) -> Iterator[Item]:
        """Until the tap ends. Raises DrivetoneError once it `is_unwanted`, or after `patience_s` without audio."""
        silent_s = 0.0
        while not is_unwanted():
            try:
                item = self._waiting.get(timeout=_POLL_S)
            except Empty:
                if (silent_s := silent_s + _POLL_S) > patience_s:
                    raise DrivetoneError("the service is getting no audio; see drivetone status") from None
                continue
            if item is None:
                return
            silent_s = 0
            self._taken_bytes += item.samples.nbytes if isinstance(item, Audio) else 0
            yield item
        raise DrivetoneError("the client left, so the command was cancelled")
