"""A paper's trained system as a file: named arrays in NumPy's format, and no pickle."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone_export.training.run import completed

FORMAT_VERSION = 2  # each system that has gained arrays since version 1 reads a model without them as it was trained
Arrays = dict[str, Array]
NOT_ARRAYS = (BadZipFile, EOFError, TypeError, ValueError)  # what `load_arrays` raises for any other file


@dataclass(frozen=True)
class Finding:
    label: str  # an emotion, or a speaker
    details: dict[str, Any] = field(default_factory=dict)  # for JSON: scores, a direction, words
    speech: Array | None = None  # mono at 16 kHz, from a system that resynthesises the voice


class System(Protocol):
    def __call__(self, audio: Array) -> Finding: ...


def part_of(paper: str, part: str) -> ModuleType:
    return import_module(f"drivetone_export.papers.{paper.replace('-', '_')}.{part}")


def save_arrays(path: Path, arrays: Arrays) -> None:
    with completed(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file) as saved:
        return dict(saved)


def save_model(path: Path, paper: str, arrays: Arrays) -> None:
    save_arrays(path, arrays | {"paper": np.array(paper), "format_version": np.array(FORMAT_VERSION)})


def is_model(path: Path) -> bool:
    try:
        return "paper" in load_arrays(path)
    except NOT_ARRAYS:
        return False


def load_model(path: Path, paper: str) -> System:
    try:
        arrays = load_arrays(path)
        version, found = int(arrays.pop("format_version")), str(arrays.pop("paper"))
    except (*NOT_ARRAYS, KeyError) as error:
        raise DrivetoneError(f"{path} is not a paper's model; make one with 'paper train'") from error
    if version > FORMAT_VERSION:
        raise DrivetoneError(f"{path} has format version {version}; upgrade drivetone")
    if found != paper:
        raise DrivetoneError(f"{path} is a model of '{found}'; name that paper")
    return part_of(paper, "system").System(arrays)
