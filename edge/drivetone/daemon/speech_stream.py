"""Streaming the cleaned speech, and saying when its reader falls behind."""

from drivetone.config import SpeechOut
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.events import HealthEvent, notice
from drivetone.sinks.speech_outlet import SpeechOutlet

_HOLD_TICKS = 10  # a reader that comes and goes does not flood the sinks


class SpeechStream:
    def __init__(self, settings: SpeechOut) -> None:
        self._outlet = SpeechOutlet(settings)
        self.write = self._outlet.write
        self._dropped_seen = self._held_ticks = 0

    def tick(self) -> list[HealthEvent]:
        self._outlet.drop_departed()
        dropped, was_slow = self._outlet.dropped_samples, self._held_ticks > 0
        self._held_ticks = _HOLD_TICKS if dropped > self._dropped_seen else max(0, self._held_ticks - 1)
        self._dropped_seen = dropped
        if was_slow == (self._held_ticks > 0):
            return []
        if was_slow:
            return [notice("speech_out", "ok", "speech_flowing", None, lost_ms=1000 * dropped // SAMPLE_RATE_HZ)]
        detail = "a reader of the cleaned speech is behind and loses some; read steadily, or disconnect"
        return [notice("speech_out", "degraded", "speech_blocked", detail)]
