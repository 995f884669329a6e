"""A cheaper stream network that follows a larger one. Most of its work is the block that reads the four paths."""

import copy
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from drivetone.dsp import Array
from drivetone_export.models.emotion.approximation import Usage, pruned
from drivetone_export.models.emotion.stream import StreamNetwork

_PATCH_STRIDE = 11  # neighbouring patches are much alike


@torch.no_grad()
def thinned(larger: StreamNetwork, path_width: int, utterances: Sequence[Array]) -> StreamNetwork:
    """With `path_width` channels in each path. The two should agree on `utterances`, each (frames, 60)."""
    network = copy.deepcopy(larger.cpu().fold_norms())
    reader = network.get_submodule("blocks.0.conv")
    assert isinstance(reader, nn.Conv2d) and reader.bias is not None
    standardised = ((torch.from_numpy(pncc[None]).float() - network.centre) / network.spread for pncc in utterances)
    patches = (functional.unfold(network.through_paths(x), reader.kernel_size, padding=1)[0] for x in standardised)
    rows, matrix = torch.cat([own[:, ::_PATCH_STRIDE].clone() for own in patches], dim=1), reader.weight.flatten(1).T
    usage, size = Usage(rows.mean(dim=1), rows.cov(), torch.eye(reader.out_channels)), reader.weight[0, 0].numel()
    every_channel = torch.arange(len(matrix)).reshape(len(network.paths), -1, size)
    channels, weights, bias = pruned(matrix, reader.bias, usage, every_channel, path_width)
    state = network.state_dict()
    state["blocks.0.conv.bias"] = bias
    state["blocks.0.conv.weight"] = weights.T.reshape(reader.out_channels, -1, *reader.kernel_size)
    for path, kept in enumerate(channels[..., 0] // size % every_channel.shape[1]):
        state |= {name: state[name][kept] for name in (f"paths.{path}.conv.weight", f"paths.{path}.conv.bias")}
    thin = StreamNetwork(network.head.out_features, channels.shape[1])
    thin.fold_norms().load_state_dict(state)
    return thin
