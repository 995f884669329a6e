"""The PNCC+ECA network, for an utterance of any length. In int8 it rounds where the ONNX file rounds."""

import numpy as np

from drivetone.features.pncc import PNCC_COUNT
from drivetone_export.models.emotion.stream import POOLED_BLOCKS
from drivetone_export.packaging.tflite.graph import ANY_LENGTH, Graph, Grid, Tensor
from drivetone_export.packaging.tflite.layers import convolution, dense, filtered, mean, pool
from drivetone_export.packaging.tflite.weights import Stored, Weight

_BLOCK_POOL_WIDTHS = (2, 2, 1, 1)


def _rounded(g: Graph, floats: Tensor, grid: Grid | None) -> Tensor:
    return g("QUANTIZE", floats, grid=grid) if grid else floats


def _floats(g: Graph, x: Tensor) -> Tensor:
    return g("DEQUANTIZE", x) if x.grid else x


def _unit(g: Graph, floats: Tensor, stored: Stored, name: str) -> Tensor:
    before, after = stored.grids(f"{name}.conv")
    values, grid = stored.weight(f"{name}.conv.weight")
    kernel, bias = Weight(values.transpose(0, 2, 3, 1), grid), stored.weight(f"{name}.conv.bias")
    if not grid and values.shape[1] == 1:
        return filtered(g, floats, kernel, bias, PNCC_COUNT)
    return convolution(g, _rounded(g, floats, before), kernel, bias, relu=True, grid=after)


def _averaged(g: Graph, x: Tensor, width: int) -> Tensor:
    """Averages of integers often tie. ROUND sends ties to even; the int8 kernel and QUANTIZE would add a bias."""
    average = pool(g, _floats(g, x), "AVERAGE_POOL_2D", width, keep_remainder=True)
    return g("MUL", g("ROUND", g("DIV", average, x.grid.scale)), x.grid.scale) if x.grid else average


def _attended(g: Graph, floats: Tensor, stored: Stored, name: str) -> Tensor:
    before, after = stored.grids(f"{name}.conv")
    values, grid = stored.weight(f"{name}.conv.weight")
    no_bias = Weight(np.zeros(1, np.float32))
    if before and grid:
        no_bias = Weight(np.zeros(1, np.int32), Grid(before.scale * grid.scale))
    means = _rounded(g, g("RESHAPE", mean(g, floats, 1, 2), [1, -1, 1, 1]), before)
    attention = convolution(g, means, Weight(values.reshape(1, -1, 1, 1), grid), no_bias, grid=after)
    return g("MUL", floats, g("RESHAPE", g("LOGISTIC", _floats(g, attention)), [1, 1, 1, -1]))


def pncc_eca_flatbuffer(stored: Stored) -> bytes:
    g = Graph()
    centred = g("SUB", g.input("frames", 1, ANY_LENGTH, PNCC_COUNT), stored.arrays["centre"])
    image = g("RESHAPE", g("DIV", centred, stored.arrays["spread"]), [1, -1, PNCC_COUNT, 1])
    paths = [_floats(g, pool(g, _unit(g, image, stored, "paths.0"), "MAX_POOL_2D", 2, keep_remainder=True))]
    paths += [_averaged(g, _unit(g, image, stored, f"paths.{index}"), 2) for index in (1, 2, 3)]
    x = g("CONCATENATION", *paths, axis=3)
    means = []
    for index, width in enumerate(_BLOCK_POOL_WIDTHS):
        x = _averaged(g, _unit(g, x, stored, f"blocks.{index}"), width)
        if index in POOLED_BLOCKS:
            means.append(g("RESHAPE", mean(g, x, 1), [1, 1, 1, -1]))
    x = _floats(g, _unit(g, _attended(g, x, stored, "blocks.4"), stored, "blocks.5"))
    pooled = g("CONCATENATION", *means, mean(g, x, 1, 2), axis=3)
    logits = dense(g, pooled, Weight(stored.arrays["head.weight"].T), stored.weight("head.bias"))
    return g.flatbuffer(logits=g("RESHAPE", logits, [1, -1]))
