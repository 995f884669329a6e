"""Speech or noise? Two mixtures over how much each band's envelope fluctuates, scored on a source's units alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.papers.binaural.bands import HOP, band_signals, frame_sums, levelled
from drivetone_export.papers.binaural.localiser import FLOOR_QUANTILE, Source
from drivetone_export.papers.binaural.mixtures import Mixtures, fit_mixture
from drivetone_export.papers.sampling import noise_for

# What a fluctuation is measured against. Against the source's own mean it shows the shape of a spectrum, and the few
# units that a talker wins in loud noise have much the noise's shape. They do stand well above their band's floor.
Reference = Literal["source", "floor"]

_COMPONENTS = 32
_TRAINING_SNR_DB, _LEAST_WON_SHARE = (-8, 15), 0.25  # tried on CREMA-D's dev speakers in synthesised noise
_KEEP = np.exp(-1 / (0.010 * SAMPLE_RATE_HZ))
_SMOOTHER = np.array([1 - _KEEP], np.float32), np.array([1, -_KEEP], np.float32)


def fluctuations(bands: Array) -> Array:
    """The mean absolute deviation of each unit's envelope."""
    envelopes = signal.lfilter(*_SMOOTHER, np.maximum(bands, 0) + np.float32(1e-12))
    frames = sliding_window_view(envelopes, 2 * HOP, axis=1)[:, ::HOP]
    return np.array([np.abs(band - band.mean(axis=1, keepdims=True)).mean(axis=1) for band in frames])


def _rows(units: Array, mask: Array, reference: Reference) -> Array:
    """(frames, bands) of logarithms."""
    level = units[mask].mean() if reference == "source" else units.mean()
    rows = np.log(units.T / (level + np.float32(1e-20)) + np.float32(1e-4))
    return rows if reference == "source" else rows - np.quantile(rows, FLOOR_QUANTILE, axis=0)


class Detector:
    def __init__(self, parameters: Array, reference: Reference) -> None:
        self._mixtures, self._reference = Mixtures(parameters), reference

    def __call__(self, units: Array, source: Source) -> float:
        """log p(speech) − log p(noise) of the source's units of `fluctuations`: positive for speech."""
        if not source.mask.any():
            return 0.0
        speech, noise = self._mixtures(_rows(units, source.mask, self._reference), source.mask.T)
        ratio = float((speech - noise).sum())
        # May and others weigh a unit's mean ratio by the source's share of the votes.
        return source.share * ratio / source.mask.sum() if self._reference == "source" else ratio


def train_detector(
    voices: Sequence[Array], noises: Sequence[Array], reference: Reference, rng: np.random.Generator, quick: bool
) -> Array:
    """(speech and noise, components, 65). Each noise should be about as long as an utterance."""

    def alone(sound: Array) -> Array:
        units = fluctuations(band_signals(levelled(sound)))
        return _rows(units, np.ones(units.shape, bool), reference)

    def in_noise(voice: Array) -> Array:
        """The frames that the talker has a hand in. Clean speech stands much further above its floor than these."""
        noise = noise_for(voice, noises[int(rng.integers(len(noises)))], rng.uniform(*_TRAINING_SNR_DB), rng)
        speech, rest = band_signals(voice), band_signals(noise)
        won = frame_sums(np.square(speech)) > frame_sums(np.square(rest))
        return _rows(fluctuations(speech + rest), won, reference)[won.mean(axis=0) >= _LEAST_WON_SHARE]

    classes = map(in_noise if reference == "floor" else alone, voices), map(alone, noises)
    return np.array([fit_mixture(np.concatenate([*rows]), 4 if quick else _COMPONENTS, 0.01, rng) for rows in classes])
