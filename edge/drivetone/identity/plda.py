"""Probabilistic linear discriminant analysis (Ioffe 2006): how much likelier one speaker is than two.

Voices differ most along a few axes, which also carry the language and the microphone. A cosine takes agreement there
for a likeness. This counts a difference there against it, and agreement for little.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from drivetone.dsp import Array
from drivetone.identity.card import PLDA_NAME, VOICE_FOLDER, read_card
from drivetone.inference.network_folder import NetworkFolder


@dataclass(frozen=True, eq=False)
class Plda:
    axes: Array  # (voice, axis): along each, one speaker's utterances have unit variance...
    between: Array  # (axis,): ...and different speakers have this
    scale: float = 1  # with the offset, from the log-likelihood ratio to about a cosine's range
    offset: float = 0

    def __call__(self, voices: Array, voice: Array) -> Array:
        """Unit vectors (..., size) against one, (size,). The ratio's constant term is left out."""
        many, one = voices @ self.axes, voice @ self.axes
        together, apart = self._weights
        return self.scale * (many @ (together * one) - (many * many + one * one) @ apart) + self.offset

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        together = self.between / (2 * self.between + 1)
        return together, together * self.between / (2 * self.between + 2)


def read_plda(folder: Path | None = None) -> Plda | None:
    """Of the model in `folder`, or else of the shipped one. None for a model that is scored by cosines."""
    card = read_card(folder)
    if not card.plda_sha256:
        return None
    with np.load(NetworkFolder(folder or VOICE_FOLDER, card.checksums).checked_file(PLDA_NAME)) as saved:
        return Plda(saved["axes"].astype(np.float32), saved["between"], float(saved["scale"]), float(saved["offset"]))
