"""One utterance to a vector that says whose voice it is, whatever their mood."""

from pathlib import Path

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.features.fbank import fbank
from drivetone.identity.card import NETWORK_NAME, SPEAKER_NAME, VOICE_FOLDER, read_card
from drivetone.inference.bundle import sha256
from drivetone.inference.onnx import OnnxNetwork
from drivetone.separation.utterance import Utterance


def embedding(voice: Array, seat_known: bool) -> Array:
    """The voice as a unit vector, then 1 if the car's pair of microphones heard it, or else −1."""
    return np.append(voice / np.linalg.norm(voice), np.float32(1 if seat_known else -1))


def _checked_network(path: Path, checksum: str) -> OnnxNetwork:
    if not path.is_file() or sha256(path) != checksum:
        raise DrivetoneError(f"{path} is missing or does not match its checksum; install it again")
    return OnnxNetwork(path)


class Embedder:
    """The model in `folder`, or else the shipped one. Only embeddings of one `model_id` can be compared."""

    def __init__(self, folder: Path | None = None) -> None:
        card, folder = read_card(folder), folder or VOICE_FOLDER
        self.model_id, self.thresholds = card.model_id, card.thresholds
        self._network = _checked_network(folder / NETWORK_NAME, card.sha256)
        self._speaker = _checked_network(folder / SPEAKER_NAME, card.speaker_sha256) if card.speaker_sha256 else None

    def __call__(self, utterance: Utterance) -> Array:
        views = [self._network(utterance.mel()[None])[0][0]]
        if self._speaker:
            views.append(self._speaker(fbank(utterance.beam())[None])[0][0])
        return embedding(np.concatenate(views), utterance.seat_known)
