"""Networks on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.inference.offline_cores import check_onnx_runtime_survives


class OnnxNetwork:
    def __init__(self, path: Path, providers: Sequence[str] = ("CPUExecutionProvider",), threads: int = 1) -> None:
        check_onnx_runtime_survives(path)
        import onnxruntime  # only now, as the import itself can abort

        available = onnxruntime.get_available_providers()
        if missing := [name for name in providers if name not in available]:
            raise DrivetoneError(f"this ONNX Runtime has no {missing[0]}; set onnx_providers from {available}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or they would spin between utterances
        options.enable_mem_pattern = False  # a plan per input length would grow for ever
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path, options, providers=list(providers))
        self._input_names = [item.name for item in self._session.get_inputs()]
        self._output_names = [item.name for item in self._session.get_outputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        return self._session.run(self._output_names, dict(zip(self._input_names, inputs, strict=True)))
