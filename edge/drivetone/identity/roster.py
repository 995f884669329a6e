"""The enrolled drivers, and which of them is speaking."""

from collections.abc import Sequence

from drivetone.config import Identity
from drivetone.emotion.baseline import Baseline, Habit
from drivetone.events import UNKNOWN, EmotionEvent, IdentityEvent
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import Embedder
from drivetone.identity.matcher import Matcher
from drivetone.separation.utterance import Utterance

_DISGUISING = ("angry", "fear")  # these change a voice so much that they may give a name, but never take one away


class Roster:
    """Names the voice, and swaps in that driver's baseline. Drivers enrolled with another network are left out."""

    def __init__(self, drivers: Sequence[Driver], baseline: Baseline, settings: Identity) -> None:
        self._embedder, self._baseline = Embedder(settings.model), baseline
        self.habit_key = baseline.key
        self._drivers = {driver.name: driver for driver in drivers if driver.model_id == self._embedder.model_id}
        voiceprints = {name: driver.voiceprint for name, driver in self._drivers.items()}
        self._matcher = Matcher(self._embedder, voiceprints, settings.leniency) if voiceprints else None
        self.reset()

    def reset(self) -> None:
        self.learned: dict[str, Habit] = {}  # newer than what `drivers` held
        self.forget_driver()

    def forget_driver(self) -> None:
        self._name: str | None = None
        if self._matcher:
            self._matcher.reset()

    def hear(self, utterance: Utterance, event: EmotionEvent, keeps_baseline: bool) -> list[IdentityEvent]:
        """Take a final utterance. An event comes when the voice is first placed, and when it changes."""
        if self._name in self._drivers and event.top_label in _DISGUISING:
            return []
        match = self._matcher.hear(self._embedder(utterance), utterance.speech_s) if self._matcher else None
        if match is None:
            return []
        name = match.name or UNKNOWN
        is_news, self._name = name != self._name or match.changed, name
        if keeps_baseline:
            if match.changed:
                self._baseline.reset()
            if driver := self._drivers.get(name):
                if is_news and (habit := self.learned.get(name) or driver.habits.get(self.habit_key)):
                    self._baseline.habit = habit
                self.learned[name] = self._baseline.habit
        return [IdentityEvent(event.at, name, round(float(match.score), 3), event.attribution)] if is_news else []
