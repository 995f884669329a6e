"""How a schedule moves the weights."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from drivetone_export.recipe import Schedule

_VECTOR_SIZE = 0.05  # biases may all be zero


def _as_matrix(kernel: Tensor) -> Tensor:
    """A matrix itself, or a view of a channels-last convolution kernel with one row per output channel."""
    return kernel if kernel.ndim == 2 else kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def _size(weight: Tensor) -> float:
    """The two thin factors of a shrunk matrix differ thirtyfold in this, so no one rate suits both."""
    return float(weight.detach().square().mean().sqrt()) if weight.ndim > 1 else _VECTOR_SIZE


class Optimiser:
    """AdamW. With `schedule.muon`, the inner convolutions take Muon's orthogonalised steps instead."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self._network = network
        self._trained = [p for p in network.parameters() if p.requires_grad]
        head = {p for name, p in network.named_parameters() if "head" in name.split(".")}

        def is_inner(weight: Tensor) -> bool:
            return weight.shape[1] > 1 if weight.ndim == 4 else schedule.scaled and weight.ndim == 2

        def peak_rate(weight: Tensor) -> float:
            factor = schedule.head_rate_factor if weight in head else _size(weight) if schedule.scaled else 1
            return schedule.learning_rate * factor

        inner = [p for p in self._trained if schedule.muon and p not in head and is_inner(p)]
        self._matrices = {kernel: _as_matrix(kernel.detach()) for kernel in inner}
        alike = defaultdict(list)
        for weight in self._trained:
            if weight not in self._matrices:
                alike[peak_rate(weight), schedule.weight_decay * (weight.ndim > 1)].append(weight)
        groups = [{"params": own, "peak_lr": rate, "weight_decay": decay} for (rate, decay), own in alike.items()]
        self._parts: dict[str, torch.optim.Optimizer] = {
            "optimiser": torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        }
        if inner:
            groups = [{"params": [matrix], "peak_lr": peak_rate(kernel)} for kernel, matrix in self._matrices.items()]
            self._parts["muon"] = torch.optim.Muon(
                groups, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, loss: Tensor, rate_factor: float) -> None:
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._trained, 1.0, foreach=True)
        for kernel, matrix in self._matrices.items():
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor
            part.step()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(saved[name])
