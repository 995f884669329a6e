"""A training run: its recipe, its audio and its folder of resumable results."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from drivetone_export.corpora.library import Library
from drivetone_export.recipe import Recipe


class Run:
    def __init__(self, recipe: Recipe, data: Path, folder: Path) -> None:
        self.recipe, self.data, self.folder = recipe, data, folder
        self.library = cache(lambda split: Library(recipe, data, split))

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
