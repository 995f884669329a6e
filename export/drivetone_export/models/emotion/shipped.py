"""A bundle's emotion networks, back in torch."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import checked_file, read_manifest
from drivetone.inference.manifest import Role
from drivetone_export.models.emotion.head import Head
from drivetone_export.models.emotion.stream import StreamNetwork
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import Dense
from drivetone_export.packaging.onnx_export import read_halved_before, read_weights


def _path(bundle: Path, role: Role) -> Path:
    return checked_file(bundle, read_manifest(bundle), f"{role}.onnx")


def shipped_stream(bundle: Path, output_count: int) -> StreamNetwork:
    """With a new head."""
    weights = read_weights(_path(bundle, "stream"))
    network = StreamNetwork(output_count, len(weights["paths.0.conv.weight"]))
    state = network.fold_norms().state_dict()
    network.load_state_dict({name: new if name.startswith("head.") else weights[name] for name, new in state.items()})
    return network


def _stored_dense(weights: dict[str, Tensor], name: str) -> nn.Module:
    """One matrix, or the two thin ones that it was shrunk to."""
    if f"{name}.weight" in weights:
        return Dense.of(weights[f"{name}.weight"], weights[f"{name}.bias"])
    return nn.Sequential(*(_stored_dense(weights, f"{name}.{index}") for index in range(2)))


def shipped_verdict(
    bundle: Path, output_count: int, layer_count: int | None = None, halved_before: tuple[int, ...] | None = None
) -> VerdictNetwork:
    """With a new head. By default it has all of the bundle's layers, at their own frame rates."""
    path = _path(bundle, "verdict")
    weights = read_weights(path)
    stored_count = sum(name.endswith(".feed_norm.weight") for name in weights)
    layer_count = layer_count or stored_count
    if layer_count > stored_count:
        raise DrivetoneError(f"{path} has {stored_count} layers, not {layer_count}; set 'layers' to that or fewer")
    halved_before = read_halved_before(path) if halved_before is None else halved_before
    network = VerdictNetwork(weights["positions"].shape[1], layer_count, halved_before, output_count)
    for name, part in list(network.named_modules()):
        if isinstance(part, Dense) and name != "head":
            network.set_submodule(name, _stored_dense(weights, name))
    state = network.state_dict()
    is_new = ("head.", "standardise.")
    network.load_state_dict({name: new if name.startswith(is_new) else weights[name] for name, new in state.items()})
    return network


def shipped_head(bundle: Path, role: Role, labels: tuple[str, ...]) -> Head | None:
    """For `labels`, of which those that the bundle lacks get zeros. A version 1 bundle's head fits no pooled layers."""
    manifest = read_manifest(bundle)
    if manifest.format_version == 1:
        return None
    weights = read_weights(_path(bundle, role))
    matrix = weights["head.weight"].numpy()
    joined = np.r_[matrix if role == "verdict" else matrix.T, weights["head.bias"].numpy()[None]]
    own = dict(zip(manifest.labels, joined.T, strict=False))
    joined = np.c_[np.array([own.get(label, 0 * joined[:, 0]) for label in labels]).T, joined[:, len(own) :]]
    return Head(joined[:-1], joined[-1])
