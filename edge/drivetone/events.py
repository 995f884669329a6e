"""What drivetone tells the head unit. Times are seconds of audio since the stream began; docs/events.md has more."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeVar

UNCERTAIN, UNKNOWN = "uncertain", "unknown"

Status = Literal["ok", "degraded", "failed"]
Doubt = Literal["not_speech", "whispered", "too_short", "too_noisy", "seat_in_doubt", "ambiguous"]
Attribution = Literal["driver", "unverified"]
Component = Literal[
    "channels", "direction", "treble", "input", "cpu", "stdout", "mqtt", "clock", "state", "cache", "daemon",
    "cleaner", "speech_out", "transcripts", "identity", "control", "recording",
]  # fmt: skip


class _Event:
    type: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """The event's JSON object, without the fields that are None."""
        return {"type": self.type} | {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class EmotionEvent(_Event):
    type: ClassVar[str] = "emotion"
    start: float
    end: float
    at: float
    final: bool
    label: str
    confidence: float
    scores: dict[str, float]
    attribution: Attribution
    snr_db: float
    reason: Doubt | None = None  # why the label is uncertain
    arousal: float | None = None  # on final events: from −1 to 1, with 0 at this driver's usual voice
    valence: float | None = None
    evidence: dict[str, float] | None = None  # for each emotion, in this driver's own standard deviations

    @property
    def top_label(self) -> str:
        """The label with the highest score, even when `label` is uncertain."""
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def is_final_speech(self) -> bool:
        """A whole utterance that is taken for words."""
        return self.final and self.reason != "not_speech"

    @property
    def mood(self) -> tuple[float, float] | None:
        """Arousal and valence, where they speak for the driver. A calm whisper reads as agitated and displeased."""
        if self.arousal is None or self.valence is None or self.reason in ("whispered", "seat_in_doubt"):
            return None
        return self.arousal, self.valence


@dataclass(frozen=True)
class AlertEvent(_Event):
    type: ClassVar[str] = "alert"
    state: Literal["raised", "cleared"]
    label: str
    at: float
    reason: str | None = None  # why it was cleared


@dataclass(frozen=True)
class IdentityEvent(_Event):
    type: ClassVar[str] = "identity"
    at: float
    name: str  # or UNKNOWN
    score: float
    attribution: Attribution


@dataclass(frozen=True)
class TranscriptEvent(_Event):
    type: ClassVar[str] = "transcript"
    start: float
    end: float
    at: float
    text: str
    attribution: Attribution


@dataclass(frozen=True)
class HealthEvent(_Event):
    type: ClassVar[str] = "health"
    at: float
    status: Status
    reason: str
    detail: str | None = None  # for people: the cause and the mend
    metrics: dict[str, float] | None = None
    component: Component = "channels"  # its latest event is its state


@dataclass(frozen=True)
class SummaryEvent(_Event):
    type: ClassVar[str] = "summary"
    start: float  # of the trip
    at: float
    reason: str  # request, or what ended the trip
    speech_s: float
    utterances: int
    shares: dict[str, float]  # of speech_s, by label
    alerts: dict[str, int]  # how many were raised, by label
    arousal_step_s: int
    arousal_over_time: list[float | None]  # the mean in each step from `start`; None without speech


def notice(
    component: Component, status: Status, reason: str, detail: str | None = None, **metrics: float
) -> HealthEvent:
    """A health event from a part that does not know the stream's time; the daemon fills in `at`."""
    return HealthEvent(0, status, reason, detail, metrics or None, component)


Event = EmotionEvent | AlertEvent | IdentityEvent | TranscriptEvent | HealthEvent | SummaryEvent
E = TypeVar("E", bound=Event)


def shifted(event: E, by_s: float) -> E:
    """The same event, on a clock that is `by_s` ahead."""
    times: dict[str, Any] = {name: value for name, value in vars(event).items() if name in ("start", "end", "at")}
    return replace(event, **{name: round(time_s + by_s, 3) for name, time_s in times.items()})
