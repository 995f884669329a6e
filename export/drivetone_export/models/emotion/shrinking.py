"""A cheaper verdict network that follows a larger one, made by least squares and with no labels.

Layer by layer, the two matrices that write to the residual stream are fitted again, so that the cheaper network's
stream stays near the larger one's. Each fit also makes up for what the earlier layers lost. Fine-tuning on acted
emotion would forget what carries over to other languages, and this cannot.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor

from drivetone.dsp import Array
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import Dense, Layer, halved
from drivetone_export.recipe import Shape

_PENALTY = 0.02  # draws a matrix towards what it was, against 1 for its inputs' mean variance
_KEPT_EACH_ROUND = 0.85


@torch.no_grad()
def shrunk(larger: VerdictNetwork, shape: Shape, utterances: Sequence[Array]) -> VerdictNetwork:
    """`utterances` are the log-mel frames (frames, 80) on which the two should agree."""
    network = copy.deepcopy(larger.eval())
    network.layers, network.halved_before = network.layers[: shape.layers], shape.halved_before
    own = [larger.convolved(torch.from_numpy(mel[None]).float())[1] for mel in utterances]
    wanted = own = [x + larger.positions[: x.shape[1]] for x in own]
    for index, (layer, model) in enumerate(zip(network.layers, larger.layers, strict=False)):
        own = [halved(x) for x in own] if index in shape.halved_before else own
        wanted = [halved(x) for x in wanted] if index in larger.halved_before else wanted
        assert isinstance(layer, Layer) and isinstance(model, Layer)

        inputs, wanted = [layer.attended(x) for x in own], [x + model.merge(model.attended(x)) for x in wanted]
        _refit(layer.merge, inputs, _gaps(own, wanted), len(layer.merge.weight))
        own = [x + layer.merge(attended) for x, attended in zip(own, inputs, strict=True)]

        inputs, wanted = [layer.expanded(x) for x in own], [x + model.shrink(model.expanded(x)) for x in wanted]
        kept = _refit(layer.shrink, inputs, _gaps(own, wanted), shape.feed_width)
        layer.expand.weight.data, layer.expand.bias.data = layer.expand.weight[:, kept], layer.expand.bias[kept]
        own = [x + layer.shrink(units[..., kept]) for x, units in zip(own, inputs, strict=True)]
    return network


def _gaps(own: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """What each frame lacks, (frames, width), with the larger network's frames averaged down to the same rate."""
    gaps = []
    for x, goal in zip(own, wanted, strict=True):
        while goal.shape[1] > x.shape[1]:
            goal = halved(goal)
        gaps.append((goal - x)[0])
    return torch.cat(gaps)


def _refit(dense: Dense, inputs: list[Tensor], targets: Tensor, most_inputs: int) -> Tensor:
    """Ridge regression on the inputs that matter most, which it returns.

    An input goes if the fit loses little once the others are adjusted for it (Hassibi and Stork 1992).
    """
    rows = torch.cat(inputs, dim=1)[0]
    row_mean, target_mean, variances = rows.mean(dim=0), targets.mean(dim=0), targets.var(dim=0)
    rows -= row_mean
    square, right = (rows.T @ rows).double(), (rows.T @ (targets - target_mean)).double()
    penalty = _PENALTY * square.diagonal().mean()
    square.diagonal().add_(penalty)
    right += penalty * dense.weight
    # A few of Whisper's channels are huge, and must not decide alone.
    importance = 1 / variances.clamp(min=variances.median()).double()
    kept = torch.arange(len(square))
    while True:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(square[kept][:, kept]))
        weights = inverse @ right[kept]
        if len(kept) <= most_inputs:
            break
        losses = weights.square() @ importance / inverse.diagonal()
        kept = kept[losses.topk(max(most_inputs, int(_KEPT_EACH_ROUND * len(kept)))).indices]
    dense.weight.data = weights.float()
    dense.bias.data = target_mean - row_mean[kept] @ dense.weight
    return kept
