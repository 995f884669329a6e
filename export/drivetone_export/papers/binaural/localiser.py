"""One mixture of ITD and ILD for each band and azimuth, and the sources that they find."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.papers.binaural.bands import band_signals, frame_sums, levelled
from drivetone_export.papers.binaural.cues import interaural_cues
from drivetone_export.papers.binaural.mixtures import Mixtures, fit_mixture, unit_log_likelihoods
from drivetone_export.papers.binaural.receivers import Receiver, heard
from drivetone_export.papers.binaural.room import POSITIONS_M, room_response
from drivetone_export.scenes.spectra import amplitude

_COMPONENTS = 15
_OFFSETS_DEG = (-40, -30, -20, -10, -5, 5, 10, 20, 30, 40)
_RATIOS_DB = (20, 10, 0)
_DISTANCES_M = (0.5, 1.0, 2.0)
_ACTIVE_SHARE = 1e-3  # of the power of the band's loudest unit
FLOOR_QUANTILE = 0.2
_CLEAR_OF_FLOOR = 4  # times its power; tried on CREMA-D's dev speakers in simulated rooms and in synthesised noise


class Source(NamedTuple):
    azimuth_deg: float  # of its peak; positive towards the second channel
    share: float  # of the votes
    mask: Array  # the units that are its own
    placed_deg: float  # from every band of the frames that it is heard in


class Localiser:
    def __init__(self, parameters: Array, votes_per_frame: int) -> None:
        """Each frame's bands vote in that many groups of neighbours."""
        self._votes_per_frame = votes_per_frame
        self._per_band = [Mixtures(band) for band in parameters]
        self._azimuths_deg = np.linspace(-90, 90, parameters.shape[1])

    def __call__(self, left: Array, right: Array) -> list[Source]:
        """A source for each peak of the histogram of the votes, the highest first."""
        scores = unit_log_likelihoods(self._per_band, interaural_cues(left, right))
        sounding = frame_sums(np.square(left[::4]).sum(axis=0) + np.square(right[::4]).sum(axis=0))
        groups = scores.reshape(len(scores), self._votes_per_frame, -1, scores.shape[2]).sum(axis=2)
        votes = groups.argmax(axis=0)[:, sounding >= 1e-9 * sounding.max()].ravel()  # digital silence has no vote
        histogram = np.bincount(votes, minlength=len(scores)) / len(votes)
        peaks = signal.find_peaks(np.pad(histogram, 1))[0] - 1
        peaks = peaks[np.argsort(-histogram[peaks], kind="stable")]
        owners = scores[peaks].argmax(axis=0)
        heights, sources = _heights(left, right), []
        for index, peak in enumerate(peaks):
            # Echoes split a talker among peaks, whose units each confirm their own. Whole frames have no such bias.
            weights = heights * (heights * (owners == index)).sum(axis=0)
            placed = np.tensordot(scores, weights).argmax() if weights.any() else peak
            azimuth_deg, placed_deg = self._azimuths_deg[[peak, placed]].tolist()
            sources.append(Source(azimuth_deg, float(histogram[peak]), owners == index, placed_deg))
        return sources


def _heights(left: Array, right: Array) -> Array:
    """How far each unit stands clear of its band's floor, as a logarithm. Steady noise has 0."""
    powers = frame_sums(np.square(left) + np.square(right))
    floors = np.quantile(powers, FLOOR_QUANTILE, axis=1, keepdims=True) + 1e-9 * powers.max() + 1e-30
    return np.log(np.maximum(powers / (_CLEAR_OF_FLOOR * floors), 1))


def train_localiser(receiver: Receiver, voices: Sequence[Array], rng: np.random.Generator, quick: bool) -> Array:
    """Multi-condition training: (bands, azimuths, components, 5)."""
    azimuths_deg, components, tolerance = (np.r_[-90:91:30], 2, 0.1) if quick else (np.r_[-90:91:5], _COMPONENTS, 3e-4)
    conditions = list(product(_OFFSETS_DEG, _RATIOS_DB))[:: 14 if quick else 1]
    speech = np.concatenate(voices)
    mixtures, seed = [], rng.integers(2**63)
    for azimuth_deg in azimuths_deg:
        draws = np.random.default_rng(seed)  # the same words, places and gains, so that only the azimuth differs
        trials = [_trial(receiver, speech, azimuth_deg, *condition, draws) for condition in conditions]
        cues, kept = (np.concatenate(part, axis=1) for part in zip(*trials, strict=True))
        mixtures.append([fit_mixture(c[k], components, tolerance, rng) for c, k in zip(cues, kept, strict=True)])
    return np.array(mixtures).swapaxes(0, 1)


def _trial(
    receiver: Receiver, speech: Array, azimuth_deg: float, offset_deg: float, ratio_db: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The cues of a second of two talkers in the room, and the units where the target is active and the louder."""
    position_m, distance_m = POSITIONS_M[rng.integers(len(POSITIONS_M))], rng.choice(_DISTANCES_M)
    gains = np.array([[1], [amplitude(rng.normal(0, receiver.mismatch_db))]], np.float32)

    def talker(at_deg: float, level_db: float) -> Array:
        words = speech.take(rng.integers(len(speech)) + np.arange(SAMPLE_RATE_HZ), mode="wrap")
        ears = levelled(heard(words, room_response(receiver, position_m, at_deg, distance_m))) * gains
        return np.stack([band_signals(ear * amplitude(level_db)) for ear in ears])

    target, rival = talker(azimuth_deg, 0), talker(azimuth_deg + offset_deg, -ratio_db)
    power, rival_power = (frame_sums(np.square(bands)).sum(axis=0) for bands in (target, rival))
    kept = (power >= rival_power) & (power >= _ACTIVE_SHARE * power.max(axis=1, keepdims=True))
    return interaural_cues(*(target + rival)), kept
