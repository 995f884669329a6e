"""voice.json: the checksums of a voice model's networks, and the thresholds that go with its embeddings."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import Field

from drivetone.inference.network_folder import SHIPPED
from drivetone.schema import Settings, read_yaml, validate

VOICE_FOLDER = SHIPPED / "voice"
CARD_NAME, NETWORK_NAME, SPEAKER_NAME, PLDA_NAME = "voice.json", "voice.onnx", "speaker.onnx", "plda.npz"


class Foreignness(Settings):
    """Voices from another language or room than the model was fitted on all seem alike, so more is asked of them."""

    axis: tuple[float, ...]  # a voiceprint's product with it, less the allowance, is taken from its every likeness
    allowance: float


class Normalisation(Settings):
    """How much of a likeness is put down to the kind of speech and not to the speaker; see `normalisation`."""

    usual_consistency: float  # the mean cosine between one speaker's utterances
    usual_likeness: float  # between a voiceprint and another person's drive
    consistency_weight: float = Field(ge=0)  # of the drive's consistency above the usual
    others_weight: float = Field(ge=0, le=1)  # of the likeness to the other drivers above the usual, with many enrolled


class Thresholds(Settings):
    """All are likenesses between embeddings, or differences of them."""

    name: tuple[float, ...] = Field(min_length=3)  # with one driver enrolled, after 1, 2, 3... utterances
    per_doubling: float = Field(ge=0)  # added each time the number enrolled doubles
    elsewhere: float = Field(ge=0)  # given to a voiceprint made on other microphones, which lowers every likeness
    close: float = Field(0, ge=0)  # taken when the car's pair heard neither voice, since its cabin lowers them too
    per_db: float = Field(0, ge=0)  # from format 4. Given for each dB of noise over the usual, which lowers them all
    early: float = Field(ge=0)  # added before the third utterance
    hold: float = Field(ge=0)  # how far a name that has been given may fall short, or behind another
    same_voice: float  # an utterance less like the drive so far than this speaks for another person
    change: float = Field(gt=0)  # the total shortfall at which another person has taken the wheel
    foreign: Foreignness | None = None
    normalisation: Normalisation | None = None  # from format 2


class Card(Settings):
    format_version: Literal[1, 2, 3, 4] = 4
    sha256: str
    speaker_sha256: str | None = None  # of a pretrained speaker model that is heard beside the voice network
    plda_sha256: str | None = None  # from format 3. It only scores embeddings, so `model_id` does not hang on it
    other_sha256: dict[str, str] = Field(default_factory=dict)  # of voice.tflite and golden.npz, where they exist
    thresholds: Thresholds

    @property
    def checksums(self) -> dict[str, str]:
        named = {SPEAKER_NAME: self.speaker_sha256, PLDA_NAME: self.plda_sha256, NETWORK_NAME: self.sha256}
        return self.other_sha256 | {name: checksum for name, checksum in named.items() if checksum}

    @property
    def model_id(self) -> str:
        both = self.speaker_sha256 and hashlib.sha256(f"{self.sha256}{self.speaker_sha256}".encode()).hexdigest()
        return (both or self.sha256)[:16]


def read_card(folder: Path | None = None) -> Card:
    """Of the model in `folder`, or else of the shipped one."""
    path = (folder or VOICE_FOLDER) / CARD_NAME
    return validate(Card, read_yaml(path), path)
