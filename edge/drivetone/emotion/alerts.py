"""The alert policy: when a run of utterances becomes a state that the head unit should act on."""

import math
from collections import deque
from collections.abc import Sequence

from drivetone.config import DEFAULT_ALERT_LABELS, Alerts
from drivetone.emotion.affect import valence_of
from drivetone.errors import DrivetoneError
from drivetone.events import AlertEvent, EmotionEvent

# In the driver's own standard deviations, as an event's evidence is, and at the middle sensitivity.
_ORDINARY = 1.6  # less than this counts against an alert
_MOST_FOR, _MOST_AGAINST = 0.8, 0.55  # from one utterance: two loud, happy ones can pass for angry, and seldom three
_NEEDED_EACH = 0.84  # for each of `raise_utterances`
_UNMISTAKABLE_SCORE = 0.995  # such an utterance gives all that is needed of it
_CLEAR_SCORE = 0.5  # what a label needs if it is not among `lasting_labels`
_JOY_KEPT = 0.3  # of the evidence for joy, from one utterance to the next
_PLAIN_JOY = 1  # more than this holds an alert back
_MOST_REMEMBERED = 100
_LEAST_WINDOW_S, _WINDOW_EACH_S = 30, 10  # long enough to hold `raise_utterances` at a slow talker's pace


class AlertPolicy:
    """Page's cumulative sum of each label's evidence. At most one alert stands at a time.

    Reads no clock: time comes from the events and from `advance`.
    """

    def __init__(self, settings: Alerts, bundle_labels: Sequence[str]) -> None:
        self._settings = settings
        wanted = settings.labels
        if unknown := [label for label in wanted or () if label not in bundle_labels]:
            raise DrivetoneError(f"alerts.labels has '{unknown[0]}'; choose from {', '.join(bundle_labels)}")
        self._labels = [
            label for label in (DEFAULT_ALERT_LABELS if wanted is None else wanted) if label in bundle_labels
        ]
        self._joys = [label for label in bundle_labels if valence_of(label) > 0]
        self._needed = _NEEDED_EACH * settings.raise_utterances * 2 ** (0.5 - settings.sensitivity)
        self._window_s = settings.window_s or max(_LEAST_WINDOW_S, _WINDOW_EACH_S * settings.raise_utterances)
        self._ordinary = _ORDINARY + 0.5 - settings.sensitivity
        self.reset()

    def reset(self) -> None:
        self.standing: str | None = None
        self._recent: deque[EmotionEvent] = deque(maxlen=_MOST_REMEMBERED)
        self._calm_count = 0
        self._last_heard_s = 0.0
        self._cleared_s: dict[str, float] = {}

    def process(self, event: EmotionEvent) -> list[AlertEvent]:
        """Take one of the driver's final events."""
        alerts = self.advance(event.at)
        if event.reason not in (None, "ambiguous"):
            return alerts
        self._recent.append(event)
        self._last_heard_s = event.at
        if self.standing:
            is_faint = event.scores[self.standing] < self._settings.clear_score
            calm = (is_faint or self._joy(self.standing, event) > _PLAIN_JOY) and self._step(self.standing, event) <= 0
            self._calm_count = self._calm_count + 1 if calm else 0
            if self._calm_count >= self._settings.clear_utterances:
                alerts += self._cleared(event.at, "subsided")
        strengths = {label: self._strength(label, event.at) for label in self._labels}
        strongest = max(strengths, key=strengths.__getitem__, default=None)
        if strongest and strengths[strongest] > strengths.get(self.standing or "", 0):
            alerts += self._cleared(event.at, "superseded")
            self.standing, self._calm_count = strongest, 0
            alerts.append(AlertEvent("raised", strongest, event.at))
        return alerts

    def advance(self, now_s: float) -> list[AlertEvent]:
        deadline_s = round(self._last_heard_s + self._settings.silence_s, 3)
        return self.clear(deadline_s, "silence") if self.standing and now_s >= deadline_s else []

    def clear(self, now_s: float, reason: str) -> list[AlertEvent]:
        """End any alert and forget the evidence, because the driver is no longer being heard."""
        self._recent.clear()
        return self._cleared(now_s, reason)

    def forget_driver(self) -> None:
        """Their evidence and cool-downs are not the next driver's. A standing alert ends as any other does."""
        self._recent.clear()
        self._cleared_s.clear()

    def _cleared(self, now_s: float, reason: str) -> list[AlertEvent]:
        label, self.standing = self.standing, None
        if label is None:
            return []
        if reason in ("subsided", "superseded"):
            self._cleared_s[label] = now_s
        return [AlertEvent("cleared", label, now_s, reason)]

    def _joy(self, label: str, event: EmotionEvent) -> float:
        """The evidence for joy, if `label` is unpleasant."""
        joys = self._joys if valence_of(label) < 0 else []
        return max(((event.evidence or {}).get(name, 0) for name in joys), default=0)

    def _step(self, label: str, event: EmotionEvent) -> float:
        if event.scores[label] >= max(_UNMISTAKABLE_SCORE, self._settings.raise_score):
            return _NEEDED_EACH + 1e-9
        step = min(max((event.evidence or {}).get(label, 0) - self._ordinary, -_MOST_AGAINST), _MOST_FOR)
        least_score = max(self._settings.raise_score, 0 if label in self._settings.lasting_labels else _CLEAR_SCORE)
        return step if event.scores[label] >= least_score else min(step, 0)

    def _strength(self, label: str, now_s: float) -> float:
        """The label's mean score over its latest utterances if they are enough for an alert, or else 0."""
        settings, cleared_s = self._settings, self._cleared_s.get(label, -math.inf)
        total = joy = 0.0
        run: list[EmotionEvent] = []
        for event in self._recent:
            if event.at > max(now_s - self._window_s, cleared_s):
                step = self._step(label, event)
                total = max(0, total + step)
                run = [*run, event] if step > 0 else run if total else []
                joy = _JOY_KEPT * joy + self._joy(label, event)
                # Loud joy is evidence for anger too, but anger is little for joy.
                if joy > _PLAIN_JOY and event.scores[label] < _UNMISTAKABLE_SCORE:
                    total = min(total, self._needed / 2)
        is_enough = (
            total >= self._needed
            and len(run) >= settings.raise_utterances
            and run[-1] is self._recent[-1]
            and sum(event.end - event.start for event in run) >= settings.raise_speech_s
            and now_s >= cleared_s + settings.cooldown_s
        )
        latest = run[-settings.raise_utterances :]
        return 1e-6 + sum(event.scores[label] for event in latest) / len(latest) if is_enough else 0
