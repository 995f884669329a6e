"""Fine-tuning keeps the starting bundle's calibration wherever it can. Otherwise dev must be fit to set one.

One set on a few actors takes their manner for everyone's, and gives most everyday talk an emotion. One set on eight
still misses much of the anger in other voices.
"""

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import bundle_folder, read_manifest
from drivetone.inference.manifest import Calibration, Manifest, Variation
from drivetone_export.corpora.clip import speaker_of
from drivetone_export.recipe import HeadFit, Recipe
from drivetone_export.training.run import Run

# Of a head. Known labels move little enough for the calibration to hold, and a new one enough to be named.
KEPT_PENALTY, NEW_LABEL_PENALTY = 320, 40
_LEAST_DEV_SPEAKERS = 8
_LEAST_DEV_TALK_CLIPS = 50  # fewer cannot show that only 2% are given an emotion
_LEAST_LABELS = 4
_ALERT_LABELS = ("angry", "happy")  # joy that has no label of its own raises alerts for anger


def _obstacle(recipe: Recipe) -> str | None:
    """What the recipe changes that the starting bundle's calibration rests on."""
    if not recipe.start_from:
        return "there is no 'start_from'"
    start = read_manifest(bundle_folder(recipe.start_from))
    if start.format_version == 1:
        return "it starts from a version 1 bundle"
    if recipe.path_width or any(own and (own.epochs or own.initial) for own in (recipe.stream, recipe.verdict)):
        return "an encoder is changed"
    if recipe.head != HeadFit(renderings=recipe.head.renderings):
        return "a head's penalty is changed"
    if recipe.calm_label != start.calm_label:
        return f"calm_label is not '{start.calm_label}'"
    if lost := [label for label in _ALERT_LABELS if label in start.labels and label not in recipe.labels]:
        return f"the labels lack '{lost[0]}'"
    if len(recipe.labels) < (least := min(_LEAST_LABELS, len(start.labels))):
        return f"there are under {least} labels"
    return None


def kept_manifest(recipe: Recipe) -> Manifest | None:
    """The starting bundle's, if its calibration is kept."""
    return read_manifest(bundle_folder(recipe.start_from)) if recipe.start_from and not _obstacle(recipe) else None


def refuse_small_dev(run: Run) -> None:
    if obstacle := _obstacle(run.recipe):
        speech = run.library("dev").speech
        speakers, talk = len({speaker_of(clip) for clip in speech if clip.emotion}), sum(not c.emotion for c in speech)
        if speakers < _LEAST_DEV_SPEAKERS or talk < _LEAST_DEV_TALK_CLIPS:
            raise DrivetoneError(
                f"{obstacle}, so dev must set a new calibration. That needs {_LEAST_DEV_SPEAKERS} speakers with "
                f"emotions (dev has {speakers}) and {_LEAST_DEV_TALK_CLIPS} clips of everyday talk, with an empty "
                f"emotion (dev has {talk}); add those, or change the recipe"
            )


def _selection(start: Manifest, labels: tuple[str, ...]) -> Array:
    """(labels, the start's labels). A new label's row is zero."""
    return np.array([[label == known for known in start.labels] for label in labels], float)


def kept_scales(start: Manifest, labels: tuple[str, ...], fitted: Calibration) -> tuple[Calibration, Calibration]:
    """The final and the provisional calibration of `start`, for `labels` and the networks that `fitted` weighs."""
    selection = _selection(start, labels)
    # With fewer emotions to share the probability, each reaches a given confidence more easily.
    odds = max(1, (len(start.labels) - 1) / (len(labels) - 1))

    def of_labels(own: Calibration, shift: float = 0) -> Calibration:
        least = own.emotion_confidence
        return Calibration(
            weights=own.weights,
            usual=(selection @ own.usual).tolist(),
            calm_logits=(selection @ own.calm_logits + shift).round(6).tolist(),
            calm_confidence=own.calm_confidence,
            emotion_confidence=round(odds * least / (odds * least + 1 - least), 4),
        )

    final = start.final
    if final.weights.keys() != fitted.weights.keys():  # the stream network now stands alone
        final = final.model_copy(update=start.provisional.model_dump(include={"weights", "usual"}))
    # A common shift changes no score, and gives the bundle its own key for saved baselines.
    return of_labels(final, float(np.mean(fitted.calm_logits))), of_labels(start.provisional)


def kept_variation(start: Manifest, labels: tuple[str, ...], fitted: Variation) -> Variation:
    """That of `start`, with what dev shows of any new label."""
    selection, centring = _selection(start, labels), np.eye(len(labels)) - 1 / len(labels)
    is_new, kept = selection.sum(axis=1) == 0, start.variation

    def covariance(name: str) -> list[list[float]]:
        matrix = selection @ getattr(kept, name) @ selection.T + np.diag(is_new * np.diag(getattr(fitted, name)))
        return (centring @ matrix @ centring).round(5).tolist()

    shifts = np.where(is_new[:, None] | is_new, fitted.shifts, selection @ kept.shifts @ selection.T)
    return Variation(
        shifts=(shifts @ centring).round(5).tolist(),
        within=covariance("within"),
        between=covariance("between"),
        same_voice=min(kept.same_voice, fitted.same_voice),  # too high a one takes the driver for a new one
        same_voice_after_pause=min(kept.same_voice_after_pause, fitted.same_voice_after_pause),
        caution=max(kept.caution, fitted.caution),
    )
