"""What an exported ONNX file holds, in TFLite's terms."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from drivetone.dsp import Array
from drivetone_export.packaging.tflite.graph import Grid


class Weight(NamedTuple):
    values: Array
    grid: Grid | None = None  # None for floats


class Stored:
    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        self.arrays = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        self.is_quantised = any(name.endswith("_quantized") for name in self.arrays)
        self._nodes = list(graph.node)
        for node in self._nodes:  # torch stores equal arrays once
            if node.op_type == "Identity" and node.input[0] in self.arrays:
                self.arrays[node.output[0]] = self.arrays[node.input[0]]

    def weight(self, name: str) -> Weight:
        """By its torch name: the very integers where the file has it quantised."""
        if f"{name}_quantized" not in self.arrays:
            return Weight(self.arrays[name])
        scale = self.arrays.get(f"{name}_quantized_scale", self.arrays.get(f"{name}_scale"))
        assert scale is not None
        return Weight(self.arrays[f"{name}_quantized"], Grid(scale))

    def operands(self, operator: str) -> list[Array]:
        """The constants of every such operator, in running order: for weights that have lost their names."""
        names = [name for node in self._nodes if node.op_type == operator for name in node.input]
        return [self.arrays[name] for name in names if name in self.arrays]

    def grids(self, layer: str) -> tuple[Grid | None, Grid | None]:
        """Of a convolution's input and output, where the file fixes them."""
        node = next((n for n in self._nodes if f"{layer}.weight_DequantizeLinear_Output" in n.input), None)
        if node is None:
            return None, None
        before = next(n for n in self._nodes if node.input[0] in n.output)
        after = next(n for n in self._nodes if node.output[0] in n.input)
        return self._grid(before), self._grid(after)

    def _grid(self, node: onnx.NodeProto) -> Grid:
        scale, unsigned_zero = (self.arrays[name] for name in node.input[1:])
        return Grid(scale, int(unsigned_zero) + np.iinfo(np.int8).min)
