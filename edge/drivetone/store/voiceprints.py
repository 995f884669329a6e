"""Enrolled drivers on disk: one private file each, holding numbers and no audio."""

import fcntl
import hashlib
import json
import logging
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from drivetone.config import Config
from drivetone.emotion.reference import SavedReference
from drivetone.errors import DrivetoneError
from drivetone.events import UNKNOWN
from drivetone.identity.card import Card, read_card
from drivetone.identity.driver import Driver
from drivetone.printable_text import JOINERS, is_text
from drivetone.schema import MAX_FILE_BYTES, Settings
from drivetone.store.state import as_owner_of, state_dir, sync_folder, write_atomically

log = logging.getLogger(__name__)

MOST_DRIVERS, _LONGEST_NAME = 32, 64
_SHIPPED_LENGTH = 513  # of the shipped model's embeddings; its card does not say
_NAME = re.compile(r'"name"\s*:\s*("(?:[^"\\]|\\.)*")')  # found even in a file that was cut short
_DAMAGED = "is damaged; enrol that driver again, or delete the file"


class _Record(Settings):
    format_version: Literal[1] = 1
    name: str
    model_id: str
    voiceprint: tuple[float, ...] = Field(min_length=1)
    habits: dict[str, SavedReference] = Field(default_factory=dict)

    def driver(self) -> Driver:
        return Driver(self.name, self.model_id, np.array(self.voiceprint, np.float32), self.habits)


def _key(name: str) -> str:
    """Names that differ only in case or in joiners are one driver's."""
    return "".join(letter for letter in name if letter not in JOINERS).strip().casefold()


