"""bundle.json: what a bundle's networks expect, and how their outputs are read."""

from typing import Literal

from pydantic import Field, PositiveFloat, model_validator

from drivetone.features.pncc import PnccSettings
from drivetone.schema import Settings

FORMAT_VERSION = 1
MANIFEST_NAME = "bundle.json"
GOLDEN_NAME = "golden.npz"

Role = Literal["stream", "verdict"]


class EndpointSettings(Settings):
    start_probability: float = Field(0.6, gt=0, lt=1)
    hold_probability: float = Field(0.35, gt=0, lt=1)
    sure_probability: float = Field(0.8, gt=0, lt=1)
    sure_s: float = Field(0.16, gt=0, le=1)  # an utterance needs this long at sure_probability
    hangover_s: float = Field(0.22, gt=0, le=1)


class FrontEndSettings(Settings):
    mask_floor: float = Field(0.04, gt=0, le=1)  # the share of power that is always kept
    pncc: PnccSettings = PnccSettings()
    endpoints: EndpointSettings = EndpointSettings()


class Calibration(Settings):
    """Scores are the softmax of the weighted sum of the networks' logits, plus the offsets."""

    weights: dict[Role, PositiveFloat] = Field(min_length=1)
    offsets: tuple[float, ...]
    calm_confidence: float = Field(ge=0, le=1)  # below these, the label is `uncertain`
    emotion_confidence: float = Field(ge=0, le=1)


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    name: str
    labels: tuple[str, ...] = Field(min_length=2)
    calm_label: str
    front_end: FrontEndSettings
    provisional: Calibration
    final: Calibration
    calm_logits: tuple[float, ...]  # the mean final logits of calm voices, which a driver's are compared with
    sha256: dict[str, str]  # of every other file

    @model_validator(mode="after")
    def _is_consistent(self) -> "Manifest":
        sizes = {len(self.labels), len(self.calm_logits), len(self.provisional.offsets), len(self.final.offsets)}
        if len(sizes) > 1 or self.calm_label not in self.labels:
            raise ValueError("its labels and its calibration disagree; export the bundle again")
        return self
