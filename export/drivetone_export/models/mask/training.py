"""Training the mask network on the daemon's own cues."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from drivetone.dsp import BAND_COUNT, HOP_SAMPLES, HOPS_PER_STEP, Array
from drivetone.dsp.gammatone import BandCovariance
from drivetone.features.binaural import CUE_COUNT
from drivetone.features.talker import VOTE_ROWS
from drivetone.separation.mask import DRIVER_SPEAKS, OTHER_SPEAKS, OUTPUT_COUNT, PASSENGER_SPEAKS, STATE_SIZE, Analyser
from drivetone.separation.tracking import AIM_EVERY_HOPS, Tracker
from drivetone_export.models.mask.network import MaskNetwork
from drivetone_export.models.mask.shipped import shipped_mask
from drivetone_export.recipe import MaskSchedule
from drivetone_export.scenes.cabin import Cabin
from drivetone_export.scenes.drives import mixed_drive, pick
from drivetone_export.scenes.scene import Recording
from drivetone_export.scenes.voices import active_frames
from drivetone_export.training.cabins import cabins
from drivetone_export.training.loop import DEVICE, fit, mixed_precision
from drivetone_export.training.parallel import in_parallel
from drivetone_export.training.run import Run, completed

_SHARD_SCENES = 50
_BRIDGED_HOPS = 17  # a pause this short is part of the speech
_EXAMPLE_HOPS = 1024  # a scene is cut into pieces: the tracker, not the network, remembers across them
_COLUMNS = {"driver": [DRIVER_SPEAKS], "passenger": [PASSENGER_SPEAKS, OTHER_SPEAKS]}
_TRACKED_SHARES = {"driver": 0.9, "behind": 0.04, "doors": 0.02}
# A driver who leans inwards can sound like the seat behind, which talks more in these scenes than in cars.
_REAR_WEIGHT = 0.35
_EITHER = -1  # a target that costs nothing either way


def _band_powers(audio: Array) -> Array:
    return BandCovariance().process(audio)[:, :2].sum(axis=1)


def _targets(recording: Recording) -> Array:
    wanted, rest = _band_powers(recording.wanted), _band_powers(recording.audio - recording.wanted)
    targets = np.zeros((len(wanted), OUTPUT_COUNT), np.float32)
    targets[:, :BAND_COUNT] = wanted / (wanted + rest + 1e-15)
    for turn in recording.turns:
        place = "driver" if recording.driver_delay_us is None else turn.place
        active = np.pad(np.repeat(active_frames(turn.voice), 2), _BRIDGED_HOPS)
        active = ndimage.binary_closing(active, np.ones(_BRIDGED_HOPS))[_BRIDGED_HOPS:-_BRIDGED_HOPS]
        for column in _COLUMNS.get(place, [OTHER_SPEAKS]):
            span = targets[round(turn.start / HOP_SAMPLES) :, column][: len(active)]
            span[active[: len(span)]] = 1 if turn.is_speech else _EITHER
    return targets


def _loss_weights(recording: Recording, targets: Array) -> Array:
    is_rear = np.zeros(len(targets), bool)
    for turn in recording.turns:
        is_rear[turn.start // HOP_SAMPLES : turn.end // HOP_SAMPLES] |= turn.place in ("rear", "behind")
    return np.where(is_rear & ~targets[:, [DRIVER_SPEAKS, PASSENGER_SPEAKS]].any(axis=1), _REAR_WEIGHT, 1)


def tracked_analysis(recording: Recording, share: Array, rng: np.random.Generator) -> Array:
    """The cues, as they are when the tracker is given the driver's turns and their true `share` of each band.

    It misses some, and takes a few from the seat behind or the radio, so that the network learns to recover.
    """
    delay_us, seat_known = recording.driver_delay_us or 0, recording.driver_delay_us is not None
    analyser, tracker = Analyser(delay_us), Tracker(delay_us)
    tracked = [turn for turn in recording.turns if rng.random() < _TRACKED_SHARES.get(turn.place, 0)]
    waiting = sorted(tracked, key=lambda turn: turn.end)
    cues, votes = [], np.zeros((len(share), VOTE_ROWS, BAND_COUNT), np.float32)
    for first in range(0, len(share), AIM_EVERY_HOPS):
        last = first + AIM_EVERY_HOPS
        analysis = analyser.process(recording.audio[first * HOP_SAMPLES : last * HOP_SAMPLES], seat_known)
        cues.append(analysis.cues)
        votes[first:last] = analysis.votes
        while waiting and waiting[0].end // HOP_SAMPLES + _BRIDGED_HOPS < last:
            turn = waiting.pop(0)
            hops = slice(turn.start // HOP_SAMPLES, turn.end // HOP_SAMPLES)
            tracker.learn(votes[hops], share[hops] if turn.place == "driver" else np.full_like(share[hops], 0.8))
        analyser.aim(tracker.seat)
    return np.concatenate(cues)


def mask_example(recording: Recording, rng: np.random.Generator) -> Array:
    """Cues, then targets, then a weight, for each hop."""
    targets = _targets(recording)
    cues = tracked_analysis(recording, targets[:, :BAND_COUNT], rng)
    return np.column_stack([cues, targets, _loss_weights(recording, targets)]).astype(np.float16)


def _simulate(run: Run, split: str, cars: list[Cabin], count: int, result: Path) -> None:
    rng = run.rng(result.stem)
    shard = [mask_example(mixed_drive(pick(rng, cars), run.library(split), rng), rng) for _ in range(count)]
    with completed(result) as path:
        np.save(path, shard)


def mask_examples(run: Run, split: str, count: int) -> list[Tensor]:
    """Cues and targets, simulated once. On the CPU they stay mapped from disk."""
    shards = {
        run.folder / "scenes" / f"{split}-{first:05}.npy": min(_SHARD_SCENES, count - first)
        for first in range(0, count, _SHARD_SCENES)
    }
    if missing := [result for result in shards if not result.exists()]:
        cars = cabins(run, split)
        run.library(split).load()
        in_parallel([partial(_simulate, run, split, cars, shards[path], path) for path in missing], f"{split} scenes")
    shape = -1, _EXAMPLE_HOPS // HOPS_PER_STEP, HOPS_PER_STEP, CUE_COUNT + OUTPUT_COUNT + 1
    return [x for path in shards for x in torch.from_numpy(np.load(path, mmap_mode="c")).to(DEVICE).reshape(shape)]


def _predictions(network: nn.Module, scenes: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Each hop's logits, targets and weight."""
    rows = torch.stack(scenes, dim=1)
    with mixed_precision():
        logits, _ = network(
            rows[..., :CUE_COUNT].flatten(2).float(), torch.zeros(1, len(scenes), STATE_SIZE).to(DEVICE)
        )
    truth = rows[..., CUE_COUNT:].float().reshape(-1, OUTPUT_COUNT + 1)
    return logits.float().reshape(-1, OUTPUT_COUNT), truth[:, :-1], truth[:, -1:]


