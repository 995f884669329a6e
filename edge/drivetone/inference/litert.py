"""Networks on LiteRT, or on `tflite-runtime`, the older package with the same interpreter."""

import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError

# The name of a verdict network's output if XNNPACK rounds its activations as ONNX Runtime does.
SUITS_XNNPACK = "logits_of_one_range"


def _interpreter_module() -> ModuleType:
    if find_spec("ai_edge_litert"):
        return import_module("ai_edge_litert.interpreter")
    if not find_spec("tflite_runtime"):
        raise DrivetoneError("runtime is tflite and LiteRT is not installed; pip install ai-edge-litert")
    if not np.__version__.startswith("1."):
        raise DrivetoneError("tflite-runtime needs NumPy 1; pip install 'numpy<2', or ai-edge-litert")
    return import_module("tflite_runtime.interpreter")


def suits_xnnpack(verdict: Path) -> bool:
    """In a file from release 0.3.0, XNNPACK would find a range for each frame, and labels would differ."""
    outputs = _interpreter_module().Interpreter(str(verdict), num_threads=1).get_output_details()
    return bool(outputs[0]["name"] == SUITS_XNNPACK)


class LiteRtNetwork:
    def __init__(self, path: Path, xnnpack: bool = True, threads: int = 1) -> None:
        module = _interpreter_module()
        kernels = module.OpResolverType.AUTO if xnnpack else module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = module.Interpreter(str(path), num_threads=threads, experimental_op_resolver_type=kernels)
        self._inputs = [item["index"] for item in self._interpreter.get_input_details()]
        self._outputs = [item["index"] for item in self._interpreter.get_output_details()]
        self._shapes: list[tuple[int, ...]] = []
        self._lock = threading.Lock()  # pipelines may share a bundle, and an interpreter has one set of tensors

    def __call__(self, *inputs: Array) -> list[Array]:
        interpreter, shapes = self._interpreter, [x.shape for x in inputs]
        with self._lock:
            if shapes != self._shapes:
                self._shapes = []  # a resize that fails leaves no shape usable
                for index, shape in zip(self._inputs, shapes, strict=True):
                    interpreter.resize_tensor_input(index, shape, strict=True)
                interpreter.allocate_tensors()
                self._shapes = shapes
            for index, x in zip(self._inputs, inputs, strict=True):
                interpreter.set_tensor(index, x)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in self._outputs]


class LiteRtRecurrence:
    """A file that holds one step of a recurrent network, run for every step of its first input."""

    def __init__(self, path: Path) -> None:
        self._step = LiteRtNetwork(path)

    def __call__(self, *inputs: Array) -> list[Array]:
        (steps, state), outputs = inputs, []
        for step in steps:
            output, state = self._step(step[None], state)
            outputs.append(output)
        return [np.concatenate(outputs), state]
