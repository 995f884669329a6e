"""What there is to record: the running service's input and events, or this process's own."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from drivetone.capture.feed import Block
from drivetone.control.client import Service
from drivetone.control.protocol import Audio, Line
from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent, Event, HealthEvent
from drivetone.pipeline import Pipeline

log = logging.getLogger(__name__)

Item = Audio | EmotionEvent

_LAST_EVENT_S = 6  # an utterance is cut before it is this long
_PATIENCE_S = 2

_INTERRUPTIONS = {
    "paused": "analysis was paused",
    "new_driver": "another driver took the wheel",
    "suspended": "the system slept",
    "too_slow": "the audio was not saved as fast as it came",
    "worker_died": "the service failed",
}


class Take(NamedTuple):
    geometry: dict[str, Any]
    items: Iterator[Item]  # raises DrivetoneError if it is cut short; events count from its first sample
    last_events: Callable[[float], Iterable[EmotionEvent]]  # those still owed when `items` is left at that second


def from_service(service: Service) -> Take:
    lines = service.lines("record", None)  # a microphone may be unplugged for any time
    geometry, items = next(lines)["geometry"], _decoded(lines)

    def last_events(end_s: float) -> Iterator[EmotionEvent]:
        service.set_patience(_PATIENCE_S)
        later_s = 0.0
        with suppress(DrivetoneError):  # the audio is all there, whatever happens now
            for item in items:
                if isinstance(item, Audio):
                    if (later_s := later_s + len(item.samples) / item.sample_rate_hz) > _LAST_EVENT_S:
                        return
                else:
                    yield item
                    if item.end >= end_s:
                        return

    return Take(geometry, items, last_events)


def _decoded(lines: Iterable[Line]) -> Iterator[Item]:
    for line in lines:
        if "audio" in line:
            yield Audio.from_line(line)
        elif "event" in line:
            yield EmotionEvent(**{key: value for key, value in line["event"].items() if key != "type"})
        elif "fault" in line:
            log.warning("%s", line["fault"]["detail"])
        elif cause := _INTERRUPTIONS.get(line["reason"]):
            raise DrivetoneError(f"{cause}, so the recording has stopped")


def from_input(blocks: Iterable[Block], sample_rate_hz: int, pipeline: Pipeline) -> Take:
    """A gap is joined, as it is in the file, so the labels are those that a replay would give."""

    def items() -> Iterator[Item]:
        was_cut = False
        for block in blocks:
            yield from _finals(pipeline.process(block.samples, provisional=False))  # first: the audio may be the last
            yield Audio(block.samples, sample_rate_hz, was_cut or bool(block.overruns))
            was_cut = bool(block.lost_frames)
        yield from _finals(pipeline.flush())

    return Take(pipeline.config.geometry(), items(), lambda _: _finals(pipeline.flush()))


def warn_of(event: Event) -> None:
    """A fault is better mended now than found after the drive."""
    if isinstance(event, HealthEvent) and event.status != "ok":
        log.warning("%s", event.detail)


def _finals(events: list[Event]) -> list[EmotionEvent]:
    """Faults among the rest are logged."""
    for event in events:
        warn_of(event)
    return [event for event in events if isinstance(event, EmotionEvent) and event.final]
