"""ONNX Runtime up to 1.23, the last for Python 3.10, can abort on ARM while cores are offline, as in a Jetson's modes.

An abort cannot be caught, so there it is tried in another process first. benchmarks/runtimes/offline_cores.py
reproduces it.
https://github.com/microsoft/onnxruntime/issues/24092
"""

import platform
import subprocess
import sys
from pathlib import Path

from drivetone.errors import DrivetoneError

_OFFLINE_CORES = Path("/sys/devices/system/cpu/offline")
_TRIAL = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"


def check_onnx_runtime_survives(network: Path) -> None:
    if "onnxruntime" in sys.modules or platform.machine() != "aarch64" or not _OFFLINE_CORES.exists():
        return
    cores = _OFFLINE_CORES.read_text().strip()
    if cores and subprocess.run([sys.executable, "-c", _TRIAL, network], capture_output=True).returncode < 0:
        raise DrivetoneError(
            f"ONNX Runtime crashes while cores {cores} are offline; choose a power mode with every core online "
            "(nvpmodel), install drivetone on Python 3.11 or later, or install the extra [tflite] and set "
            "runtime: tflite"
        )
