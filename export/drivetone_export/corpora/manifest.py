"""A CSV manifest: `path`, and optionally `speaker, emotion, split, sex, age, language, kind, text, fold, votes_*`."""

import csv
import io
import math
import unicodedata
from dataclasses import replace
from pathlib import Path

from drivetone.errors import DrivetoneError
from drivetone_export.corpora.clip import SPLITS, Clip, assign_splits

_PLAIN_EMOTIONS = ("angry", "anger", "disgust", "fear", "happy", "happiness", "sad", "sadness")


def read_manifest(path: Path) -> list[Clip]:
    """Paths are relative to the manifest. Without a `split` column, speakers are dealt into splits."""
    rows = _rows(path)
    clips = [_clip(path, line, row) for line, row in rows]
    if not clips:
        raise DrivetoneError(f"{path} lists no recordings; add a row for each")
    if not any(clip.emotion for clip in clips):
        _refuse_stray_emotions(path, rows)
    if not any(clip.split for clip in clips):
        splits = assign_splits({clip.speaker for clip in clips})
        return [replace(clip, split=splits[clip.speaker]) for clip in clips]
    split_of: dict[str, str] = {}
    for clip in clips:
        if clip.split not in SPLITS:
            raise DrivetoneError(f"{path}: {clip.path.name} has split '{clip.split}'; use train, dev or test")
        if clip.speaker and split_of.setdefault(clip.speaker, clip.split) != clip.split:
            raise DrivetoneError(f"{path}: speaker '{clip.speaker}' is in two splits; keep each speaker in one")
    return clips


def _refuse_stray_emotions(path: Path, rows: list[tuple[int, dict[str, str]]]) -> None:
    """Speech without an emotion is learnt as calm, so anger in a column of another name would be too."""
    for line, row in rows:
        for column, cell in row.items():
            if cell.lower() in _PLAIN_EMOTIONS and column not in ("speaker", "text", "kind"):
                raise DrivetoneError(f"{path}, line {line}: '{cell}' is in the column '{column}'; name that 'emotion'")


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DrivetoneError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise DrivetoneError(f"{path} is not UTF-8; save it as 'CSV UTF-8'") from error
    try:
        # The separator is the one that makes `path` a column, on the first line where any does.
        for number, line in enumerate(text.splitlines()):
            for separator in ",;\t|":
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                header = ["_".join(name.lower().split()) for name in names]
                if "path" in header:
                    return _body(path, text, number + 1, separator, header)
    except csv.Error as error:
        raise DrivetoneError(f"{path} is not CSV ({error}); save it as 'CSV UTF-8'") from error
    raise DrivetoneError(f"{path} has no 'path' column; start it with a header such as path,speaker,emotion")


def _body(
    path: Path, text: str, header_line: int, separator: str, header: list[str]
) -> list[tuple[int, dict[str, str]]]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DrivetoneError(f"{path} has two '{twice[0]}' columns; keep one")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        if any(line.count(separator) >= max(1, len(header) - 1) for cell in cells for line in cell.split("\n")[1:]):
            raise DrivetoneError(
                f"{path}: a quotation mark left open hides the rows up to line {reader.line_num}; close or remove it"
            )
        if any(cells[len(header) :]) and reader.line_num > header_line:
            raise DrivetoneError(f"{path}, line {reader.line_num} has more cells than the header; quote the text")
        if any(cells) and reader.line_num > header_line:
            rows.append((reader.line_num, dict(zip(header, cells, strict=False))))
    return rows


def _clip(manifest: Path, line: int, row: dict[str, str]) -> Clip:
    def number(column: str) -> float:
        try:
            value = float(row[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise DrivetoneError(f"{manifest}, line {line}: {column} is '{row[column]}'; give a number or nothing")
        return value

    name = row.get("path", "").replace("\\", "/")
    spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))  # macOS splits accents off
    path = next(filter(Path.is_file, map(manifest.parent.joinpath, spellings)), None)
    if path is None:
        raise DrivetoneError(f"{manifest}, line {line}: no file '{name}'; paths are relative to the manifest")
    return Clip(
        path=path,
        speaker=unicodedata.normalize("NFC", row.get("speaker", "")).lower(),
        split=row.get("split", "").lower(),
        emotion=row.get("emotion", "").lower(),
        sex=row.get("sex", "").lower()[:1],
        age_years=number("age") if row.get("age") else None,
        language=row.get("language", "").lower(),
        votes={name.removeprefix("votes_"): number(name) for name in row if name.startswith("votes_") and row[name]},
        kind=row.get("kind", "").lower(),
        text=row.get("text", ""),
        fold=row.get("fold", ""),
    )
