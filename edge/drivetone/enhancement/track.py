"""The cleaned speech on the stream's own clock: passed on as it is made, and kept long enough to cut utterances out."""

from collections.abc import Callable

import numpy as np

from drivetone.config import Config
from drivetone.dsp import HOP_SAMPLES, SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.framing import History
from drivetone.events import EmotionEvent, HealthEvent
from drivetone.fault_guard import FaultGuard
from drivetone.separation.trace import Trace

_KEPT_S = 12  # the longest utterance, and the largest block after it
_LEAD_S, _TRAIL_S = 0.25, 0.15  # a recogniser needs the weak first and last sounds


class SpeechTrack:
    """A stage for one pipeline, which gives mono float32 at 16 kHz: the driver as the nearer microphone heard them.

    `on_audio` gets all of it in pieces, in step with the stream. `on_utterance` gets each final event with its speech.
    `live` asks the pipeline for the least delay at any sample rate, which leaves the speech 4 ms out of step.
    """

    def __init__(
        self,
        config: Config,
        *,
        on_audio: Callable[[Array], object] | None = None,
        on_utterance: Callable[[EmotionEvent, Array], object] | None = None,
        live: bool = False,
    ) -> None:
        from drivetone.enhancement.cleaner import LAG_SAMPLES, SpeechCleaner  # only when it is switched on

        self._on_audio, self._on_utterance, self.live = on_audio, on_utterance, live
        self._cleaner, self._lag_samples = SpeechCleaner(config.microphones.delay_us or 0, config.runtime), LAG_SAMPLES
        self._guard = FaultGuard("cleaner", "cleaner_failed", "no more speech is cleaned or transcribed")
        self._kept = History(_KEPT_S * SAMPLE_RATE_HZ, 1)
        self.reset()

    def reset(self) -> None:
        self._cleaner.reset()
        self._kept.reset()
        self._last: Trace | None = None
        self._cut_to = 0

    def process(self, trace: Trace) -> None:
        self._last = trace
        speech = self._cleaned(trace.aligned, trace.probabilities, trace.seat_known)
        self._pass_on(speech, trace.start_sample - self._lag_samples)

    def take_notices(self) -> list[HealthEvent]:
        return self._guard.take_notices()

    def flush(self, fed_s: float, discard: bool = False) -> None:
        """At a gap in the stream: pass on what the cleaner still holds, or `discard` it and all that is kept."""
        if discard:
            given = self._kept.end
            self._kept.reset()
            self._kept.end = given
        elif self._last:
            length = -(-self._lag_samples // STEP_SAMPLES) * STEP_SAMPLES
            held = np.repeat(self._last.probabilities[-1:], length // HOP_SAMPLES, axis=0)
            tail = self._cleaned(np.zeros((length, 2), np.float32), held, self._last.seat_known)
            start = self._last.start_sample + len(self._last.aligned) - self._lag_samples
            unheard = max(0, round(fed_s * SAMPLE_RATE_HZ) - start - self._lag_samples)  # under a step
            self._pass_on(np.pad(tail[: self._lag_samples], (0, unheard)), start)
        self._cleaner.reset()
        self._last = None

    def end_utterance(self, event: EmotionEvent) -> None:
        """Take a final event from the latest block of at most 4 s. No sample is given twice."""
        if not self._on_utterance or self._guard.failed:
            return
        start = max(round((event.start - _LEAD_S) * SAMPLE_RATE_HZ), self._cut_to)
        held = self._lag_samples if self._last else 0  # a flush has emptied the cleaner
        made = round(event.at * SAMPLE_RATE_HZ) - held  # when the event left, whatever the blocks
        self._cut_to = max(start, min(round((event.end + _TRAIL_S) * SAMPLE_RATE_HZ), made))
        self._on_utterance(event, self._kept.read(start, self._cut_to)[:, 0])

    def _cleaned(self, aligned: Array, probabilities: Array, seat_known: bool) -> Array:
        """Silence once the cleaner has failed, so that a reader keeps its place in the stream."""
        speech = self._guard.run(self._cleaner.process, aligned, probabilities, seat_known)
        return np.zeros(len(aligned), np.float32) if speech is None else speech

    def _pass_on(self, speech: Array, start: int) -> None:
        """Leave out what the stream has had already: a flush gives the part of a step that the clock then drops."""
        speech = speech[self._kept.end - start :]
        if len(speech):
            self._kept.append(speech[:, None])
            if self._on_audio:
                self._on_audio(speech)
