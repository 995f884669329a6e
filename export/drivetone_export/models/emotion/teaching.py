"""What a large encoder makes of each utterance, in a few hundred numbers for the small ones to imitate."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from drivetone.dsp import Array
from drivetone.inference.manifest import VOICE_SIZE
from drivetone_export.models.emotion.examples import Examples, Lessons, lessons_of
from drivetone_export.models.emotion.head import Head, calm_references, fit_head
from drivetone_export.models.emotion.hearing import rendering
from drivetone_export.models.emotion.relative import pooled
from drivetone_export.models.emotion.students import trained_teacher
from drivetone_export.recipe import Imitation
from drivetone_export.training.loop import DEVICE
from drivetone_export.training.run import Run, completed

# Shares of the loss, against 1 for the labels. The axes keep a student from learning only the corpora's own clues.
_MANNER_SHARE, _VOICE_SHARE, _AXES_SHARE = 0.1, 0.3, 3


def summary(features: Array, lessons: Lessons, settings: Imitation, blocks: int) -> Head:
    """A head's outputs, then the axes along which emotional speech differs most from the same voice's calm speech.

    Each is scaled so that squared errors can simply be added.
    """
    spread, labels = features.std(axis=0) + 1e-3, lessons.targets.shape[1]
    departures = (features - calm_references(lessons) @ features)[lessons.is_rated] / spread
    axes = randomized_svd(departures - departures.mean(axis=0), settings.axes, random_state=0)[2]
    weights = np.c_[fit_head(features, lessons, settings.penalty, blocks=blocks).weights, (axes / spread).T]
    outputs, counts = features @ weights, [labels, 2, VOICE_SIZE, len(axes)]
    variances = outputs.var(axis=0) + 1e-9
    variances[:labels] = variances[:labels].mean()
    scale = np.sqrt(np.repeat(np.divide([1, _MANNER_SHARE, _VOICE_SHARE, _AXES_SHARE], counts), counts) / variances)
    return Head((weights * scale).astype(np.float32), (-outputs.mean(axis=0) * scale).astype(np.float32))


def teaching(run: Run, settings: Imitation) -> Callable[[str, int], Tensor]:
    """Gives the targets for a split's numbered rendering. The teacher is loaded only if some are not yet saved."""
    teacher = cache(lambda: trained_teacher(run, settings.published_share))

    def features(split: str, number: int) -> tuple[Array, Lessons]:
        heard, library = rendering(run, split, number, ["verdict"]), run.library(split)
        found = pooled(teacher(), Examples(heard, "verdict", library, soft=True))
        return found.cpu().numpy(), lessons_of(heard, library, soft=True)

    @cache
    def head() -> Head:
        count = min(run.recipe.renderings, run.recipe.head.renderings)
        rows, lessons = zip(*(features("train", number) for number in range(count)), strict=True)
        return summary(np.concatenate(rows), Lessons.joined(lessons), settings, teacher().statistic_count)

    def targets(split: str, number: int) -> Tensor:
        result = run.folder / f"taught-{split}-{number:02}.npy"
        if not result.exists():
            with completed(result) as path:
                np.save(path, features(split, number)[0] @ head().weights + head().bias)
        return torch.from_numpy(np.load(result)).to(DEVICE)

    return targets
