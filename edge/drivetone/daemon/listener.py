"""From a feed, through the pipeline, to the sinks: the work, and what is done when the audio stops."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

from drivetone.capture.feed import Feed
from drivetone.control.protocol import Audio
from drivetone.daemon import systemd
from drivetone.daemon.budget import BudgetWatch
from drivetone.daemon.pace import PaceWatch, pace_detail
from drivetone.daemon.publisher import Publisher
from drivetone.daemon.tap import Tap
from drivetone.daemon.trip import Trip
from drivetone.dsp import Array
from drivetone.events import EmotionEvent, Event, Status, notice, shifted
from drivetone.heap import return_free_memory
from drivetone.pipeline import Pipeline

_LONGEST_SLEEP_S = 0.192  # waking costs more than the work, so sleep while the pipeline can have nothing to say
_LONGEST_BLOCK_S = 0.256  # a backlog is taken in pieces, so that a signal is not kept waiting
RESTED_S = 10  # this long after a verdict, the networks' scratch memory is no longer worth keeping


class Listener:
    def __init__(self, pipeline: Pipeline, publisher: Publisher) -> None:
        self._pipeline, self._publisher = pipeline, publisher
        self._start_s = 0.0  # of this pipeline, on the run's clock
        self._budget, self._pace = BudgetWatch(pipeline.config.latency), PaceWatch()
        self._has_gap = False
        self.taps: list[Tap] = []
        self.trip: Trip | None = None
        self._input_reason = ""
        self._heard_s = 0.0
        self._rested_at_s = math.inf  # on the run's clock
        self.feed: Feed | None = None
        self.hurried = False  # set by a signal

    @property
    def silent_s(self) -> float:
        """How long the feed has given nothing."""
        return time.monotonic() - self._heard_s if self.feed else 0

    @property
    def now_s(self) -> float:
        """The audio consumed in this run."""
        return round(self._start_s + self._pipeline.consumed_s, 3)

    def change_pipeline(self, pipeline: Pipeline) -> None:
        """The run's clock goes on."""
        self._start_s, self._pipeline = self.now_s, pipeline
        self._budget.budgets = pipeline.config.latency
        if self.feed:
            pipeline.flush(discard=True, sample_rate_hz=self.feed.sample_rate_hz)
            self.feed.wake_after(0)

    def report(self, notices: Iterable[Event], log: bool = True) -> None:
        self._publisher.publish((replace(event, at=self.now_s) for event in notices), log)

    def _publish(self, heard: list[Event]) -> None:
        events = [shifted(event, self._start_s) for event in heard] if self._start_s else heard
        self._publisher.publish(events)
        for event in events:
            for tap in self.taps:
                tap.put_event(event)
            if self.trip:
                self.trip.count_event(event)

    def report_input(self, status: Status, reason: str, detail: str | None = None) -> None:
        if reason != self._input_reason:
            self._input_reason = reason
            self.report([event := notice("input", status, reason, detail)])
            for tap in self.taps:
                tap.put_event(event)
            systemd.notify(f"STATUS={reason}")

    def attach(self, feed: Feed) -> None:
        self._pipeline.flush(discard=True, sample_rate_hz=feed.sample_rate_hz)
        self.feed, self._heard_s, self._has_gap = feed, time.monotonic(), True
        self._pace = PaceWatch()
        self.listen()

    def interrupt(self, reason: str, discard: bool = False) -> None:
        """End the utterance in progress and clear any alert."""
        if self.feed and discard:
            self.feed.read()
            self.feed.wake_after(0)
        else:
            self.listen()
        self._publish(self._pipeline.flush(reason, discard=discard))

    def listen(self) -> None:
        if not (feed := self.feed):
            return
        samples, lost_frames, overruns = feed.read()
        if len(samples):
            self._report_listening(feed)
            self._has_gap |= bool(overruns)
            started_s, longest = time.monotonic(), round(_LONGEST_BLOCK_S * feed.sample_rate_hz)
            for offset in range(0, len(samples), longest):
                later_s = max(0, len(samples) - offset - longest) / feed.sample_rate_hz
                self._step(samples[offset : offset + longest], feed.sample_rate_hz, started_s - later_s)
                if self.hurried:
                    break
            audio_s = (len(samples) + lost_frames) / feed.sample_rate_hz
            self._pace.process(started_s, audio_s, time.monotonic() - started_s)
        if lost_frames or overruns:
            self.report(self._budget.overflowed(lost_frames / feed.sample_rate_hz))
        if lost_frames:  # an overrun is short enough to splice; this is not
            self._publish(self._pipeline.flush("overflow"))
            self._has_gap = True
        if len(samples) or lost_frames:
            self._heard_s = time.monotonic()
        feed.wake_after(min(self._pipeline.slack_s, _LONGEST_SLEEP_S))

    def _step(self, samples: Array, rate_hz: int, captured_s: float) -> None:
        """`captured_s` is when the last sample arrived."""
        pipeline = self._pipeline
        for tap in self.taps:
            tap.put_audio(Audio(samples, rate_hz, self._has_gap), self._start_s + pipeline.fed_s)
        self._has_gap = False
        finals, started_s = pipeline.finals_judged, time.monotonic()
        events = pipeline.process(samples, provisional=not self._budget.shedding)
        done_s, delays_s = time.monotonic(), []
        if events:
            self._publish(events)
        if pipeline.finals_judged > finals:
            ends_s = [event.end for event in events if isinstance(event, EmotionEvent) and event.final]
            delays_s = [pipeline.fed_s - end_s + done_s - captured_s for end_s in ends_s] or [done_s - started_s]
            self._rested_at_s = self.now_s + RESTED_S
        elif self.now_s >= self._rested_at_s:
            self._rested_at_s = math.inf
            return_free_memory()
        if notices := self._budget.worked(len(samples) / rate_hz, done_s - started_s, delays_s):
            self.report(notices)

    def _report_listening(self, feed: Feed) -> None:
        """Only once audio has come: a stalled device opens well enough."""
        wanted_hz = self._pipeline.config.input_rate_hz
        if pace := self._pace.wrong_pace:
            self.report_input("degraded", "wrong_pace", pace_detail(feed.name, pace))
        elif feed.sample_rate_hz == wanted_hz:
            self.report_input("ok", "listening", f"{feed.name} at {wanted_hz} Hz")
        else:
            detail = f"{feed.name} refuses {wanted_hz} Hz, so it is heard at {feed.sample_rate_hz} Hz"
            self.report_input("ok", "rate_refused", detail)
