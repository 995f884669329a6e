"""Transcribing on a thread of its own, so that audio and emotion events never wait for words."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from drivetone.daemon.background import Background
from drivetone.daemon.messages import Inbox
from drivetone.dsp import Array
from drivetone.events import EmotionEvent, HealthEvent, TranscriptEvent, notice
from drivetone.fault_guard import describe

_MOST_WAITING = 16


class TranscriptWorker:
    def __init__(self, transcribe: Callable[[EmotionEvent, Array], TranscriptEvent | None], inbox: Inbox) -> None:
        self._transcribe, self._thread = transcribe, Background("transcripts", inbox)
        self._waiting: deque[Future[TranscriptEvent | None]] = deque()
        self._events: list[TranscriptEvent | HealthEvent] = []
        self._reason = "transcripts_current"

    def submit(self, event: EmotionEvent, speech: Array) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._waiting.popleft().cancel()
            detail = "utterances come faster than they are transcribed; choose a smaller model, or more threads"
            self._report(notice("transcripts", "degraded", "transcripts_dropped", detail))
        self._waiting.append(self._thread.submit(self._transcribe, event, speech))

    def collect(self, wait: bool = False) -> list[TranscriptEvent | HealthEvent]:
        """Those that are ready, in order. An error costs one utterance's words."""
        while self._waiting and (wait or self._waiting[0].done()):
            job = self._waiting.popleft()
            if error := job.exception():
                detail = f"an utterance was not transcribed: {describe(error)}"
                self._report(notice("transcripts", "degraded", "transcripts_failed", detail))
                continue
            if transcript := job.result():
                self._events.append(transcript)
            if not self._waiting:
                self._report(notice("transcripts", "ok", "transcripts_current"))
        events, self._events = self._events, []
        return events

    def discard(self) -> None:
        while self._waiting:
            self._waiting.pop().cancel()
        if self._reason == "transcripts_dropped":
            self._report(notice("transcripts", "ok", "transcripts_current"))

    def _report(self, health: HealthEvent) -> None:
        if health.reason != self._reason:
            self._reason = health.reason
            self._events.append(health)
