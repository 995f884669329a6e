"""A recipe: everything that decides what a training run makes, apart from the audio itself."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, model_validator

from drivetone.inference.manifest import FrontEndSettings
from drivetone.schema import Settings, read_yaml, validate

log = logging.getLogger(__name__)

RECIPES = Path(__file__).with_name("recipes")


class Corpus(Settings):
    name: str
    path: Path  # relative to the data folder
    layout: Literal["manifest", "emodb", "crema-d", "ravdess", "banglaser"] = "manifest"
    role: Literal["speech", "wordless", "sounds"] = "speech"
    language: str = ""
    repeats: float = Field(1, ge=0, le=100)  # appearances of each clip per epoch
    weight: float = Field(1, ge=0, le=100)  # of its emotion labels in the loss


class Schedule(Settings):
    epochs: int = Field(ge=0)
    learning_rate: float = Field(1e-4, gt=0)
    head_rate_factor: float = Field(1, gt=0)  # new labels start from nothing, so their layer must learn faster
    batch_size: int = Field(32, ge=1)
    weight_decay: float = Field(0.05, ge=0)
    hide_patches: bool = True  # SpecAugment, for the emotion networks
    muon: bool = False  # the Muon optimiser for convolutions, in place of AdamW
    scaled: bool = False  # the rate is a share of each matrix's own size, and Muon also takes dense layers
    initial: Path | None = None  # a bundle below the data folder, whose network gives the first weights
    dropout: float = Field(0.2, ge=0, lt=1)  # before an emotion network's head


class MaskSchedule(Schedule):
    epochs: int = Field(ge=1)
    scenes: int = Field(ge=1)


class EncoderSchedule(Schedule):
    pretrained: str = "openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb"
    layers: int = Field(6, ge=1)
    published_share: float = Field(0, ge=0, le=1)  # how far `initial` weights are moved back to `pretrained` ones
    frozen_layers: int = Field(0, ge=0)
    halved_before: tuple[int, ...] = (2,)  # the layers before which pairs of frames are averaged

    @model_validator(mode="after")
    def _has_weights_to_move(self) -> "EncoderSchedule":
        if self.published_share and not self.initial:
            raise ValueError("published_share moves the weights of 'initial'; give that, or take it out")
        return self


class TeacherSchedule(EncoderSchedule):
    pooled_layers: tuple[NonNegativeInt, ...] = ()  # the outputs after so many layers; else after each

    @model_validator(mode="after")
    def _has_those_layers(self) -> "TeacherSchedule":
        if self.pooled_layers and (self.initial or max(self.pooled_layers) != self.layers):
            raise ValueError("pooled_layers must go up to 'layers', and cannot go with 'initial'")
        return self


class ImitationSchedule(Schedule):
    epochs: int = Field(ge=1)  # each goes through every rendering
    hide_patches: bool = Field(False, exclude=True)  # never done, but the recipe in some bundles has the key
    muon: bool = True
    scaled: bool = True
    dropout: float = Field(0.1, ge=0, lt=1)


class Imitation(Settings):
    """`default`'s emotion networks, once shrunk, learn to give the teacher's view of every rendered utterance."""

    stream: ImitationSchedule
    verdict: ImitationSchedule
    published_share: float = Field(0, ge=0, le=1)  # how far the trained teacher is moved back to its published weights
    penalty: float = Field(10, gt=0)  # of the teacher's head
    axes: int = Field(384, ge=1)  # of its features, imitated besides that head's outputs


class Shape(Settings):
    """What the verdict network is shrunk to."""

    million_multiply_adds: float = Field(gt=0)  # in its matrices, for each second of speech
    first_width: int = Field(192, ge=2, multiple_of=2)  # the channels kept of the first convolution
    utterances: int = Field(1600, ge=1)  # at most this many are heard; each takes about 1.5 MB of memory


class HeadFit(Settings):
    """Each emotion network's last layer is a ridge regression on standardised features."""

    renderings: int = Field(2, ge=1)  # at most; each takes about 200 MB of memory
    verdict_penalty: float = Field(10, gt=0)
    stream_penalty: float = Field(10, gt=0)


class Targets(Settings):
    """How a clip's training target is blended from its label and from softer opinions."""

    votes_share: float = Field(0.15, ge=0, le=0.5)
    teacher_share: float = Field(0.3, ge=0, le=0.5)
    verdict_share: float = Field(0.6, ge=0, le=1)  # when the stream network is distilled from the verdict network
    ordinary_calm_offset: float = Field(1.0, ge=0)


