"""Layers that the networks share. Images are (1, time, width, channels)."""

import math

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType, Padding

from drivetone_export.packaging.tflite.graph import Graph, Grid, Tensor
from drivetone_export.packaging.tflite.weights import Stored, Weight

_NORM_EPSILON = 1e-5  # torch's
_JOINED_COLUMNS = 4


def convolution(
    g: Graph, x: Tensor, kernel: Weight, bias: Weight, *, stride: int = 1, relu: bool = False, grid: Grid | None = None
) -> Tensor:
    """`kernel` is (outputs, time, width, inputs). Given floats, an int8 kernel finds their range at each call."""
    padding = Padding.SAME
    if stride > 1:  # SAME would shift the frames of an input of even length
        reach = kernel.values.shape[1] // 2
        x, padding = g("PAD", x, [[0, 0], [reach, reach], [0, 0], [0, 0]]), Padding.VALID
    activation = ActivationFunctionType.RELU if relu else ActivationFunctionType.NONE
    inputs = x, g.constant(*kernel), g.constant(*bias)
    return g(
        "CONV_2D", *inputs, grid=grid, padding=padding, strideH=stride, strideW=1, fusedActivationFunction=activation
    )


def filtered(g: Graph, x: Tensor, kernel: Weight, bias: Weight, width: int) -> Tensor:
    """`convolution` and ReLU of one channel of floats, `width` columns wide.

    XNNPACK is slow with so few channels, so neighbouring columns become the channels of one, in and out.
    """
    outputs, frames, columns, _ = kernel.values.shape
    reach = math.ceil(columns // 2 / _JOINED_COLUMNS)
    joined = np.zeros((_JOINED_COLUMNS, outputs, frames, (2 * reach + 1) * _JOINED_COLUMNS), np.float32)
    for column, shifted in enumerate(joined, reach * _JOINED_COLUMNS - columns // 2):
        shifted[..., column : column + columns] = kernel.values[..., 0]
    weights = joined.reshape(-1, frames, 2 * reach + 1, _JOINED_COLUMNS), np.tile(bias.values, _JOINED_COLUMNS)
    x = g("RESHAPE", x, [1, -1, width // _JOINED_COLUMNS, _JOINED_COLUMNS])
    return g("RESHAPE", convolution(g, x, *map(Weight, weights), relu=True), [1, -1, width, outputs])


def dense(g: Graph, x: Tensor, matrix: Weight, bias: Weight, *, frames: int = 1, stride: int = 1) -> Tensor:
    """`matrix` is (frames * inputs, outputs).

    A convolution, because its int8 kernel finds one range for the whole input, as ONNX Runtime's products do.
    """
    kernel = matrix.values.T.reshape(matrix.values.shape[1], frames, 1, -1)
    return convolution(g, x, Weight(kernel, matrix.grid), bias, stride=stride)


def dense_of_one_range(g: Graph, x: Tensor, matrix: Weight, bias: Weight) -> Tensor:
    """`dense` for (1, time, 1, inputs), whose int8 kernel finds one range for the whole input on XNNPACK too.

    XNNPACK runs a 1 × 1 convolution as a product, with a range for each frame. So this one is two columns wide.
    """
    inputs, outputs = matrix.values.shape
    kernel = g.constant(matrix.values.T.reshape(outputs, 1, 2, -1), matrix.grid)
    halves = g("RESHAPE", x, [1, -1, 2, inputs // 2])
    return g("CONV_2D", halves, kernel, g.constant(*bias), padding=Padding.VALID, strideH=1, strideW=1)


def pool(g: Graph, x: Tensor, operator: str, width: int, keep_remainder: bool) -> Tensor:
    """Over two frames and `width` columns."""
    padding = Padding.SAME if keep_remainder else Padding.VALID
    return g(operator, x, grid=x.grid, padding=padding, filterHeight=2, strideH=2, filterWidth=width, strideW=width)


def mean(g: Graph, x: Tensor, *axes: int) -> Tensor:
    return g("MEAN", x, axes, keepDims=True)


def channels(g: Graph, x: Tensor, start: int, count: int) -> Tensor:
    return g("SLICE", x, [0, 0, 0, start], [-1, -1, -1, count])


def layer_norm(g: Graph, x: Tensor, stored: Stored, name: str) -> Tensor:
    centred = g("SUB", x, mean(g, x, 3))
    variance = mean(g, g("MUL", centred, centred), 3)
    normal = g("MUL", centred, g("RSQRT", g("ADD", variance, [_NORM_EPSILON])))
    return g("ADD", g("MUL", normal, stored.arrays[f"{name}.weight"]), stored.arrays[f"{name}.bias"])
