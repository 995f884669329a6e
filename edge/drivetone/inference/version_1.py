"""Bundles of format version 1, made to look like version 2."""

from typing import Any

import numpy as np

from drivetone.dsp import HOPS_PER_STEP, Array
from drivetone.features.binaural import HOP_CUE_COUNT
from drivetone.inference.manifest import MANNER_GAIN, VOICE_SIZE
from drivetone.inference.runtime import Network

# They hold no statistics of voices. These are typical of their calibrated logits.
_SHIFT, _WITHIN_VARIANCE, _BETWEEN_VARIANCE = 4.0, 1.1, 1.0
_CAUTION = 0.85  # they stray more in calm speech than later bundles, so the same anger is fewer deviations
_NEVER = -30.0  # as a logit


def upgraded_manifest(values: dict[str, Any]) -> dict[str, Any]:
    """Raises LookupError, TypeError or ValueError for a damaged one."""
    upgraded, count = dict(values), len(values["labels"])
    calm_logits = upgraded.pop("calm_logits")
    for kind in ("provisional", "final"):
        calibration = dict(values[kind])
        usual = np.subtract(calm_logits, calibration.pop("offsets")).tolist()
        upgraded[kind] = calibration | {"usual": usual, "calm_logits": calm_logits}
    centring = np.eye(count) - 1 / count
    upgraded["variation"] = {
        "shifts": (_SHIFT * (centring - centring[values["labels"].index(values["calm_label"])])).tolist(),
        "within": (_WITHIN_VARIANCE * centring).tolist(),
        "between": (_BETWEEN_VARIANCE * centring).tolist(),
        "caution": _CAUTION,
        "same_voice": -1,
        "same_voice_after_pause": -1,
    }
    return upgraded


class Upgraded:
    """One of their networks, with the inputs and outputs of version 2."""

    def __init__(self, role: str, stored: Network) -> None:
        self.stored, self._is_mask = stored, role == "mask"

    def __call__(self, *inputs: Array) -> list[Array]:
        return self._mask(*inputs) if self._is_mask else self._emotion(*inputs)

    def _mask(self, cues: Array, state: Array) -> list[Array]:
        """It has no talker's cues, and knows of no other speaker than the front passenger."""
        known = cues.reshape(len(cues), HOPS_PER_STEP, -1)[..., :HOP_CUE_COUNT]
        output, state = self.stored(known.reshape(len(cues), 1, -1), state)
        hops = output.reshape(len(cues), HOPS_PER_STEP, -1)
        return [np.concatenate([hops, hops[..., -1:]], axis=2).reshape(len(cues), 1, -1), state]

    def _emotion(self, frames: Array) -> list[Array]:
        """Its last logit is one more class, for no words. It knows neither whispers nor voices."""
        logits = self.stored(frames)[0][0]
        wordless = logits[-1] - np.logaddexp.reduce(logits[:-1])
        return [np.r_[logits[:-1], wordless / MANNER_GAIN, _NEVER, np.zeros(VOICE_SIZE)].astype(np.float32)[None]]
