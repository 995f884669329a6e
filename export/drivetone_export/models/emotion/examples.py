"""What the emotion networks are taught about each utterance, and batches of whole sessions to teach it in."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivetone.dsp import Array
from drivetone.inference.manifest import Role
from drivetone_export.corpora.clip import speaker_of
from drivetone_export.corpora.library import Library
from drivetone_export.models.emotion.hearing import Heard
from drivetone_export.training.loop import DEVICE

_ABSENT_OFFSET = -12.0
_ORDINARY_WEIGHT = 0.3
_LONGEST_FRAMES = {"stream": 192, "verdict": 320}  # longer utterances are cropped: they cost much and teach no more
# How often an utterance of the session is in another's reference: all of them may be left out, or some not be calm.
_NO_REFERENCE_SHARE, _CALM_SHARE, _EMOTIONAL_SHARE = 0.12, 0.8, 0.04
_PRIOR_UTTERANCES = 0.7  # what other people's calm speech counts for in a reference


class Batch(NamedTuple):
    rows: Tensor  # of the Examples
    references: Tensor  # (rows, rows): each one's reference, as weights on the others


class Lessons(NamedTuple):
    """One row for each utterance."""

    targets: Array  # the probability of each label; zeros unless it is spoken aloud
    offsets: Array  # added to the logits in training only: what the utterance's corpus gives away
    weights: Array
    manners: Array  # whether it has no words, and whether it is whispered
    is_calm: Array
    is_rated: Array  # it came with a label, and is not merely ordinary speech
    sessions: Array
    speakers: Array

    @classmethod
    def joined(cls, parts: Sequence["Lessons"]) -> "Lessons":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def is_spoken(self) -> Array:
        return self.targets.sum(axis=1) > 0


def lessons_of(heard: Sequence[Heard], library: Library, soft: bool) -> Lessons:
    """With `soft`, listeners' votes soften the label."""
    recipe, present = library.recipe, defaultdict(set)
    for known in library.labelled:
        present[known.corpus].add(library.label(known))
    targets, offsets = np.zeros((2, len(heard), len(recipe.labels)), np.float32)
    weights, manners = np.zeros(len(heard), np.float32), np.zeros((len(heard), 2), np.float32)
    is_calm, is_rated = np.zeros((2, len(heard)), bool)
    for row, item in enumerate(heard):
        clip = item.clip
        if clip is None or library.role(clip) != "speech" or item.manner == "sung":
            manners[row, 0] = 1
        elif item.manner == "whispered":
            manners[row, 1] = 1
        else:
            index = recipe.labels.index(library.label(clip))
            is_calm[row], is_rated[row] = library.label(clip) == recipe.calm_label, bool(clip.emotion)
            targets[row, index], weights[row] = 1, library.corpora[clip.corpus].weight
            # A network gains nothing from recognising a corpus if it is told which labels that corpus has.
            if len(labels := present[clip.corpus]) > 1:
                offsets[row] = [0 if label in labels else _ABSENT_OFFSET for label in recipe.labels]
            if soft and not clip.emotion:
                offsets[row, index] = recipe.targets.ordinary_calm_offset
            votes = np.array([clip.votes.get(label, 0) for label in recipe.labels]) * (offsets[row] >= 0)
            if soft and votes.any():
                targets[row] += recipe.targets.votes_share * (votes / votes.sum() - targets[row])
    speakers = np.array([speaker_of(item.clip) if item.clip else "" for item in heard])
    sessions = np.array([item.session for item in heard])
    return Lessons(targets, offsets, weights, manners, is_calm, is_rated, sessions, speakers)


class Examples:
    """One rendering, on the training device."""

    def __init__(self, heard: Sequence[Heard], role: Role, library: Library, soft: bool) -> None:
        lessons, self._longest = lessons_of(heard, library, soft), _LONGEST_FRAMES[role]
        self.sessions, self._is_calm, self._is_spoken = lessons.sessions, lessons.is_calm, lessons.is_spoken
        weights = np.where(lessons.is_rated, lessons.weights, _ORDINARY_WEIGHT * lessons.weights)
        self.targets, self.offsets, self.weights, self.manners = (
            torch.from_numpy(x).to(DEVICE) for x in (lessons.targets, lessons.offsets, weights, lessons.manners)
        )
        self.taught: Tensor | None = None  # a teacher's outputs for the labels
        self.taught_share = 0.0
        lengths = torch.tensor([len(item.frames[role]) for item in heard])
        self._frames = torch.from_numpy(np.concatenate([item.frames[role] for item in heard])).to(DEVICE)
        self._lengths, self._starts = lengths.to(DEVICE), (lengths.cumsum(0) - lengths).to(DEVICE)

    def batches(self, size: int, rng: np.random.Generator) -> list[Batch]:
        """Whole sessions, about `size` utterances at a time."""
        sessions = np.split(np.arange(len(self.sessions)), np.flatnonzero(np.diff(self.sessions)) + 1)
        count = min(len(sessions), max(1, len(self.sessions) // size))
        groups = np.array_split(rng.permutation(len(sessions)), count)
        return [self._batch(np.concatenate([sessions[n] for n in group]), rng) for group in groups]

    def _batch(self, rows: Array, rng: np.random.Generator) -> Batch:
        chances = np.where(self._is_calm[rows], _CALM_SHARE, _EMOTIONAL_SHARE * self._is_spoken[rows])
        chosen = (self.sessions[rows] == self.sessions[rows, None]) & (rng.random((len(rows),) * 2) < chances)
        chosen[rng.random(len(rows)) < _NO_REFERENCE_SHARE] = False
        np.fill_diagonal(chosen, False)
        weights = (chosen / (chosen.sum(axis=1, keepdims=True) + _PRIOR_UTTERANCES)).astype(np.float32)
        return Batch(torch.from_numpy(rows).to(DEVICE), torch.from_numpy(weights).to(DEVICE))

    def frames(self, rows: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """(rows, time, features), with short utterances repeated, and which frames are not repeats."""
        lengths = self._lengths[rows, None]
        longest = self._longest if DEVICE.type == "cuda" else min(self._longest, int(lengths.max()))
        time, spare = torch.arange(longest, device=DEVICE), (lengths - longest).clamp(min=0)
        skipped = (spare * (torch.rand(spare.shape, device=DEVICE) if training else 0.5)).long()
        return self._frames[self._starts[rows, None] + (skipped + time) % lengths].float(), time < lengths


def hide_patches(frames: Tensor) -> Tensor:
    """SpecAugment: replace a stretch of time and two stretches of features with the utterance's mean."""

    def stretch(size: int, most: float) -> Tensor:
        width, place = torch.rand(2, len(frames), 1, device=frames.device)
        offset = torch.arange(size, device=frames.device) / size - place * (1 - most * width)
        return (offset >= 0) & (offset < most * width)

    _, length, features = frames.shape
    hidden = stretch(length, 0.1).unsqueeze(2) | (stretch(features, 0.1) | stretch(features, 0.1)).unsqueeze(1)
    return torch.where(hidden, frames.mean(dim=1, keepdim=True), frames)
