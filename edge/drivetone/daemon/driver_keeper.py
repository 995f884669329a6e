"""Keeping the roster and the enrolled drivers on disk in step."""

import time
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from drivetone.config import Config
from drivetone.daemon.background import Background
from drivetone.daemon.messages import Inbox
from drivetone.emotion.reference import SavedReference
from drivetone.events import EmotionEvent, HealthEvent, notice
from drivetone.fault_guard import describe
from drivetone.identity.driver import Driver
from drivetone.identity.roster import Naming, Roster
from drivetone.separation.utterance import Utterance
from drivetone.store.voiceprints import Voiceprints

_SAVE_EVERY_S = 60  # a car's power goes without warning, and its flash wears


class _Enrolled(NamedTuple):
    roster: Roster
    voices: dict[tuple[str, bytes], Driver]  # those in the roster, by name and voiceprint
    fault: str


class DriverKeeper:
    """Names drivers from the latest roster. Once it is built, all reading and writing is done on a thread."""

    def __init__(self, config: Config, inbox: Inbox) -> None:
        self._config, self._store, self._disk = config, Voiceprints(config), Background("drivers", inbox)
        self._unsaved: dict[tuple[Driver, str], SavedReference] = {}
        self._saves: deque[Future[None]] = deque()
        self._next_save_s, self._save_fault = 0.0, ""
        self._reported: HealthEvent | None = None  # the fault that stands
        self._failure: HealthEvent | None = None  # of the present roster
        self._changed_ns, self._enrolled = self._store.changed_ns(), _Enrolled(Roster(config, []), {}, "")
        self._loading: Future[_Enrolled] | None = self._disk.submit(self._load, self._enrolled)
        self._loading.exception()  # the first roster is there before the daemon is ready

    def process(self, utterance: Utterance, event: EmotionEvent, is_driver: bool) -> Naming | None:
        return self._enrolled.roster.process(utterance, event, is_driver)

    def take_notices(self) -> list[HealthEvent]:
        self._failure = next(iter(self._enrolled.roster.take_notices()), self._failure)
        return self._fault_change()

    def reset(self) -> None:
        self._enrolled.roster.reset()

    def keep_baseline(self, driver: Driver, key: str, saved: SavedReference) -> None:
        """The driver holds it too, because the next pipeline starts from what they hold."""
        driver.references[key] = self._unsaved[driver, key] = saved

    def tick(self) -> None:
        if time.monotonic() >= self._next_save_s:
            self._save()
        if not self._loading and (changed_ns := self._store.changed_ns()) != self._changed_ns:
            self._changed_ns, self._loading = changed_ns, self._disk.submit(self._load, self._enrolled)

    def close(self) -> None:
        self._save()
        self._disk.finish()

    def collect(self) -> list[HealthEvent]:
        """After `drivers_loaded`, the pipeline must forget the driver: they may be the one who was removed."""
        events = []
        while self._saves and self._saves[0].done():
            error = self._saves.popleft().exception()
            self._save_fault = describe(error) if error else ""
        if self._loading and self._loading.done():
            before, self._enrolled, self._loading = self._enrolled, self._loading.result(), None
            if self._enrolled.roster is not before.roster:
                self._save()
                self._reported = self._failure = None
                self._save_fault = ""  # its driver may be gone, and then no later save would end it
                events.append(notice("identity", "ok", "drivers_loaded", None, drivers=len(self._enrolled.voices)))
        return events + self._fault_change()

    def _load(self, before: _Enrolled) -> _Enrolled:
        try:
            drivers, faults = self._store.load()
            found = {(driver.name, driver.voiceprint.tobytes()): driver for driver in drivers}
            # One who stays has a later baseline in memory than on disk.
            voices = {voice: before.voices.get(voice, driver) for voice, driver in found.items()}
            roster = before.roster if voices == before.voices else Roster(self._config, list(voices.values()))
        except Exception as error:  # noqa: BLE001 (alerts matter more than names, so carry on without them)
            return _Enrolled(Roster(self._config, []) if before.voices else before.roster, {}, describe(error))
        return _Enrolled(roster, voices, next(iter(faults + roster.faults), ""))

    def _save(self) -> None:
        while self._unsaved:
            (driver, key), saved = self._unsaved.popitem()
            self._next_save_s = time.monotonic() + _SAVE_EVERY_S
            self._saves.append(self._disk.submit(self._store.keep_reference, driver, key, saved))

    def _fault_change(self) -> list[HealthEvent]:
        before, self._reported = self._reported, self._worst_fault()
        return [] if self._reported == before else [self._reported or notice("identity", "ok", "voiceprints_usable")]

    def _worst_fault(self) -> HealthEvent | None:
        if self._failure:
            return self._failure
        if self._enrolled.fault:
            return notice("identity", "degraded", "voiceprint_unusable", self._enrolled.fault)
        return notice("identity", "degraded", "baseline_unsaved", self._save_fault) if self._save_fault else None
