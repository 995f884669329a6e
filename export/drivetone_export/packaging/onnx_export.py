"""Networks to ONNX, checked against torch, and back again for fine-tuning."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn

from drivetone.dsp import HOPS_PER_STEP, Array
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import CUE_COUNT
from drivetone.inference.onnx import OnnxNetwork
from drivetone.separation.mask import STATE_SIZE
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.mask.network import MaskNetwork
from drivetone_export.packaging.onnx_rewrites import average_by_product, is_in_paths, pool_by_convolution

_PARITY = 2e-3
_HALVED_BEFORE = "halved_before"


class ShippedMask(nn.Module):
    """The mask network as the daemon runs it, giving probabilities."""

    def __init__(self, network: MaskNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, cues: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.network(cues, state)
        return logits.sigmoid(), state


def _export(network: nn.Module, path: Path, traced: dict[str, Array], time_axis: int, outputs: list[str]) -> None:
    """Trace on `traced`, then compare with torch on inputs of other lengths."""
    first, *others = traced.values()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer keeps GRU as one operator, and weights under their own names
        torch.onnx.export(
            network.cpu().eval(),
            tuple(map(torch.from_numpy, traced.values())),
            path,
            input_names=list(traced),
            output_names=outputs,
            dynamic_axes={next(iter(traced)): {time_axis: "time"}},
            opset_version=17,
            dynamo=False,
        )
    exported = OnnxNetwork(path)
    for length in (17, 50, 303):
        inputs = [first.take(np.arange(length), time_axis, mode="wrap"), *others]
        with torch.no_grad():
            expected = network(*map(torch.from_numpy, inputs))
        for theirs, ours in zip(exported(*inputs), expected if len(outputs) > 1 else [expected], strict=True):
            if not (error := np.abs(theirs - ours.numpy()).max()) <= _PARITY:
                raise DrivetoneError(
                    f"{path.name} differs from torch by {error:.2g}; use the torch of docs/training.md"
                )


def export_mask(network: MaskNetwork, path: Path) -> None:
    """In float32: it is small, and rounding errors would build up in its state."""
    cues = np.random.default_rng(0).normal(0, 0.5, (8, 1, HOPS_PER_STEP * CUE_COUNT)).astype(np.float32)
    inputs = {"cues": cues, "state": np.zeros((1, 1, STATE_SIZE), np.float32)}
    _export(ShippedMask(network), path, inputs, 0, ["probabilities", "next_state"])


def export_classifier(network: nn.Module, example: Array, path: Path) -> None:
    _export(network, path, {"frames": example[None].astype(np.float32)}, 1, ["logits"])
    if isinstance(network, VerdictNetwork):
        model = onnx.load(path)
        onnx.helper.set_model_props(model, {_HALVED_BEFORE: json.dumps(network.halved_before)})
        average_by_product(model.graph)
        onnx.save(model, path)


def read_halved_before(path: Path) -> tuple[int, ...]:
    """Of an exported verdict network. In a version 1 bundle it is not stated."""
    stated = {item.key: item.value for item in onnx.load(path).metadata_props}
    return tuple(json.loads(stated.get(_HALVED_BEFORE, "[2]")))


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, examples: Sequence[Array]) -> None:
        self._examples = iter(examples)

    def get_next(self) -> dict[str, Array] | None:
        frames = next(self._examples, None)
        return None if frames is None else {"frames": frames[None].astype(np.float32)}


# Weights take 7 bits, because 8 can overflow the 16-bit sums of x86 processors without VNNI.
def quantise_convolutions(source: Path, path: Path, examples: Sequence[Array]) -> None:
    """Fixed activation ranges, from `examples`.

    The paths stay in floats. With one input channel they have few products to save, and many outputs to round.
    """
    quantization.quantize_static(
        source,
        path,
        _Examples(examples),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["Conv", "Relu", "AveragePool"],
        nodes_to_exclude=[node.name for node in onnx.load(source).graph.node if is_in_paths(node)],
    )
    model = onnx.load(path)
    pool_by_convolution(model.graph)
    onnx.save(model, path)


def quantise_matrices(source: Path, path: Path) -> None:
    """Activation ranges are found at each call: a transformer's vary too much to fix."""
    last = [node.name for node in onnx.load(source).graph.node if "head.weight" in node.input]
    quantization.quantize_dynamic(source, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=last)


def read_weights(path: Path) -> dict[str, Tensor]:
    """A shipped network's weights under their torch names, as floats."""
    stored = {item.name: numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer}
    weights = {}
    for name, values in stored.items():
        plain = name.removesuffix("_quantized")
        if plain != name:
            scale = stored.get(f"{name}_scale", stored.get(f"{plain}_scale"))
            assert scale is not None
            # Symmetric, with a scale per output: a matrix's last axis, a convolution's first.
            values = values * scale.reshape(-1, *[1] * (values.ndim - 1 if values.ndim > 2 else 0))
        weights[plain] = torch.tensor(values.astype(np.float32))
    return weights