class Thresholds(Settings):
    """What the confidence thresholds must achieve on dev; within that, they label as much as they can."""

    labels_right: float = Field(0.8, gt=0, le=1)
    lite_caution: float = Field(1, gt=0)  # divides the evidence for an alert where the stream network stands alone
    ordinary_called_calm: float = Field(0.8, ge=0, le=1)
    ordinary_called_emotional: float = Field(0.02, ge=0, le=1)


class Recipe(Settings):
    seed: int = Field(0, ge=0)
    labels: tuple[str, ...] = ("angry", "disgust", "fear", "happy", "neutral", "sad")
    calm_label: str = "neutral"  # also the label of speech that has none
    corpora: tuple[Corpus, ...] = Field(min_length=1)
    start_from: str | None = None  # a bundle whose mask is kept and whose emotion networks are fine-tuned
    cabins: int = Field(200, ge=1)
    renderings: int = Field(4, ge=1)  # simulated epochs; longer schedules go through them again
    dev_renderings: int = Field(2, ge=1)
    front_end: FrontEndSettings = FrontEndSettings()
    head: HeadFit = HeadFit()
    targets: Targets = Targets()
    thresholds: Thresholds = Thresholds()
    mask: MaskSchedule | None = None
    teacher: TeacherSchedule | None = None
    stream: Schedule
    verdict: EncoderSchedule | None = None
    shrunk: Shape | None = None
    path_width: int | None = Field(None, ge=1)  # the channels kept in each of the stream network's four paths
    imitation: Imitation | None = None
    distilled: Schedule | None = None  # more epochs for the stream network, taught by the verdict network
    lite: Schedule | None = None  # yet more of them, for the bundle in which the stream network stands alone

    @model_validator(mode="after")
    def _is_complete(self) -> "Recipe":
        if self.calm_label not in self.labels:
            raise ValueError(f"calm_label '{self.calm_label}' is not among the labels; name one of them")
        if len(set(self.labels)) < max(2, len(self.labels)) or "uncertain" in self.labels:
            raise ValueError("labels must be two or more different names, none of them 'uncertain'")
        if any(label != label.lower() for label in self.labels):
            raise ValueError("labels are matched in lower case; write them so")
        if (self.mask is None) == (self.start_from is None):
            raise ValueError("give either 'mask', to train one, or 'start_from', to keep a bundle's")
        if (self.distilled or self.lite) and not (self.verdict and self.verdict.epochs):
            raise ValueError("'distilled' and 'lite' learn from 'verdict'; give that some epochs, or take them out")
        if self.imitation and (self.start_from or not self.teacher):
            raise ValueError("'imitation' needs a 'teacher', and no 'start_from', whose heads it would spoil")
        if self.shrunk and (self.start_from or not self.verdict):
            raise ValueError("'shrunk' needs a 'verdict', and no 'start_from'")
        if len({corpus.name for corpus in self.corpora}) < len(self.corpora):
            raise ValueError("two corpora have the same name; rename one")
        return self


def _idle_keys(recipe: Recipe) -> Iterator[str]:
    """Those that the recipe changes and its stages never read."""
    unread: list[tuple[str, Settings | None, tuple[str, ...]]] = [
        ("mask.", recipe.mask, ("hide_patches", "dropout")),
        ("distilled.", recipe.distilled, ("initial",)),
        ("lite.", recipe.lite, ("initial",)),
    ]
    if recipe.imitation:
        unread.append(("imitation.stream.", recipe.imitation.stream, ("hide_patches", "initial")))
        unread.append(("imitation.verdict.", recipe.imitation.verdict, ("hide_patches", "initial")))
    if not recipe.verdict:
        unread.append(("", recipe, ("imitation",)))
    elif recipe.start_from and not recipe.verdict.initial:
        unread.append(("verdict.", recipe.verdict, ("pretrained", "layers", "halved_before")))
    for prefix, section, keys in unread:
        if section:
            yield from (
                prefix + key for key in keys if getattr(section, key) != type(section).model_fields[key].default
            )


def load_recipe(name: str) -> Recipe:
    """A recipe file, or one that ships with drivetone."""
    shipped = RECIPES / f"{name}.yaml"
    path = shipped if name.isidentifier() and shipped.exists() else Path(name)
    recipe = validate(Recipe, read_yaml(path), path)
    for key in _idle_keys(recipe):
        log.warning("%s: '%s' has no effect in this recipe; take it out", path, key)
    return recipe
