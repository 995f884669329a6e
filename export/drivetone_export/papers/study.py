"""What every paper's experiment is given: the corpora, seeded numbers, and a folder for its results."""

import csv
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.papers.model import NOT_ARRAYS, Arrays, load_arrays, save_arrays

_PARTS_VERSION = 5  # raise it when an experiment changes, so that it does not resume from another's results


@dataclass(frozen=True)
class Study:
    data: Path  # with speech/CORPUS/manifest.csv and noise/manifest.csv
    out: Path
    quick: bool = False  # every stage on a few clips: it shows that the code runs, and its figures mean nothing
    full: bool = False  # a paper's own sizes, where the default is thinned

    def clips(self, corpus: str, split: str | None = None) -> list[Clip]:
        what = f"{split} speech" if split else "speech"
        return self._listed(f"speech/{corpus}", what, lambda clip: split in (None, clip.split))

    def training_sounds(self) -> list[Clip]:
        return self._listed("noise", "train sounds", lambda clip: clip.split == "train" and clip.kind != "music")

    def noises(self, kind: str) -> list[Array]:
        return [read_audio(clip.path) for clip in self._listed("noise", f"{kind} noise", lambda c: c.kind == kind)]

    def _listed(self, folder: str, what: str, is_wanted: Callable[[Clip], bool]) -> list[Clip]:
        """Some of a manifest's clips. Kept parts go by position, so they would be wrong for any others."""
        manifest = self.data / folder / "manifest.csv"
        clips = [*filter(is_wanted, read_manifest(manifest))]
        if not clips:
            raise DrivetoneError(f"{manifest} lists no {what}; add some, as docs/data.md describes")
        checksum = zlib.crc32(
            repr([(clip.path.name, clip.speaker, clip.split, clip.emotion) for clip in clips]).encode()
        )
        if self.kept(f"{manifest.parent.name} {what}", lambda: {"crc": np.array(checksum)})["crc"] != checksum:
            raise DrivetoneError(f"{self.out} was started with other {what} than {manifest} lists; choose a new --out")
        return clips

    def rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(repr(purpose).encode()))

    def kept(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Compute once, so that an interrupted experiment resumes."""
        path = self.folder_for_parts / f"{name}.npz"
        with suppress(FileNotFoundError, *NOT_ARRAYS):  # a power cut may damage the latest
            return load_arrays(path)
        save_arrays(path, compute())
        return load_arrays(path)

    @property
    def folder_for_parts(self) -> Path:
        return self.out / f"parts-{_PARTS_VERSION}{'-quick' if self.quick else ''}"

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Write NAME.csv, and print it as Markdown. Floats get one decimal."""
        cells = [[f"{cell:.1f}" if isinstance(cell, float | np.floating) else str(cell) for cell in r] for r in rows]
        self.out.mkdir(parents=True, exist_ok=True)
        with (self.out / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *cells])
        lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
        print(f"## {name}", "", *lines, "", sep="\n", flush=True)

    def plot(self, name: str, figure: Figure) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=110)
