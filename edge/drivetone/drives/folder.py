"""A folder of drives: NAME.flac, NAME.yaml and NAME.txt, perhaps in a subfolder for each driver."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from drivetone.config import Config, read_config
from drivetone.drives.labels import DraftError, Label, read_track
from drivetone.errors import DrivetoneError
from drivetone.printable_text import printable

log = logging.getLogger(__name__)

# Those of the formats in docs/recordings.md. Of several copies the first is used, so the lossless ones lead.
_AUDIO_SUFFIXES = (
    ".flac", ".wav", ".rf64", ".w64", ".wv", ".aiff", ".aif", ".aifc", ".caf", ".au", ".sph", ".sf", ".voc",
    ".ogg", ".opus", ".m4a", ".mp3", ".oga", ".aac", ".ac3", ".amr", ".wma",
    ".mp4", ".m4v", ".3gp", ".mov", ".mka", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg",
)  # fmt: skip
_USUAL_SUFFIXES = (".flac", ".wav", ".ogg", ".opus", ".m4a", ".mp3")  # any other, such as a video, is no drive alone
_CONFIG_SUFFIXES = (".yaml", ".yml")
_TRACK_SUFFIXES = (".txt", ".tsv", ".csv")


class _DriveSettings(Config):
    driver: str | None = Field(None, min_length=1, coerce_numbers_to_str=True)


class UncorrectedError(DrivetoneError):
    """Nobody has labelled the drive yet. Unlike other faults, that is usual in a folder of drives."""


@dataclass(frozen=True)
class Drive:
    name: str  # its path within the folder, without the suffix
    audio: Path
    config: Config
    labels: list[Label]  # as corrected
    driver: str | None


@dataclass(frozen=True)
class DriveFiles:
    """A recording and the files that share its name."""

    name: str
    audio: Path
    configs: list[Path]
    tracks: list[Path]

    def config(self, settings: Config | None = None) -> Config:
        """The drive's own configuration; or `settings`, with the drive's microphones and playback if it has them."""
        own = self._own_settings
        if own is None:
            if settings is None:
                raise DrivetoneError(f"{self.audio} has no {self.audio.stem}.yaml with its geometry; add one")
            return settings
        if settings:
            return settings.model_copy(update={"microphones": own.microphones, "playback": own.playback})
        return own

    def read(self, settings: Config | None = None, emotions: Collection[str] | None = None) -> Drive:
        """Raises UncorrectedError for a draft. With `emotions`, a track with any other emotion is an error."""
        labels = self._corrected_labels(emotions)
        subfolder, in_subfolder, _ = self.name.partition("/")
        named = self._own_settings.driver if self._own_settings else None
        driver = named or (subfolder if in_subfolder else None)
        return Drive(self.name, self.audio, self.config(settings), labels, driver and _folded(driver))

    @cached_property
    def _own_settings(self) -> _DriveSettings | None:
        return read_config(self.configs[0], _DriveSettings) if self.configs else None

    def _corrected_labels(self, emotions: Collection[str] | None) -> list[Label]:
        corrected, fault = {}, f"{self.audio} has no label track; draft one with `drivetone replay --labels`"
        for path in self.tracks:
            try:
                corrected[path] = read_track(path, emotions)
            except DraftError as error:  # a spreadsheet saves its copy beside the draft
                fault = str(error)
        if not corrected:
            raise UncorrectedError(fault)
        first, *rest = corrected.values()
        if any(labels != first for labels in rest):
            raise DrivetoneError(f"{' and '.join(map(str, corrected))} differ; keep one")
        return first


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _visible_files(folder: Path) -> Iterator[Path]:
    """Through links too, and each folder once. `rglob` passes over links and closed folders in silence."""

    def warn(error: OSError) -> None:
        log.warning("left out: cannot read %s: %s", printable(str(error.filename)), error.strerror)

    seen = {folder.resolve()}
    for parent, subfolders, names in os.walk(folder, onerror=warn, followlinks=True):
        listed, subfolders[:] = sorted(Path(parent, name) for name in subfolders), []
        for path in sorted(listed, key=Path.is_symlink):
            if not path.name.startswith(".") and path.resolve() not in seen:
                seen.add(path.resolve())
                subfolders.append(path.name)
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def find_drives(folder: Path) -> list[DriveFiles]:
    """Every recording in the folder and below it, but for hidden ones."""
    if not folder.is_dir():
        raise DrivetoneError(f"{folder} is not a folder; name the one that holds the drives")
    namesakes = defaultdict(list)
    for path in sorted(_visible_files(folder)):
        namesakes[path.parent, unicodedata.normalize("NFC", path.stem)].append(path)
    found = []
    for paths in namesakes.values():
        audio, configs, tracks = (
            [path for suffix in suffixes for path in paths if path.suffix.lower() == suffix]
            for suffixes in (_AUDIO_SUFFIXES, _CONFIG_SUFFIXES, _TRACK_SUFFIXES)
        )
        if audio and (configs or tracks or audio[0].suffix.lower() in _USUAL_SUFFIXES):
            found.append(DriveFiles(audio[0].relative_to(folder).with_suffix("").as_posix(), audio[0], configs, tracks))
        elif configs and tracks:
            log.warning(
                "left out: %s has no recording of the same name with a usual suffix, such as .flac",
                printable(str(tracks[0])),
            )
    if not found:
        raise DrivetoneError(f"{folder} holds no recordings; make some with `drivetone record`")
    return found


def read_drives(folder: Path, emotions: Collection[str] | None = None) -> Iterator[Drive]:
    """The drives that someone has corrected. Any other fault is raised."""
    for files in find_drives(folder):
        try:
            yield files.read(emotions=emotions)
        except UncorrectedError:
            continue
