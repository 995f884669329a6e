"""Fine-tuning with a small dev split keeps the starting bundle's calibration.

One set on a few actors takes their manner for everyone's, and gives most everyday talk an emotion.
"""

import numpy as np

from drivetone.inference.bundle import bundle_folder, read_manifest
from drivetone.inference.manifest import Calibration, Manifest, Variation
from drivetone_export.recipe import HeadFit
from drivetone_export.training.run import Run

LEAST_DEV_SPEAKERS = 8
KEPT_PENALTY = 320  # of a head, so that it moves little enough for that calibration to hold


def is_dev_small(run: Run) -> bool:
    speech = run.library("dev").speech
    speakers = {(clip.corpus, clip.speaker) for clip in speech if clip.emotion}
    return len(speakers) < LEAST_DEV_SPEAKERS or all(clip.emotion for clip in speech)


def kept_manifest(run: Run) -> Manifest | None:
    """The starting bundle's, if dev is small and the recipe changes nothing that its calibration rests on."""
    recipe = run.recipe
    if not (recipe.start_from and is_dev_small(run)):
        return None
    start = read_manifest(bundle_folder(recipe.start_from))
    has_labels = set(recipe.labels) <= set(start.labels) and recipe.calm_label == start.calm_label
    has_heads = start.format_version > 1 and recipe.head == HeadFit(renderings=recipe.head.renderings)
    moves_encoders = recipe.path_width or any(
        schedule and (schedule.epochs or schedule.initial) for schedule in (recipe.stream, recipe.verdict)
    )
    return start if has_labels and has_heads and not moves_encoders else None


def with_kept_calibration(fitted: Manifest, start: Manifest) -> Manifest:
    """`fitted` with the calibration of `start`, for its own labels and networks."""
    kept = [start.labels.index(label) for label in fitted.labels]
    centring = np.eye(len(kept)) - 1 / len(kept)

    def of_kept(own: Calibration) -> Calibration:
        rows = {name: tuple(getattr(own, name)[index] for index in kept) for name in ("usual", "calm_logits")}
        return own.model_copy(update=rows)

    final, variation = start.final, start.variation.model_dump()
    if final.weights.keys() != fitted.final.weights.keys():  # the stream network now stands alone
        final = final.model_copy(update=start.provisional.model_dump(include={"weights", "usual"}))
    # A common shift changes no score, and gives the bundle its own key for saved baselines.
    shifted = np.add(final.calm_logits, np.mean(fitted.final.calm_logits))
    final = final.model_copy(update={"calm_logits": tuple(shifted.round(6).tolist())})
    for name in ("shifts", "within", "between"):
        matrix = np.array(variation[name])[np.ix_(kept, kept)] @ centring
        variation[name] = (matrix if name == "shifts" else centring @ matrix).round(5).tolist()
    for name in ("same_voice", "same_voice_after_pause"):  # too high a one takes the driver for a new one
        variation[name] = min(variation[name], getattr(fitted.variation, name))
    variation["caution"] = max(variation["caution"], fitted.variation.caution)
    parts = {"final": of_kept(final), "provisional": of_kept(start.provisional), "variation": Variation(**variation)}
    return fitted.model_copy(update=parts)
