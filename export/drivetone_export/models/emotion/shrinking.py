"""A cheaper verdict network that follows a larger one, in closed form.

Each matrix becomes two thin ones, of a rank that depends on how much the network's outputs feel it. Fine-tuning on
acted emotion would forget what carries over to other languages, and this changes nothing that it does not drop.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.features.mel import MEL_HOP_SAMPLES
from drivetone_export.models.emotion.approximation import Factors, Usage, factors, pruned, ranks_within
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import Dense
from drivetone_export.recipe import Shape

_MEL_RATE_HZ = SAMPLE_RATE_HZ / MEL_HOP_SAMPLES
_LONGEST_FRAMES = 200  # more voices teach more than longer utterances do
_STACKED_FRAMES = 3


def _usages(network: VerdictNetwork, utterances: Sequence[Array], probes: Array) -> dict[str, Usage]:
    """Of every matrix but the first and the head."""
    names = {part: name for name, part in network.named_modules() if isinstance(part, Dense)}
    inputs, gradients, outputs = defaultdict(list), defaultdict(list), {}

    def note(part: Dense, given: tuple[Tensor], output: Tensor) -> None:
        inputs[names[part]].append(given[0][0].detach())
        outputs[names[part]] = output

    hooks = [part.register_forward_hook(note) for part, name in names.items() if name not in ("first", "head")]
    with torch.enable_grad():
        for mel, probe in zip(utterances, torch.from_numpy(probes).float(), strict=True):
            felt = network.pooled(torch.from_numpy(mel[None, :_LONGEST_FRAMES]).float().requires_grad_())[0] @ probe
            for name, gradient in zip(outputs, torch.autograd.grad(felt, list(outputs.values())), strict=True):
                gradients[name].append(gradient[0, ::2].clone())  # neighbours are much alike
    for hook in hooks:
        hook.remove()
    usages = {}
    for name in outputs:
        rows, slopes = torch.cat(inputs.pop(name)), torch.cat(gradients.pop(name))
        usages[name] = Usage(rows.mean(dim=0), rows.T.cov(), slopes.T @ slopes / len(utterances))
    return usages


def _narrow_first(network: VerdictNetwork, usage: Usage, width: int) -> Usage:
    """Keep `width` of the first convolution's outputs. Returns what the second is then given."""
    first, second = network.first, network.second
    every_channel = torch.arange(len(second.weight)).reshape(1, _STACKED_FRAMES, -1).mT
    (channels,), weights, bias = pruned(second.weight, second.bias, usage, every_channel, width)
    rows, weights = channels.T.flatten(), weights.unflatten(0, channels.shape).transpose(0, 1).flatten(0, 1)
    network.first = Dense.of(first.weight[:, channels[:, 0]], first.bias[channels[:, 0]])
    network.second = Dense.of(weights, bias)
    return Usage(usage.mean[rows], usage.covariance[rows][:, rows], usage.sensitivity)


def _rate_hz(network: VerdictNetwork, name: str) -> float:
    layer = int(name.split(".")[1]) if name.startswith("layers.") else -1
    return _MEL_RATE_HZ / 2 ** (1 + sum(halved <= layer for halved in network.halved_before))


def _thin_pair(dense: Dense, parts: Factors, rank: int, mean: Tensor) -> nn.Sequential:
    """The numbers between the two are centred, so that they round well."""
    first, second = parts.first[:, :rank], parts.second[:rank]
    return nn.Sequential(Dense.of(first, -mean @ first), Dense.of(second, dense.bias + mean @ dense.weight))


@torch.no_grad()
def shrunk(larger: VerdictNetwork, shape: Shape, utterances: Sequence[Array], probes: Array) -> VerdictNetwork:
    """The two should agree on `utterances`, each (frames, 80), along `probes`: a direction of features for each."""
    network = copy.deepcopy(larger.eval())
    usages = _usages(network, utterances, probes)
    usages["second"] = _narrow_first(network, usages["second"], shape.first_width)
    layers = {name: part for name, part in network.named_modules() if name in usages and isinstance(part, Dense)}
    parts = [factors(dense.weight, usages[name]) for name, dense in layers.items()]
    budget = 1e6 * shape.million_multiply_adds - _MEL_RATE_HZ * network.first.weight.numel()
    ranks = ranks_within(budget, parts, [_rate_hz(network, name) for name in layers])
    for (name, dense), own, rank in zip(layers.items(), parts, ranks, strict=True):
        if rank:
            network.set_submodule(name, _thin_pair(dense, own, rank, usages[name].mean))
    return network
