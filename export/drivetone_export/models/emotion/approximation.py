"""Cheaper stand-ins for a linear layer, which lose least of what the layers after it depend on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

# Added in every direction, against 1 for the mean variance, so that what the examples lack still counts.
_INPUT_DAMPING, _SENSITIVITY_DAMPING = 0.005, 0.05
_KEPT_EACH_ROUND = 0.85
_RANK_STEP, _LEAST_RANK = 16, 32


class Usage(NamedTuple):
    """What a layer is given, and how much each direction of its output matters."""

    mean: Tensor  # (inputs,)
    covariance: Tensor  # (inputs, inputs)
    sensitivity: Tensor  # (outputs, outputs): the mean outer product of gradients


class Factors(NamedTuple):
    """A matrix as `first @ second`, with the components that matter most in front."""

    first: Tensor  # (inputs, components)
    second: Tensor  # (components, outputs)
    losses: Tensor  # (components,): the squared error that leaving each one out adds


def _damped(square: Tensor, share: float) -> Tensor:
    return square.double() + (share * square.diagonal().mean() + 1e-30) * torch.eye(len(square), dtype=torch.double)


def pruned(matrix: Tensor, bias: Tensor, usage: Usage, channels: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` channels of each family that matter most, and the matrix and bias fitted again for them alone.

    `channels` is (families, channels, rows): the rows of `matrix` that each one feeds. A channel goes if little is lost
    once the others are adjusted for it (Hassibi and Stork 1992).
    """
    covariance = _damped(usage.covariance, _INPUT_DAMPING)
    wanted = covariance @ matrix.double()
    importance = torch.linalg.cholesky(_damped(usage.sensitivity, _SENSITIVITY_DAMPING))
    while True:
        (families, left, size), rows = channels.shape, channels.flatten()
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance[rows][:, rows]))
        weights = inverse @ wanted[rows]
        if left <= count:
            return channels, weights.float(), bias + usage.mean @ matrix - usage.mean[rows] @ weights.float()
        blocks = inverse.reshape(families * left, size, -1, size).diagonal(0, 0, 2).permute(2, 0, 1)
        own = (weights @ importance).reshape(len(blocks), size, -1)
        losses = (own * torch.linalg.solve(blocks, own)).sum(dim=(1, 2)).reshape(families, left)
        kept = losses.topk(max(count, int(_KEPT_EACH_ROUND * left))).indices
        channels = channels.take_along_dim(kept[..., None], dim=1)


def factors(matrix: Tensor, usage: Usage) -> Factors:
    """The singular value decomposition, with inputs weighed by their spread and outputs by their sensitivity."""
    spread = torch.linalg.cholesky(_damped(usage.covariance, _INPUT_DAMPING)).T
    importance = torch.linalg.cholesky(_damped(usage.sensitivity, _SENSITIVITY_DAMPING))
    left, values, right = torch.linalg.svd(spread @ matrix.double() @ importance, full_matrices=False)
    # Sharing each value evenly loses least when the numbers between the two factors are rounded to one grid.
    shares = (values / values[0]).sqrt()
    first = torch.linalg.solve_triangular(spread, left * shares, upper=True)
    second = torch.linalg.solve_triangular(importance, right * (values[0] * shares)[:, None], upper=False, left=False)
    return Factors(first.float(), second.float(), values.square())


def ranks_within(budget: float, layers: Sequence[Factors], rates_hz: Sequence[float]) -> list[int | None]:
    """The ranks that lose least for `budget` multiply-adds a second, or the lowest. None leaves a matrix whole."""
    choices = []
    for (first, second, losses), rate_hz in zip(layers, rates_hz, strict=True):
        whole, each = len(first) * second.shape[1], len(first) + second.shape[1]
        ranks = range(_LEAST_RANK, whole // each, _RANK_STEP)
        own: list[tuple[int | None, float, float]] = [(None, rate_hz * whole, 0)]
        choices.append(own + [(rank, rate_hz * rank * each, float(losses[rank:].sum())) for rank in ranks])

    def at_price(price: float) -> list[tuple[int | None, float, float]]:
        return [min(own, key=lambda choice: price * choice[1] + choice[2]) for own in choices]

    low, high = -30.0, 10.0  # the price of a multiply-add in squared error, as a power of ten
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if sum(cost for _, cost, _ in at_price(10**middle)) > budget else (low, middle)
    return [rank for rank, _, _ in at_price(10**high)]
