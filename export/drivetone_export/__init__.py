"""The workstation side of drivetone: corpora, simulated cabins, training, evaluation and packaging."""

import drivetone  # noqa: F401 (turns ONNX Runtime's telemetry off before anything here loads it)
