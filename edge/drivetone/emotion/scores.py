"""The arithmetic of scores, shared with calibration at export."""

import numpy as np

from drivetone.dsp import Array
from drivetone.inference.manifest import Calibration, Role


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def combine(calibration: Calibration, outputs: dict[Role, Array]) -> tuple[Array, Array]:
    """The networks' logits to calibrated logits for the labels, and the probability that there were no words."""
    logits = np.sum([weight * outputs[role].astype(np.float64) for role, weight in calibration.weights.items()], axis=0)
    labelled = logits[..., :-1] + calibration.offsets
    # The weights' sum is a temperature that was fitted for the labels alone.
    wordless = softmax(logits / sum(calibration.weights.values()))[..., -1]
    return labelled - labelled.mean(axis=-1, keepdims=True), wordless
