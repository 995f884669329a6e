"""Reading a departure from the driver's usual voice: as arousal and valence, and as evidence for each emotion."""

import numpy as np

from drivetone.dsp import Array
from drivetone.emotion.reference import Departure
from drivetone.inference.manifest import Manifest

# Where the categories are commonly placed in the plane of arousal and valence. No listener rated these dimensions.
_PLACES = {
    "angry": (0.9, -0.8),
    "boredom": (-0.7, -0.3),
    "disgust": (0.2, -0.7),
    "fear": (0.6, -0.6),
    "happy": (0.7, 0.9),
    "sad": (-0.6, -0.6),
    "surprise": (0.7, 0.3),
}
_STEADYING = 6  # most speech is calm, so its noise counts for more than any one emotion's place
# Joy and anger sound alike, so part of the one is taken from the other. Quiet anger also shows as fear or disgust.
_RIVALRY, _KINSHIP = 0.26, 0.75
_LOMBARD_SPREADS, _LOMBARD_RISE_DB = 0.9, (4, 14)  # people raise their voices as the car speeds up
_TYPICAL_S, _LONG_S, _LENGTH_POWER = 2, 3.5, 0.2  # the words average out of a longer utterance, so it strays less


def valence_of(label: str) -> float:
    return _PLACES.get(label, (0, 0))[1]


class Affect:
    def __init__(self, manifest: Manifest) -> None:
        self._labels, self._calm_label = manifest.labels, manifest.calm_label
        self._caution = manifest.variation.caution
        known = [label in _PLACES and label != manifest.calm_label for label in manifest.labels]
        places = np.array([_PLACES.get(label, (0, 0)) for label in manifest.labels]) * np.array(known)[:, None]
        arousal, valence = (np.outer(own, own) for own in places.T)
        self._rivals, self._kin = valence < 0, (valence > 0) & (arousal > 0) & ~np.eye(len(places), dtype=bool)
        self._sum_spreads = np.hypot(1, _KINSHIP * self._kin.any(axis=1))
        shifts = np.array(manifest.variation.shifts)[known]
        # The linear reading that best puts each category in its place, despite the noise in ordinary speech.
        scatter = shifts.T @ shifts + _STEADYING * np.array(manifest.variation.within)
        self._reading: Array | None = np.linalg.pinv(scatter, 1e-4) @ shifts.T @ places[known] if any(known) else None

    def arousal_and_valence(self, departure: Departure) -> tuple[float, float] | tuple[None, None]:
        """None for a bundle whose labels have no known place."""
        if self._reading is None:
            return None, None
        arousal, valence = np.tanh(departure.logits @ self._reading).round(3).tolist()
        return arousal, valence

    def evidence(self, departure: Departure, speech_s: float) -> dict[str, float]:
        """How many of this driver's own standard deviations the utterance lies towards each emotion."""
        deviations = np.max([self._deviations(own) for own in (departure, departure.from_others) if own], axis=0)
        deviations *= (min(speech_s, _LONG_S) / _TYPICAL_S) ** _LENGTH_POWER
        allowance = np.interp(departure.noise_rise_db, _LOMBARD_RISE_DB, (0, _LOMBARD_SPREADS))
        values = (deviations - allowance).round(2).tolist()
        return {label: value for label, value in zip(self._labels, values, strict=True) if label != self._calm_label}

    def _deviations(self, departure: Departure) -> Array:
        logits = departure.logits
        own = logits + _KINSHIP * np.minimum(self._kin @ logits, np.maximum(logits, 0))
        own = (own - _RIVALRY * (self._rivals * own).max(axis=1)) / self._sum_spreads
        return own / departure.spreads / self._caution