def _loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    each = nn.functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
    means = (each * (targets != _EITHER) * weights).mean(dim=0)
    return 3 * means[:BAND_COUNT].mean() + 1.5 * means[DRIVER_SPEAKS] + 0.3 * means[PASSENGER_SPEAKS:].sum()


def train_mask(run: Run, schedule: MaskSchedule) -> None:
    train, dev = mask_examples(run, "train", schedule.scenes), mask_examples(run, "dev", schedule.scenes // 30 + 1)

    def batches(epoch: int) -> list[list[Tensor]]:
        order = run.rng("mask", epoch).permutation(len(train))
        return [
            [train[i] for i in order[n : n + schedule.batch_size]] for n in range(0, len(order), schedule.batch_size)
        ]

    def dev_loss(network: nn.Module) -> tuple[float, str]:
        logits, targets, weights = _predictions(network, dev)
        speaks, said = targets[:, DRIVER_SPEAKS], (logits[:, DRIVER_SPEAKS] > 0).float()
        hit, false = said[speaks == 1].mean(), said[speaks == 0].mean()
        return _loss(logits, targets, weights).item(), f"driver's frames found {hit:.1%}, others taken {false:.1%}"

    def loss(network: nn.Module, scenes: list[Tensor]) -> Tensor:
        return _loss(*_predictions(network, scenes))

    torch.manual_seed(run.recipe.seed)
    network = shipped_mask(run.data / schedule.initial) if schedule.initial else MaskNetwork()
    fit(network, schedule, run.folder / "mask.pt", run.recipe.seed, batches, loss, dev_loss)
