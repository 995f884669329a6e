"""Audacity's label track: start, end and label, separated by tabs. docs/evaluation.md describes the labels."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from drivetone.errors import DrivetoneError
from drivetone.events import UNCERTAIN, EmotionEvent, Event
from drivetone.small_file import read_small_file

SPEECH, OTHER = "speech", "other"  # the driver with no emotion given, and anyone else
MAX_TRACK_BYTES = 4_000_000

# Audacity keeps no comments, so the mark is a label of its own. It holds no separator, so spreadsheets keep it whole.
_DRAFT_WORD = "model-labelled"
DRAFT_MARK = f"{_DRAFT_WORD} draft: delete this label when the track is corrected"
_COLUMNS = ("start", "end", "label")
_SEPARATORS = "\t;,| "
_SECONDS = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.ASCII)

_Row = tuple[int, list[str]]  # a line's number and cells


@dataclass(frozen=True, order=True)
class Label:
    start: float  # seconds
    end: float
    text: str  # an emotion, SPEECH or OTHER


class DraftError(DrivetoneError):
    """The track is the model's own opinion, so it cannot stand as the truth."""


def draft_track(events: Iterable[Event]) -> str:
    """The final emotion events, after the mark that says that nobody has checked them."""
    lines = [f"0.000\t0.000\t{DRAFT_MARK}\n"]
    for event in events:
        if isinstance(event, EmotionEvent) and event.final:
            lines.append(f"{event.start:.3f}\t{event.end:.3f}\t{SPEECH if event.label == UNCERTAIN else event.label}\n")
    return "".join(lines)


def is_untouched_draft(path: Path) -> bool:
    """Audacity and spreadsheets write the mark's times otherwise, so this is false once either has saved the file."""
    mark = draft_track([]).encode()
    with path.open("rb") as file:
        return mark.startswith(file.read(len(mark)))


def read_track(path: Path, emotions: Collection[str] | None = None) -> list[Label]:
    """A corrected track, in order of time; DraftError for a draft. With `emotions`, any other emotion is an error."""
    text = _text(path).lower()
    if _DRAFT_WORD in text:
        raise DraftError(f"{path} is a model-labelled draft; correct it, and delete the label that says so")
    try:
        rows = max((_label_rows(text, separator) for separator in _SEPARATORS), key=_count_timed)
    except csv.Error as error:
        raise DrivetoneError(
            f"{path} cannot be read as a label track: {error}; mend that, or export it again"
        ) from error
    if not rows and text.strip(f'{_SEPARATORS}"\r\n'):
        raise DrivetoneError(f"{path} has no line with a start, an end and a label; export the labels as text")
    lines = {_label(f"{path}, line {line}", cells, emotions): line for line, cells in rows}
    _refuse_contradictions(path, lines)
    return sorted(lines)


def _refuse_contradictions(path: Path, lines: dict[Label, int]) -> None:
    """Audacity exports all its label tracks as one, so a correction may lie on top of what it corrects."""
    furthest: dict[str, Label] = {}  # of each emotion so far
    for label in sorted(label for label in lines if label.text not in (SPEECH, OTHER)):
        for earlier in furthest.values():
            shared_s = min(earlier.end, label.end) - label.start
            if earlier.text != label.text and 2 * shared_s > min(earlier.end - earlier.start, label.end - label.start):
                raise DrivetoneError(
                    f"{path}, lines {lines[earlier]} and {lines[label]}: the speech at {label.start:g} s is both "
                    f"{earlier.text!r:.60} and {label.text!r:.60}; keep one"
                )
        furthest[label.text] = max(furthest.get(label.text, label), label, key=lambda own: own.end)


def _text(path: Path) -> str:
    content = read_small_file(path, MAX_TRACK_BYTES, ", which is too long for a label track")
    try:
        return content.decode(json.detect_encoding(content))  # Excel's "Unicode Text" is UTF-16
    except UnicodeDecodeError as error:
        raise DrivetoneError(f"{path} is not Unicode text; save it as UTF-8") from error


def _label_rows(text: str, separator: str) -> list[_Row]:
    """Each line's start, end and label. A title and a header may come first, and further columns are notes."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    columns: list[int] = []
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        if any(re.search(rf"\n\d[\d.,]*[{separator}]\d", cell) for cell in cells):
            raise csv.Error(f"a quotation mark left open hides the labels up to line {reader.line_num}")
        filled = [index for index, cell in enumerate(cells) if cell]
        if not filled or cells[0] == "\\":  # Audacity's line for a spectral selection
            continue
        names = [re.split(r"[^a-z]", cell)[0] for cell in cells]
        if all(name in names for name in _COLUMNS):
            columns = [names.index(name) for name in _COLUMNS]
            continue
        used = columns or (filled[:3] if len(filled) >= 3 else [0, 1, 2])
        own = [cells[column] if column < len(cells) else "" for column in used]
        if rows or any(re.match(r"[-+.,]?\d", cell) for cell in own[:2]):
            rows.append((reader.line_num, own))
            columns = used
    return rows


def _count_timed(rows: list[_Row]) -> tuple[int, int, int]:
    """The right separator gives the most lines with two times and a word."""
    timed = [cells for _, cells in rows if all(map(_SECONDS.fullmatch, cells[:2]))]
    return sum(cells[2][:1].isalpha() for cells in timed), len(timed), len(rows)


def _label(place: str, cells: list[str], emotions: Collection[str] | None) -> Label:
    for name, cell in zip(_COLUMNS[:2], cells, strict=False):
        if not _SECONDS.fullmatch(cell):
            raise DrivetoneError(f"{place}: the {name} is {cell!r:.60}; give seconds, such as 12.5")
    start, end = (float(cell.replace(",", ".")) for cell in cells[:2])
    text = SPEECH if cells[2] == UNCERTAIN else cells[2]
    if end <= start:
        raise DrivetoneError(f"{place}: the label starts at {start:g} s and ends at {end:g} s; make it span the speech")
    if not text or (emotions is not None and text not in (*emotions, SPEECH, OTHER)):
        choices = ", ".join((*(emotions or ["an emotion"]), SPEECH))
        raise DrivetoneError(f"{place}: the label is {text!r:.60}; use {choices} or {OTHER}")
    return Label(start, end, text)
