"""Writing a TFLite flatbuffer, one operator at a time."""

from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from drivetone.dsp import Array

ANY_LENGTH = -1
_SCHEMA_VERSION = 3
_PROBE_LENGTHS = (16, 256)  # a variable axis has the first until the caller resizes it
# The runtime reads no settings at all for an operator that lacks its table of options.
_OPTIONS = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "CUMSUM": "CumsumOptions",
    "DIV": "DivOptions",
    "GATHER": "GatherOptions",
    "GELU": "GeluOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "SOFTMAX": "SoftmaxOptions",
    "SUB": "SubOptions",
    "SUM": "ReducerOptions",
}


class Grid(NamedTuple):
    """An integer q stands for (q - zero) * scale. Weights have a scale for each index of their first axis."""

    scale: Array
    zero: int = 0


class Tensor(NamedTuple):
    number: int
    grid: Grid | None


def _shapes(model: bytes, length: int) -> dict[int, Array]:
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # a delegate hides the tensors inside it
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    for item in interpreter.get_input_details():
        signature = item["shape_signature"]
        interpreter.resize_tensor_input(item["index"], np.where(signature == ANY_LENGTH, length, signature))
    interpreter.allocate_tensors()
    return {item["index"]: item["shape"] for item in interpreter.get_tensor_details()}


class Graph:
    """Shapes are given for inputs alone: the runtime works out the rest."""

    def __init__(self) -> None:
        self._graph: Any = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self._buffers = [schema.BufferT()]  # the first is always empty
        self._codes: list[int] = []

    def input(self, name: str, *shape: int) -> Tensor:
        tensor = self._tensor("float32", None, [abs(size) for size in shape])
        self._graph.tensors[-1].name, self._graph.tensors[-1].shapeSignature = name, list(shape)
        self._graph.inputs.append(tensor.number)
        return tensor

    def constant(self, values: Any, grid: Grid | None = None) -> Tensor:
        """An array keeps its type; Python's numbers become float32 or int32."""
        array = np.asarray(values)
        if array.itemsize == 8:
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        self._buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return self._tensor(array.dtype.name, grid, list(array.shape), len(self._buffers) - 1)

    def __call__(
        self, operator: str, *inputs: Any, grid: Grid | None = None, dtype: str = "float32", **options: Any
    ) -> Tensor:
        """Add an operator of tensors and constants. Its result is int8 if it has a `grid`."""
        numbers = [(x if isinstance(x, Tensor) else self.constant(x)).number for x in inputs]
        result = self._tensor("int8" if grid else dtype, grid, [])
        if (code := getattr(schema.BuiltinOperator, operator)) not in self._codes:
            self._codes.append(code)
        node = schema.OperatorT(opcodeIndex=self._codes.index(code), inputs=numbers, outputs=[result.number])
        if table := _OPTIONS.get(operator):
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = getattr(schema, f"{table}T")(**options)
        self._graph.operators.append(node)
        return result

    def flatbuffer(self, **outputs: Tensor) -> bytes:
        self._graph.outputs = [tensor.number for tensor in outputs.values()]
        for name, tensor in outputs.items():
            self._graph.tensors[tensor.number].name = name
        self._record_shapes()
        return self._packed()

    def _record_shapes(self) -> None:
        """An axis is variable if it differs between two lengths of the input. SLICE resizes no other."""
        model = self._packed()
        short, long = (_shapes(model, length) for length in _PROBE_LENGTHS)
        for number, tensor in enumerate(self._graph.tensors):
            tensor.shape = short[number].tolist()
            tensor.shapeSignature = np.where(short[number] == long[number], short[number], ANY_LENGTH).tolist()

    def _packed(self) -> bytes:
        placeholder = schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
        codes = [schema.OperatorCodeT(min(code, placeholder), builtinCode=code) for code in self._codes]
        model = schema.ModelT(_SCHEMA_VERSION, codes, [self._graph], "drivetone", self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, dtype: str, grid: Grid | None, shape: list[int], buffer: int = 0) -> Tensor:
        number = len(self._graph.tensors)
        tensor = schema.TensorT(shape, getattr(schema.TensorType, dtype.upper()), buffer, str(number))
        if grid:
            scales = np.ravel(grid.scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[grid.zero] * len(scales))
        self._graph.tensors.append(tensor)
        return Tensor(number, grid)
