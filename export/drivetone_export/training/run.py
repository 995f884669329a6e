"""A training run: its recipe, its audio and its folder of resumable results."""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import bundle_folder, read_manifest
from drivetone.inference.manifest import MANIFEST_NAME
from drivetone.schema import validate
from drivetone_export.corpora.library import Library
from drivetone_export.recipe import Recipe


def _identity(recipe: Recipe, hashes: object) -> dict[str, object]:
    """Thresholds only matter at export, so they may change."""
    return {"recipe": recipe.model_dump(mode="json", exclude={"thresholds"}), "clips": hashes}


def _recorded(record: Path) -> tuple[Recipe, object]:
    try:
        saved = json.loads(record.read_bytes())
        return validate(Recipe, saved["recipe"], record), saved["clips"]
    except (LookupError, TypeError, ValueError) as error:  # a bundle has a run.json too
        raise DrivetoneError(f"{record} is not the record of a training run; choose a new --run") from error


class Run:
    def __init__(self, recipe: Recipe, data: Path, folder: Path) -> None:
        self.recipe, self.data, self.folder = recipe, data, folder
        self.library = cache(lambda split: Library(recipe, data, split))

    @classmethod
    def open(cls, recipe: Recipe, data: Path, folder: Path, labelled: Sequence[str] = ("train",)) -> "Run":
        """Start a run, or resume one. Results of another recipe or of other recordings are never mixed in.

        Each `labelled` split must have every label.
        """
        run = cls(recipe, data, folder)
        for split in labelled:
            library = run.library(split)
            if unheard := set(recipe.labels) - set(map(library.label, library.labelled)):
                raise DrivetoneError(
                    f"no {split} recording is labelled '{min(unheard)}'; add some, take it out of labels, "
                    f"or choose the {split} speakers in a 'split' column"
                )
        identity = _identity(recipe, run.input_hashes())
        record = folder / "run.json"
        if not record.exists():
            with completed(record) as path:
                path.write_text(json.dumps(identity, indent=1), encoding="utf-8")
        elif _identity(*_recorded(record)) != identity:
            raise DrivetoneError(f"{folder} was started with another recipe or other recordings; choose a new --run")
        return run

    def initial_bundle(self, initial: Path) -> Path:
        folder = self.data / initial
        if not (folder / MANIFEST_NAME).exists():
            raise DrivetoneError(f"{folder} holds no bundle for the recipe's 'initial'; see docs/training.md")
        return folder

    def input_hashes(self) -> dict[str, str]:
        """SHA-256 of each corpus's train and dev clips and labels, and of each bundle that it starts from."""
        digests: dict[str, Any] = defaultdict(hashlib.sha256)
        for clip in [clip for split in ("train", "dev") for clip in self.library(split).clips]:
            name = self.library(clip.split).keys[clip].rpartition("/")[2]
            facts = name, clip.speaker, clip.split, clip.emotion, clip.kind, sorted(clip.votes.items())
            digests[clip.corpus].update(repr(facts).encode() + clip.path.read_bytes())
        hashes = {corpus: digest.hexdigest() for corpus, digest in digests.items()}
        initials = [value.initial for _, value in self.recipe if getattr(value, "initial", None)]
        bundles = {str(initial): self.initial_bundle(initial) for initial in initials}
        if self.recipe.start_from:
            bundles["start_from"] = bundle_folder(self.recipe.start_from)
        for name, folder in bundles.items():
            hashes[name] = hashlib.sha256(repr(sorted(read_manifest(folder).sha256.items())).encode()).hexdigest()
        return hashes

    def rng(self, *purpose: object) -> np.random.Generator:
        """One stream of numbers per purpose, so that a resumed run draws what an unbroken one would."""
        return np.random.default_rng([self.recipe.seed, zlib.crc32(repr(purpose).encode())])


@contextmanager
def completed(path: Path) -> Iterator[Path]:
    """Yield a path to write, and rename it to `path` afterwards: a result that exists is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"partial-{path.name}")
    yield partial
    partial.replace(path)
