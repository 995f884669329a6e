"""What the events so far add up to. The MQTT status, the monitor and the plot all read this."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from drivetone.events import AlertEvent, EmotionEvent, Event, HealthEvent, IdentityEvent

_ACTIVITIES = {"listening": "active", "rate_refused": "active", "wrong_pace": "active", "paused": "paused"}
_DRIVER_FORGOTTEN = ("new_driver", "suspended", "drivers_loaded", "identity_failed", "settings_changed")
_MOOD_MEMORY_S = 10  # of speech
_MOOD_LIFE_S = 60  # of audio without any


class Mood(NamedTuple):
    """Arousal and valence, smoothed over the driver's latest speech."""

    arousal: float
    valence: float
    weight: float  # rises from 0 towards 1 as speech is heard
    at_s: float


@dataclass
class CurrentState:
    activity: str = "starting"  # or active, paused, no_input
    emotion: EmotionEvent | None = None  # the latest
    alert: AlertEvent | None = None  # the one that stands
    identity: IdentityEvent | None = None  # whoever was last named, in any seat
    faults: dict[str, HealthEvent] = field(default_factory=dict)  # by component
    is_recording: bool = False
    driver_speech_s: float = 0
    _mood: Mood | None = None

    @property
    def driver_name(self) -> str | None:
        """Only of a voice that came from the driver's seat."""
        return self.identity.name if self.identity and self.identity.attribution == "driver" else None

    def mood_at(self, now_s: float) -> Mood | None:
        return self._mood if self._mood and now_s - self._mood.at_s <= _MOOD_LIFE_S else None

    def apply(self, event: Event) -> None:
        match event:
            case EmotionEvent():
                self.emotion = event
                if event.is_final_speech and event.attribution == "driver":
                    self._note_driver_speech(event)
            case AlertEvent():
                self.alert = event if event.state == "raised" else None
            case IdentityEvent():
                if self.identity:  # any after the first is a change
                    self._mood = None
                self.identity = event
            case HealthEvent():
                self._apply_health(event)

    def _note_driver_speech(self, event: EmotionEvent) -> None:
        self.driver_speech_s += event.end - event.start
        if not event.mood:
            return
        before = self.mood_at(event.start) or Mood(0, 0, 0, 0)
        new = -math.expm1(-(event.end - event.start) / _MOOD_MEMORY_S)
        weight = before.weight * (1 - new) + new
        arousal = before.arousal + (event.mood[0] - before.arousal) * new / weight
        valence = before.valence + (event.mood[1] - before.valence) * new / weight
        self._mood = Mood(arousal, valence, weight, event.at)

    def _apply_health(self, event: HealthEvent) -> None:
        if event.status == "ok":
            self.faults.pop(event.component, None)
        else:
            self.faults[event.component] = event
        if event.component == "input":
            self.activity = _ACTIVITIES.get(event.reason, "no_input")
            self._mood = None
        if event.component == "recording":
            self.is_recording = event.reason == "recording_started"
        if event.reason in _DRIVER_FORGOTTEN:
            self.identity = self._mood = None
