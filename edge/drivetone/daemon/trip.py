"""Totals for the trip summary. They are kept in memory only, and do not grow with the trip. Reads no clock."""

from collections import Counter

import numpy as np

from drivetone.events import AlertEvent, EmotionEvent, Event, SummaryEvent

_FIRST_STEP_S, _MOST_STEPS = 60, 60


class Trip:
    def __init__(self, start_s: float) -> None:
        self._start_s, self.trust_unverified = start_s, False
        self._utterances = 0
        self._speech_s: dict[str, float] = {}  # by label
        self._alerts: Counter[str] = Counter()
        self._step_s = _FIRST_STEP_S
        self._arousal = np.zeros((_MOST_STEPS, 2))  # for each step: its integral, and the seconds of speech

    def count_event(self, event: Event) -> None:
        if isinstance(event, AlertEvent) and event.state == "raised":
            self._alerts[event.label] += 1
        if not isinstance(event, EmotionEvent) or not event.is_final_speech:
            return
        if event.attribution == "driver" or self.trust_unverified:
            length_s = event.end - event.start
            self._utterances += 1
            self._speech_s[event.label] = self._speech_s.get(event.label, 0) + length_s
            if event.mood:
                step = self._step_at(event.start)
                self._arousal[step] += event.mood[0] * length_s, length_s

    def summary(self, at_s: float, reason: str) -> SummaryEvent:
        steps, speech_s = self._step_at(at_s) + 1, sum(self._speech_s.values())
        return SummaryEvent(
            start=self._start_s,
            at=at_s,
            reason=reason,
            speech_s=round(speech_s, 1),
            utterances=self._utterances,
            shares={label: round(part_s / speech_s, 3) for label, part_s in sorted(self._speech_s.items())},
            alerts=dict(self._alerts),
            arousal_step_s=self._step_s,
            arousal_over_time=[round(total / s, 2) if s else None for total, s in self._arousal[:steps].tolist()],
        )

    def _step_at(self, at_s: float) -> int:
        """Steps are doubled until that time has one."""
        while (step := int(max(0, at_s - self._start_s) // self._step_s)) >= _MOST_STEPS:
            merged = self._arousal[::2] + self._arousal[1::2]
            self._arousal, self._step_s = np.concatenate((merged, np.zeros_like(merged))), 2 * self._step_s
        return step
