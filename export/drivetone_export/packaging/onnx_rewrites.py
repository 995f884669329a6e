"""Rewrites of a traced graph that leave its function alone, and move work off ONNX Runtime's slowest kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from drivetone.dsp import Array


class _Writer:
    """Collects the nodes that stand in for one. The last of them takes over its output."""

    def __init__(self, graph: onnx.GraphProto, replaced: onnx.NodeProto) -> None:
        self._graph, self._name = graph, replaced.name
        self.nodes: list[onnx.NodeProto] = []

    def _constant(self, values: list[int] | Array) -> str:
        name = f"{self._name}/constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def __call__(self, operator: str, *inputs: str | list[int] | Array, **attributes: Any) -> str:
        name = f"{self._name}/{operator}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"{name}_output"], name, **attributes))
        return f"{name}_output"


def _rewrite(graph: onnx.GraphProto, rule: Callable[[_Writer, onnx.NodeProto], object]) -> None:
    """A node for which `rule` writes nothing stays, unless nothing reads it any more."""
    nodes = []
    for node in graph.node:
        rule(writer := _Writer(graph, node), node)
        if writer.nodes:
            writer.nodes[-1].output[0] = node.output[0]
        nodes += writer.nodes or [node]
    kept, wanted = [], {item.name for item in graph.output}
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(node.input)
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, graph.initializer))


def _attribute(node: onnx.NodeProto, name: str) -> Any:
    return helper.get_node_attr_value(node, name)


def is_in_paths(node: onnx.NodeProto) -> bool:
    """Whether it belongs to one of the PNCC+ECA network's four parallel paths."""
    return node.name.startswith("/paths.")


def pool_by_convolution(graph: onnx.GraphProto) -> None:
    """The quantised blocks' averages become depthwise convolutions, as the int8 pooling kernel is not vectorised.

    A repeated last row and column make an odd edge the average of itself, and an even one never reads them.
    """
    widths = {item.name: item.dims[0] for item in graph.initializer if item.dims}
    makers = {node.output[0]: node for node in graph.node}

    def rule(write: _Writer, node: onnx.NodeProto) -> None:
        pool = makers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        if pool and pool.op_type == "AveragePool" and not is_in_paths(pool):
            (integers, *grid), size = makers[pool.input[0]].input, _attribute(pool, "kernel_shape")
            width = widths[f"{pool.name.split('/')[1]}.conv.weight_quantized"]
            padded = write("Pad", integers, [0] * 6 + [length - 1 for length in size], mode="edge")
            shares = np.ones((width, 1, *size), np.int8), np.array(1 / np.prod(size), np.float32), np.zeros((), np.int8)
            write("QLinearConv", padded, *grid, *shares, *node.input[1:], strides=size, group=width)

    _rewrite(graph, rule)


def average_by_product(graph: onnx.GraphProto) -> None:
    """A mean over the frames of (1, frames, width) becomes a product with a row of equal shares."""

    def rule(write: _Writer, node: onnx.NodeProto) -> None:
        if node.op_type == "ReduceMean" and _attribute(node, "axes") == [1] and _attribute(node, "keepdims"):
            count = write("Shape", node.input[0], start=1, end=2)
            share = write("Reciprocal", write("Cast", count, to=onnx.TensorProto.FLOAT))
            write("MatMul", write("Expand", write("Unsqueeze", share, [0]), count), node.input[0])

    _rewrite(graph, rule)
