"""Training the emotion networks' encoders, on what the front end really outputs. With no epochs, they stay as found."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import bundle_folder
from drivetone.inference.manifest import Role
from drivetone_export.models.emotion.examples import Examples
from drivetone_export.models.emotion.hearing import dev_utterances, rendering
from drivetone_export.models.emotion.relative import load_trained, pooled, train_relative
from drivetone_export.models.emotion.shipped import shipped_stream, shipped_verdict
from drivetone_export.models.emotion.stream import StreamNetwork
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import published_weights
from drivetone_export.recipe import EncoderSchedule, Schedule
from drivetone_export.training.loop import DEVICE
from drivetone_export.training.run import Run, completed

_RARE = -4.5  # the first logit of no words, and of a whisper


def first_bundle(run: Run, schedule: Schedule) -> Path | None:
    if schedule.initial:
        return run.initial_bundle(schedule.initial)
    return bundle_folder(run.recipe.start_from) if run.recipe.start_from else None


def _taught(run: Run, teacher: str, number: int) -> Tensor:
    result = run.folder / f"{teacher}-logits-{number:02}.pt"
    if not result.exists():
        network = _trained_encoder(run, teacher)
        examples = Examples(rendering(run, "train", number, ["verdict"]), "verdict", run.library("train"), soft=False)
        features = pooled(network, examples)
        with completed(result) as path, torch.no_grad():
            torch.save(network.head(features)[:, : len(run.recipe.labels)].cpu(), path)
    return torch.load(result, DEVICE)


def _train(run: Run, name: str, role: Role, network: nn.Module, teacher: str | None) -> None:
    schedule, targets = getattr(run.recipe, name), run.recipe.targets

    @lru_cache(run.recipe.renderings if DEVICE.type == "cuda" else 1)
    def examples(number: int) -> Examples:
        own = Examples(rendering(run, "train", number, [role]), role, run.library("train"), soft=True)
        if teacher:
            own.taught = _taught(run, teacher, number)
            own.taught_share = targets.teacher_share if teacher == "teacher" else targets.verdict_share
        return own

    if not schedule.epochs:
        return
    if not (run.folder / f"{name}.pt").exists():
        dev = Examples([item for item in dev_utterances(run, [role]) if item.final], role, run.library("dev"), False)
        train_relative(run, name, network, schedule, lambda epoch: examples(epoch % run.recipe.renderings), dev)
    load_trained(run, name, network)


def _move_towards_published(network: VerdictNetwork, schedule: EncoderSchedule, share: float) -> None:
    """Fine-tuning forgets what carries over to other languages. A blend has more of both (Wortsman et al. 2022)."""
    published = published_weights(schedule.pretrained, schedule.layers)
    state = network.state_dict()
    for name, weight in published.items():
        if name.startswith("norm."):  # Whisper's last, which the network has not
            continue
        if name not in state or state[name].shape != weight.shape:
            raise DrivetoneError(f"{schedule.initial} has not the shape of {schedule.pretrained}; drop published_share")
        state[name].lerp_(weight.to(state[name].device), share)


def first_encoder(run: Run, name: str) -> VerdictNetwork:
    """The teacher or the verdict network, before any training."""
    recipe, output_count = run.recipe, len(run.recipe.labels) + 2
    schedule: EncoderSchedule = getattr(recipe, name)
    torch.manual_seed(recipe.seed)
    if schedule.initial:
        bundle = run.initial_bundle(schedule.initial)
        network = shipped_verdict(bundle, output_count, schedule.layers, schedule.halved_before)
        if schedule.published_share:
            _move_towards_published(network, schedule, schedule.published_share)
    elif recipe.start_from and name == "verdict":
        network = shipped_verdict(bundle_folder(recipe.start_from), output_count)
    else:
        weights = published_weights(schedule.pretrained, schedule.layers)
        width, pooled_layers = len(weights["first.bias"]), getattr(schedule, "pooled_layers", ())
        network = VerdictNetwork(width, schedule.layers, schedule.halved_before, output_count, pooled_layers)
        network.load_state_dict(weights, strict=False)
    if name == "verdict" and recipe.shrunk and any(isinstance(part, nn.Sequential) for part in network.modules()):
        raise DrivetoneError(f"{schedule.initial} is shrunk already; take 'shrunk' out of the recipe")
    return network


def _trained_encoder(run: Run, name: str) -> VerdictNetwork:
    recipe, network = run.recipe, first_encoder(run, name)
    schedule: EncoderSchedule = getattr(recipe, name)
    if schedule.frozen_layers:
        for part in (network.first, network.second, *network.layers[: schedule.frozen_layers]):
            part.requires_grad_(False)
    network.head.bias.data[-2:] = _RARE
    _train(run, name, "verdict", network, "teacher" if recipe.teacher and name == "verdict" else None)
    return network.eval()


def trained_teacher(run: Run, published_share: float) -> VerdictNetwork:
    """Moved that far back to its published weights, and with no standardisation."""
    assert run.recipe.teacher
    network = _trained_encoder(run, "teacher")
    if published_share:
        _move_towards_published(network, run.recipe.teacher, published_share)
    return network.fold_norms()


def trained_verdict(run: Run) -> VerdictNetwork:
    return _trained_encoder(run, "verdict")


def trained_stream(run: Run) -> StreamNetwork:
    recipe, output_count = run.recipe, len(run.recipe.labels) + 2
    torch.manual_seed(recipe.seed)
    if bundle := first_bundle(run, recipe.stream):
        network = shipped_stream(bundle, output_count)
    else:
        network = StreamNetwork(output_count)
        frames = np.concatenate([item.frames["stream"] for item in rendering(run, "train", 0, ["stream"])[:1000]])
        network.centre.copy_(torch.from_numpy(frames.mean(axis=0, dtype=np.float64)))
        network.spread.copy_(torch.from_numpy(frames.std(axis=0, dtype=np.float64)))
    network.head.bias.data[-2:] = _RARE
    _train(run, "stream", "stream", network, "teacher" if recipe.teacher else None)
    if recipe.distilled:
        _train(run, "distilled", "stream", network, "verdict")
    return network.eval()


def trained_lite(run: Run) -> StreamNetwork:
    network = trained_stream(run)
    if run.recipe.lite:
        _train(run, "lite", "stream", network, "verdict")
    return network.eval()
