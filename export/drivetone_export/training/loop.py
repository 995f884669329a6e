"""The optimisation loop that every network shares."""

import copy
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from drivetone_export.recipe import Schedule
from drivetone_export.training.optimiser import Optimiser
from drivetone_export.training.run import completed

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WARM_UP_SHARE = 0.06
_AVERAGE_EVERY_STEPS = 8

Batch = TypeVar("Batch")
log = logging.getLogger(__name__)


def mixed_precision() -> torch.autocast:
    """bfloat16 where the processor has it: about three times as fast, and slower than float32 elsewhere."""
    native = torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def fit(
    network: nn.Module,
    schedule: Schedule,
    result: Path,
    seed: int,
    batches: Callable[[int], Sequence[Batch]],
    loss: Callable[[nn.Module, Batch], Tensor],
    dev_loss: Callable[[nn.Module], tuple[float, str]],
) -> None:
    """Train on a cosine schedule, and write to `result` the weights that do best on dev.

    After each epoch both the weights and their running average are tried, and a checkpoint is saved beside `result`.
    """
    network.to(DEVICE)
    average = copy.deepcopy(network).eval()
    optimiser = Optimiser(network, schedule)
    checkpoint = result.with_suffix(".checkpoint")
    first_epoch, best_loss, best = 0, math.inf, network.state_dict()
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE)
        first_epoch, best_loss, best = saved["epochs"], saved["best_loss"], saved["best"]
        network.load_state_dict(saved["network"])
        average.load_state_dict(saved["average"])
        optimiser.load_state_dict(saved)

    for epoch in range(first_epoch, schedule.epochs):
        network.train()
        steps, total = batches(epoch), torch.zeros((), device=DEVICE)
        torch.manual_seed(seed * 10_000 + epoch)  # after the batches, as loading a teacher for them seeds torch too
        # The average looks back about a tenth of the schedule.
        blend = min(1.0, 10 * _AVERAGE_EVERY_STEPS / (len(steps) * schedule.epochs))
        for step, batch in enumerate(tqdm(steps, f"{result.stem} {epoch + 1}/{schedule.epochs}", disable=None)):
            progress = (epoch + (step + 0.5) / len(steps)) / schedule.epochs
            factor = min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
            value = loss(network, batch)
            optimiser.step(value, factor)
            total += value.detach()
            if step % _AVERAGE_EVERY_STEPS == 0:
                _move_towards(average, network, blend)
        log.info("%s epoch %d: train loss %.4f", result.stem, epoch + 1, total.item() / len(steps))
        candidates = {"last": network.eval()} | ({"averaged": average} if 2 * epoch >= schedule.epochs else {})
        for name, candidate in candidates.items():
            with torch.no_grad():
                measured, summary = dev_loss(candidate)
            log.info("  %s weights: dev loss %.4f, %s", name, measured, summary)
            if measured < best_loss:
                best_loss, best = measured, copy.deepcopy(candidate.state_dict())
        parts = {"network": network.state_dict(), "average": average.state_dict(), **optimiser.state_dict()}
        with completed(checkpoint) as path:
            torch.save({"epochs": epoch + 1, "best_loss": best_loss, "best": best, **parts}, path)
    with completed(result) as path:
        torch.save({name: value.cpu() for name, value in best.items()}, path)


@torch.no_grad()
def _move_towards(average: nn.Module, network: nn.Module, blend: float) -> None:
    for old, new in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if old.is_floating_point():
            old.lerp_(new, blend)
