"""From a trained encoder to the quantised network that ships, with its head fitted on the quantised features."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from drivetone.dsp import Array
from drivetone.inference.manifest import Role
from drivetone.inference.onnx import OnnxNetwork
from drivetone_export.models.emotion.examples import Lessons, lessons_of
from drivetone_export.models.emotion.head import Head, fit_head, probes
from drivetone_export.models.emotion.hearing import Heard, rendering
from drivetone_export.models.emotion.imitation import imitate
from drivetone_export.models.emotion.kept_calibration import KEPT_PENALTY, NEW_LABEL_PENALTY, kept_manifest
from drivetone_export.models.emotion.shipped import shipped_head
from drivetone_export.models.emotion.shrinking import shrunk
from drivetone_export.models.emotion.stream import StreamNetwork
from drivetone_export.models.emotion.students import first_bundle, trained_lite, trained_stream, trained_verdict
from drivetone_export.models.emotion.thinning import thinned
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import Dense
from drivetone_export.packaging.onnx_export import export_classifier, quantise_convolutions, quantise_matrices
from drivetone_export.recipe import Shape
from drivetone_export.training.parallel import in_parallel
from drivetone_export.training.run import Run, completed

_RANGE_EXAMPLES, _THINNING_EXAMPLES = 200, 400
_PROBED_STRIDE = 4  # gradients cost several times as much as features
_UTTERANCES_PER_JOB = 500
_TRAINERS: dict[str, Callable[[Run], Any]] = {
    "stream": trained_stream,
    "verdict": trained_verdict,
    "lite": trained_lite,
}


def _outputs(path: Path, utterances: Sequence[Array]) -> Array:
    network = OnnxNetwork(path)
    return np.concatenate([network(frames[None].astype(np.float32))[0] for frames in utterances])


def network_outputs(path: Path, utterances: Sequence[Array]) -> Array:
    firsts = range(0, len(utterances), _UTTERANCES_PER_JOB)
    jobs = [partial(_outputs, path, utterances[first : first + _UTTERANCES_PER_JOB]) for first in firsts]
    return np.concatenate(in_parallel(jobs, path.stem))


def _quantise(network: nn.Module, role: Role, examples: list[Array], result: Path) -> None:
    full = result.with_stem(f"{result.stem}-float")
    export_classifier(network, examples[0], full)
    with completed(result) as path:
        if role == "stream":
            quantise_convolutions(full, path, examples)
        else:
            quantise_matrices(full, path)


def _prior_head(run: Run, role: Role, feature_count: int) -> Head | None:
    """In fine-tuning, the head that came with the encoder, unless that has since lost layers."""
    bundle = first_bundle(run, getattr(run.recipe, role))
    head = shipped_head(bundle, role, run.recipe.labels) if bundle and run.recipe.start_from else None
    return head if head and len(head.weights) == feature_count else None


def _fitted_head(run: Run, name: str, role: Role, encoder: Path, blocks: int) -> Head:
    recipe, features, lessons = run.recipe, [], []
    for number in range(min(recipe.renderings, recipe.head.renderings)):
        heard, result = rendering(run, "train", number, [role]), run.folder / f"{name}-features-{number:02}.npy"
        if not result.exists():
            outputs = network_outputs(encoder, [item.frames[role] for item in heard])
            with completed(result) as path:
                np.save(path, outputs)
        features.append(np.load(result))
        lessons.append(lessons_of(heard, run.library("train"), soft=True))
    prior = _prior_head(run, role, features[0].shape[1])
    fit = partial(fit_head, np.concatenate(features), Lessons.joined(lessons), prior=prior, blocks=blocks)
    if not (start := kept_manifest(recipe)):
        return fit(getattr(recipe.head, f"{role}_penalty"))
    head = fit(KEPT_PENALTY)
    if new := [column for column, label in enumerate(recipe.labels) if label not in start.labels]:
        freer = fit(NEW_LABEL_PENALTY)
        head.weights[:, new], head.bias[new] = freer.weights[:, new], freer.bias[new]
    return head


def _thinned_stream(run: Run, network: StreamNetwork, path_width: int, heard: list[Heard]) -> StreamNetwork:
    chosen = run.rng("cheaper", "stream").permutation(len(heard))[:_THINNING_EXAMPLES]
    return thinned(network, path_width, [heard[index].frames["stream"] for index in chosen])


def _shrunk_verdict(run: Run, network: VerdictNetwork, shape: Shape, heard: list[Heard]) -> VerdictNetwork:
    """`network` has no head. A first one, fitted on some sessions, shows what must be kept."""
    rng, whole = run.rng("cheaper", "verdict"), run.folder / "verdict-whole.onnx"
    _quantise(network, "verdict", [heard[0].frames["verdict"]], whole)
    order = {session: rng.random() for session in sorted({item.session for item in heard})}
    heard = sorted(heard, key=lambda item: order[item.session])[: shape.utterances]
    mels, lessons = [item.frames["verdict"] for item in heard], lessons_of(heard, run.library("train"), soft=True)
    features, probed = network_outputs(whole, mels), mels[::_PROBED_STRIDE]
    head = fit_head(features, lessons, run.recipe.head.verdict_penalty, blocks=network.statistic_count)
    return shrunk(network, shape, probed, probes(head, features, len(probed), rng))


def exported_network(run: Run, role: Role, lite: bool = False) -> Path:
    """The quantised network in the run's folder, beside its float form, trained first if need be."""
    name = "lite" if lite and (run.recipe.lite or run.recipe.imitation) else role
    result, encoder = run.folder / f"{name}.onnx", run.folder / f"{name}-encoder.onnx"
    if kept_manifest(run.recipe) and not (mark := result.with_suffix(".kept")).exists():
        result.unlink(missing_ok=True)  # an older release may have fitted its head for a new calibration
        mark.touch()
    if not result.exists():
        network = _TRAINERS[name](run).cpu().fold_norms()
        heard = rendering(run, "train", 0, [role])
        examples = [item.frames[role] for item in heard[:_RANGE_EXAMPLES]]
        if role == "stream" and run.recipe.path_width:
            network = _thinned_stream(run, network, run.recipe.path_width, heard)
        network.head = nn.Identity()
        if role == "verdict" and run.recipe.shrunk:
            network = _shrunk_verdict(run, network, run.recipe.shrunk, heard)
        if run.recipe.imitation and name != "lite":  # with no verdict beside it, an imitator takes laughs for anger
            imitate(run, role, network, run.recipe.imitation)
        if not encoder.exists():
            _quantise(network, role, examples, encoder)
        weights, bias = map(torch.from_numpy, _fitted_head(run, name, role, encoder, network.statistic_count))
        network.head = Dense(*weights.shape) if role == "verdict" else nn.Linear(*weights.shape)
        network.head.load_state_dict({"weight": weights if role == "verdict" else weights.T, "bias": bias})
        _quantise(network, role, examples, result)
    return result