def tidy_name(typed: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if len(name) > _LONGEST_NAME or not all(map(is_text, name)) or _key(name) in ("", UNKNOWN):
        raise DrivetoneError(f"the name is {typed!a:.80}; use 1 to {_LONGEST_NAME} printable characters, not 'unknown'")
    return name


class Voiceprints:
    """Changes take a lock on the folder, so a running daemon cannot write a forgotten driver back."""

    def __init__(self, config: Config) -> None:
        self.folder, self._model = state_dir(config) / "drivers", config.identity.model

    def load(self) -> tuple[list[Driver], list[str]]:
        """The drivers, and a line about each file that cannot be read or is from another voice model."""
        records, faults = {}, []
        try:
            paths = sorted(path for path in self.folder.iterdir() if path.suffix == ".json")
        except (FileNotFoundError, NotADirectoryError):
            return [], []
        except OSError as error:
            return [], [f"cannot read {self.folder}: {error.strerror}; run as the user who owns it"]
        for path in paths:
            try:
                records[path] = _read(path)
            except DrivetoneError as error:
                faults.append(str(error))
        if not records:
            return [], faults
        try:
            card = read_card(self._model)
            length = _embedding_length(card)
        except DrivetoneError as error:
            return [], [f"identity.model: {error}"]
        by_name: dict[str, Driver] = {}
        for path, record in records.items():
            if record.model_id == card.model_id and not _is_embedding(record.voiceprint, length):
                faults.append(f"{path}, the voiceprint of {record.name}, {_DAMAGED}")
            elif _key(record.name) not in by_name or path == self._path(record.name):  # a copy yields to the original
                by_name[_key(record.name)] = record.driver()
        drivers = by_name.values()
        faults += [
            f"{d.name} was enrolled with another voice model; enrol again"
            for d in drivers
            if d.model_id != card.model_id
        ]
        return sorted(drivers, key=lambda driver: driver.name), faults

    def changed_ns(self) -> int:
        """Differs after any enrolment or removal."""
        try:
            return self.folder.stat().st_mtime_ns
        except OSError:
            return 0

    def enrol(self, driver: Driver) -> bool:
        """Return whether it replaced a driver of that name. Copies of the old voiceprint go too."""
        path = self._path(driver.name)
        with self._locked():
            earlier, _ = self._files_of(driver.name)
            replaces = any(found.suffix == ".json" for found in earlier)
            if not replaces and len(list(self.folder.glob("*.json"))) >= MOST_DRIVERS:
                raise DrivetoneError(f"{MOST_DRIVERS} drivers are enrolled, which is the most; forget one")
            _write(path, _Record(name=driver.name, model_id=driver.model_id, voiceprint=driver.voiceprint.tolist()))
            self._remove([found for found in earlier if found != path])
        return replaces

    def keep_reference(self, driver: Driver, key: str, saved: SavedReference) -> None:
        """Does nothing if the driver has been forgotten or enrolled again since."""
        path = self._path(driver.name)
        with self._locked():
            if path.exists() and np.array_equal((record := _read(path)).driver().voiceprint, driver.voiceprint):
                _write(path, record.model_copy(update={"habits": record.habits | {key: saved}}))

    def forget(self, name: str | None) -> int:
        """Remove one driver or, with None, all, with every copy and draft. Return how many files went."""
        with self._locked():
            paths, unread = self._files_of(name)
            self._remove(paths)
        if unread:
            raise DrivetoneError(f"cannot read {unread[0]}, which may hold a copy of the voiceprint; delete it")
        return len(paths)

    def forget_or_refuse(self, typed: str | None) -> None:
        """As `forget`, for a name as someone typed it. That nobody has it is an error."""
        name = None if typed is None else tidy_name(typed)
        if not self.forget(name) and name:
            raise DrivetoneError("nobody is enrolled under that name; see drivetone drivers list")

    def _files_of(self, name: str | None) -> tuple[list[Path], list[Path]]:
        """Those that hold this driver, or any, whatever they are called; and those that could not be looked into."""
        found, unread = [], []
        for path in sorted(filter(Path.is_file, self.folder.rglob("*"))):
            try:
                if (self._path(name).name if name else ".json") in path.name or _holds(path, name):
                    found.append(path)
            except OSError:
                unread.append(path)
        return found, unread

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            path.unlink()
        for folder in {path.parent for path in paths}:
            sync_folder(folder)

    def _path(self, name: str) -> Path:
        """Hashed, so that any name is a safe file name."""
        return self.folder / f"{hashlib.sha256(_key(name).encode()).hexdigest()[:24]}.json"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with as_owner_of(self.folder.parent):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                descriptor = os.open(self.folder, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    yield
                finally:
                    os.close(descriptor)
        except OSError as error:
            raise DrivetoneError(f"cannot write in {self.folder}: {error.strerror}; check state_dir") from error


def enrolled_drivers(config: Config) -> list[Driver]:
    """Those to be named, for a command that only reads them. Faults are logged."""
    drivers, faults = Voiceprints(config).load() if config.identity.enabled else ([], [])
    for fault in faults:
        log.warning("%s", fault)
    return drivers


def _embedding_length(card: Card) -> int | None:
    """None where only running the model would tell."""
    if card.thresholds.foreign:
        return len(card.thresholds.foreign.axis) + 1
    return _SHIPPED_LENGTH if card.model_id == read_card().model_id else None


def _is_embedding(numbers: tuple[float, ...], length: int | None) -> bool:
    """A unit vector, then 1 or −1."""
    return length in (None, len(numbers)) and abs(numbers[-1]) == 1 and abs(math.hypot(*numbers[:-1]) - 1) < 1e-3


def _holds(path: Path, name: str | None) -> bool:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    with suppress(ValueError):
        text = content.decode(json.detect_encoding(content), errors="replace")  # as `_read` would take it
        if '"model_id"' in text and (match := _NAME.search(text)):
            return name is None or _key(json.loads(match[1])) == _key(name)
    return False


def _read(path: Path) -> _Record:
    try:
        with path.open("rb") as file:
            values = json.loads(file.read(MAX_FILE_BYTES))
        if values["format_version"] > 1:
            raise DrivetoneError(f"{path} is from a later release; upgrade drivetone")
        return _Record.model_validate(values)
    except OSError as error:
        raise DrivetoneError(f"cannot read {path}: {error.strerror}; run as the user who owns it") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise DrivetoneError(f"{path} {_DAMAGED}") from error


def _write(path: Path, record: _Record) -> None:
    write_atomically(path, record.model_dump_json().encode(), mode=0o600)
