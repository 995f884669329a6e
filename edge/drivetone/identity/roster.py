"""The enrolled drivers, and which of them is speaking."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from drivetone.config import Config
from drivetone.events import UNKNOWN, EmotionEvent, HealthEvent, IdentityEvent
from drivetone.fault_guard import FaultGuard
from drivetone.identity.driver import Driver
from drivetone.identity.matcher import Matcher
from drivetone.identity.plda import read_plda
from drivetone.separation.utterance import Utterance

_VOICE_ALTERING = ("angry", "fear")  # these change a voice so much that they may give a name, but never take one away


class Naming(NamedTuple):
    driver: Driver | None  # None for a stranger
    changed: bool  # another person has just taken the wheel
    announcement: IdentityEvent | None  # when the voice is first placed, when it changes, and once its seat is known
    surely_theirs: bool  # this utterance is `driver`'s beyond doubt; a name is also held through others' speech


class Namer(Protocol):
    """What the pipeline needs of a roster."""

    def process(self, utterance: Utterance, event: EmotionEvent, is_driver: bool) -> Naming | None:
        """Take a final utterance, and whether it counts as the driver's. None if it says nothing of who is speaking."""

    def take_notices(self) -> list[HealthEvent]: ...

    def reset(self) -> None: ...


class Roster:
    """Loads the voice network, unless there are no `drivers`. Those who do not fit that network are left out."""

    def __init__(self, config: Config, drivers: Sequence[Driver]) -> None:
        self._guard = FaultGuard("identity", "identity_failed", "nobody is named until drivetone restarts")
        self._drivers: dict[str, Driver] = {}
        self._matcher: Matcher | None = None
        self.faults: list[str] = []
        if drivers:
            self._admit(drivers, config)
        self.reset()

    def _admit(self, drivers: Sequence[Driver], config: Config) -> None:
        from drivetone.identity.embedder import Embedder

        self._embedder = Embedder(config.identity.model, config.runtime)
        for driver in drivers:
            if driver.model_id != self._embedder.model_id:
                continue
            if self._embedder.could_have_made(driver.voiceprint):
                self._drivers[driver.name] = driver
            else:
                self.faults.append("a voiceprint is damaged, so that driver is unknown; enrol them again")
        if self._drivers:
            admitted, plda = list(self._drivers.values()), read_plda(config.identity.model)
            self._matcher = Matcher(self._embedder.thresholds, admitted, config.identity.leniency, plda)

    def reset(self) -> None:
        self._announced: IdentityEvent | None = None
        self._driving = UNKNOWN  # the last name given to speech that counts as the driver's
        self._seat_known = True
        if self._matcher:
            self._matcher.reset()

    def process(self, utterance: Utterance, event: EmotionEvent, is_driver: bool) -> Naming | None:
        return self._guard.run(self._identify, utterance, event, is_driver)

    def take_notices(self) -> list[HealthEvent]:
        return self._guard.take_notices()

    def _identify(self, utterance: Utterance, event: EmotionEvent, is_driver: bool) -> Naming | None:
        if not self._matcher or event.reason == "seat_in_doubt":
            return None
        if utterance.seat_known and not self._seat_known:
            self._forget_other_seats(self._matcher)
        self._seat_known, held = utterance.seat_known, self._announced.name if self._announced else None
        if held in self._drivers and event.top_label in _VOICE_ALTERING:
            return None
        match = self._matcher.process(self._embedder(utterance), utterance.speech_s, utterance.snr_db)
        if match is None:
            return None
        name, announcement = match.name or UNKNOWN, None
        changed = match.changed or (held is None and self._driving not in (UNKNOWN, name))
        if name != held or changed:
            self._announced = announcement = IdentityEvent(event.at, name, round(match.score, 3), event.attribution)
        if is_driver:
            self._driving = name
        return Naming(self._drivers.get(name), changed, announcement, match.surely_theirs)

    def _forget_other_seats(self, matcher: Matcher) -> None:
        """What was heard while the seat was unknown may be a passenger's, so it must not name the driver."""
        if self._announced and self._announced.attribution == "driver":
            matcher.drop_doubt()
        else:
            matcher.reset()
            self._announced = None
