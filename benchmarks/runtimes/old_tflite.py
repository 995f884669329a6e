"""Replay with the built wheel on tflite-runtime 2.14 under NumPy 1, and compare the events with ONNX's here.

Needs Python 3.10 or 3.11, the last that tflite-runtime was built for.
"""

import sys

from replays import built_wheel, compare_with_native, parse_arguments, pip, run

_VERSIONS = "import numpy, tflite_runtime as t; print(f'tflite-runtime {t.__version__} and NumPy {numpy.__version__}')"


def main():
    arguments = parse_arguments(__doc__)
    wheel, python = built_wheel(arguments.work), arguments.work / "old-tflite" / "bin" / "python"
    if not python.exists():
        run(sys.executable, "-m", "venv", python.parent.parent)
    pip("install", "--force-reinstall", "--no-deps", wheel, python=python)
    pip("install", wheel, "tflite-runtime==2.14.0", "numpy<2", python=python)
    return compare_with_native(arguments, run(python, "-I", "-c", _VERSIONS).strip(), [python, "-I"], ["tflite"])


if __name__ == "__main__":
    sys.exit(main())
