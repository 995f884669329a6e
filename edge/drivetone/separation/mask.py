"""The mask network, with the stages that feed it."""

from typing import NamedTuple

import numpy as np

from drivetone.dsp import BAND_COUNT, HOPS_PER_STEP, Array
from drivetone.dsp.gammatone import BandCovariance
from drivetone.features.binaural import CUE_COUNT, Aligner, BinauralCues
from drivetone.features.talker import Seat
from drivetone.inference.runtime import Network

STATE_SIZE = 128
# Columns of the network's output, after the driver's share of each band's power.
DRIVER_SPEAKS, PASSENGER_SPEAKS, OTHER_SPEAKS = range(BAND_COUNT, BAND_COUNT + 3)  # the last is any seat but theirs
OUTPUT_COUNT = BAND_COUNT + 3


class Analysis(NamedTuple):
    aligned: Array  # (samples, 2)
    band_powers: Array  # (hops, bands)
    cues: Array  # (hops, CUE_COUNT)
    votes: Array  # (hops, VOTE_ROWS, bands)


class Analyser:
    """Whole hops from two microphones (samples, 2) to the mask network's input."""

    def __init__(self, driver_delay_us: float) -> None:
        self._aligner, self._cues = Aligner(driver_delay_us), BinauralCues(driver_delay_us)
        self._bank = BandCovariance()

    def reset(self) -> None:
        for stage in (self._aligner, self._bank, self._cues):
            stage.reset()

    def aim(self, seat: Seat) -> None:
        self._cues.aim(seat)

    def process(self, block: Array, seat_known: bool = True) -> Analysis:
        aligned = self._aligner.process(block, seat_known)
        covariances = self._bank.process(aligned)
        return Analysis(aligned, covariances[:, 0] + covariances[:, 1], *self._cues.process(covariances, seat_known))


class MaskEstimator:
    """Whole steps of cues (hops, CUE_COUNT) to probabilities (hops, OUTPUT_COUNT)."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.reset()

    def reset(self) -> None:
        self._state = np.zeros((1, 1, STATE_SIZE), np.float32)

    def process(self, cues: Array) -> Array:
        if not len(cues):
            return np.empty((0, OUTPUT_COUNT), np.float32)
        output, self._state = self._network(cues.reshape(-1, 1, HOPS_PER_STEP * CUE_COUNT), self._state)
        return output.reshape(-1, OUTPUT_COUNT)
