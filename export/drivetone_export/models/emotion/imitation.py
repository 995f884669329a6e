"""Training a small encoder to give a large one's view of each utterance.

Labels would teach it three acted corpora. The teacher's view also holds what carries over to other languages.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from drivetone.inference.manifest import Role
from drivetone_export.models.emotion.examples import Examples
from drivetone_export.models.emotion.head import ridge
from drivetone_export.models.emotion.hearing import rendering
from drivetone_export.models.emotion.relative import pooled
from drivetone_export.models.emotion.teaching import teaching
from drivetone_export.recipe import Imitation, Schedule
from drivetone_export.training.loop import DEVICE, fit, mixed_precision
from drivetone_export.training.run import Run

_PENALTY = 0.3
_LEAST_SPREAD = 0.1  # of the mean one, for units that hardly ever fire


class _Student(nn.Module):
    """Its head starts at the best linear fit, so that the first steps do not undo what the encoder knows."""

    def __init__(self, network: Any, examples: Examples, targets: Tensor, dropout: float) -> None:
        super().__init__()
        features = pooled(network, examples)
        self.network, self._dropout = network, dropout
        self._centre, spread = features.mean(dim=0), features.std(dim=0)
        self._spread = spread + _LEAST_SPREAD * spread.mean()
        rows = ((features - self._centre) / self._spread).cpu().numpy()
        weights = ridge(rows, targets.cpu().numpy(), np.full(len(rows), 1 / len(rows)), _PENALTY)
        self.head = nn.Linear(*weights.shape)
        self.head.load_state_dict({"weight": torch.from_numpy(weights.T), "bias": targets.mean(dim=0)})

    def forward(self, frames: Tensor, valid: Tensor) -> Tensor:
        with mixed_precision():
            features = self.network.pooled(frames, valid)
        standard = (features.float() - self._centre) / self._spread
        return self.head(functional.dropout(standard, self._dropout, self.training))


def imitate(run: Run, role: Role, network: nn.Module, settings: Imitation) -> None:
    """Train `network`, which has no head, in place. An epoch goes through every rendering."""
    schedule: Schedule = getattr(settings, role)
    count, targets, result = run.recipe.renderings, teaching(run, settings), run.folder / f"{role}-imitation.pt"

    @lru_cache(count + 1 if DEVICE.type == "cuda" else 1)
    def taught(split: str, number: int) -> tuple[Examples, Tensor]:
        heard = rendering(run, split, number, [role])
        return Examples(heard, role, run.library(split), soft=False), targets(split, number)

    @cache
    def utterance_count(split: str, number: int) -> int:
        return len(targets(split, number))

    def pieces(split: str, number: int, rng: np.random.Generator) -> list[tuple[str, int, Tensor]]:
        rows = torch.from_numpy(rng.permutation(utterance_count(split, number))).to(DEVICE)
        return [(split, number, own) for own in rows.tensor_split(max(1, len(rows) // schedule.batch_size))]

    def batches(epoch: int) -> list[tuple[str, int, Tensor]]:
        rng = run.rng("imitation", role, epoch)
        return [piece for number in rng.permutation(count).tolist() for piece in pieces("train", number, rng)]

    def loss(student: nn.Module, batch: tuple[str, int, Tensor]) -> Tensor:
        (examples, wanted), rows = taught(*batch[:2]), batch[2]
        return (student(*examples.frames(rows, student.training)) - wanted[rows]).square().sum(dim=1).mean()

    def dev_loss(student: nn.Module) -> tuple[float, str]:
        losses = [loss(student, piece).item() for piece in pieces("dev", 0, run.rng("imitation", "dev"))]
        return float(np.mean(losses)), "against the teacher"

    if not result.exists():
        student = _Student(network, *taught("train", 0), schedule.dropout)
        fit(student, schedule, result, run.recipe.seed, batches, loss, dev_loss)
    saved = torch.load(result)
    network.load_state_dict({key: saved[f"network.{key}"] for key in network.state_dict()})
    network.cpu().eval()
