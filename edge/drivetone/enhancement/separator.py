"""The loop at the heart of the cleaner: beams feed a network, and its verdict on each bin refits the beams."""

from typing import NamedTuple

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.dsp.complex_products import scaled
from drivetone.dsp.fft import BIN_COUNT
from drivetone.dsp.jit import kernel
from drivetone.enhancement.beams import ROAD, Beams
from drivetone.enhancement.cues import GROUP_COUNT, GROUP_WIDTHS, SILENT_POWER, frame_cues
from drivetone.enhancement.sources import Sources
from drivetone.enhancement.spectra import BIN_HZ
from drivetone.features.binaural import whole_samples
from drivetone.inference.runtime import Network
from drivetone.separation.mask import OUTPUT_COUNT, PASSENGER_SPEAKS

CANDIDATE_COUNT = 4  # the first microphone and three beams
CHANNEL_COUNT, STATE_SIZE = 48, 128  # of the network's two memories

_GROUP_OF_BIN = np.arange(GROUP_COUNT).repeat(GROUP_WIDTHS).astype(np.uint8)
_UNSTEERED = np.ones(BIN_COUNT, np.complex64)
_NO_SPEECH, _NO_SHARE = np.zeros(BIN_COUNT, np.complex64), np.zeros(BIN_COUNT, np.float32)


class Separation(NamedTuple):
    speech: Array  # (bins,)
    road_share: Array  # the road's usual power over this frame's
    cues: Array  # what the network saw
    candidates: Array  # (CANDIDATE_COUNT, bins), which it mixed


class Separator:
    """One frame's spectra (taps, bins) and its step's two rows of mask output to the driver's spectrum."""

    def __init__(self, network: Network, driver_delay_us: float) -> None:
        self.shift_samples = whole_samples(driver_delay_us)  # by which the pair was aligned
        left_over_us = abs(driver_delay_us) - self.shift_samples * 1e6 / SAMPLE_RATE_HZ
        self._network, self._beams, self._sources = network, Beams(), Sources()
        self._steering = np.exp(-2e-6j * np.pi * left_over_us * BIN_HZ).astype(np.complex64)
        self.reset()

    def reset(self) -> None:
        self._beams.reset()
        self._sources.reset()
        self._memories = [
            np.zeros((1, CHANNEL_COUNT, 1, GROUP_COUNT), np.float32),
            np.zeros((1, 1, STATE_SIZE), np.float32),
        ]
        self._hops = np.zeros((3, OUTPUT_COUNT), np.float32)

    def process(self, spectra: Array, probabilities: Array, seat_known: bool) -> Separation:
        _shift_in(self._hops, probabilities)
        power = _pair_power(spectra)
        levels, beams = self._sources.levels(power), self._beams.process(spectra)
        steering = self._steering if seat_known else _UNSTEERED
        cues = frame_cues(
            spectra, beams, self._beams.null_depths, self._beams.sums, levels, steering, self._hops, seat_known
        )
        output, *self._memories = self._network(cues[None, :, None], *self._memories)
        road_power, passenger_speaks = levels[ROAD], self._hops.item(1, PASSENGER_SPEAKS) * seat_known
        candidates, speech, share, road_share = _mix(spectra, beams, output, power, road_power)
        self._beams.learn(spectra, speech, *self._sources.attribute(power, road_power, share, passenger_speaks))
        return Separation(speech, road_share, cues, candidates)

    def rest(self, spectra: Array, probabilities: Array) -> tuple[Array, Array]:
        """For a frame in which nobody speaks: the road is still learnt, but no beam or network runs.

        Gives the `speech` and `road_share` of a separation.
        """
        _shift_in(self._hops, probabilities)
        power = _pair_power(spectra)
        road_power = self._sources.levels(power)[ROAD]
        self._beams.learn(spectra, _NO_SPEECH, *self._sources.attribute(power, road_power, _NO_SHARE, 0))
        self._beams.refit_next()
        return _NO_SPEECH, road_power / power


@kernel
def _shift_in(hops: Array, newest: Array) -> None:
    for n in range(OUTPUT_COUNT):
        hops[0, n], hops[1, n], hops[2, n] = hops[2, n], newest[0, n], newest[1, n]


@kernel
def _pair_power(spectra: Array) -> Array:
    power = np.empty(BIN_COUNT, np.float32)
    for k in range(BIN_COUNT):
        a, b = spectra[0, k], spectra[1, k]
        power[k] = a.real * a.real + a.imag * a.imag + b.real * b.real + b.imag * b.imag + SILENT_POWER
    return power


@kernel
def _mix(spectra: Array, beams: Array, output: Array, power: Array, road_power: Array) -> tuple[Array, ...]:
    """The network gives each group a gain for every candidate, and then the driver's share of its power.

    Returns the candidates, their mix, and the driver's and the road's shares of each bin.
    """
    candidates, speech = np.empty((CANDIDATE_COUNT, BIN_COUNT), np.complex64), np.zeros(BIN_COUNT, np.complex64)
    spread = np.empty((CANDIDATE_COUNT + 1, BIN_COUNT), np.float32)
    for n in range(len(spread)):
        for k in range(BIN_COUNT):
            spread[n, k] = output[0, n, 0, _GROUP_OF_BIN[k]]
    for n in range(CANDIDATE_COUNT):
        source = beams[n - 1] if n else spectra[0]
        for k in range(BIN_COUNT):
            candidates[n, k] = source[k]
            speech[k] += scaled(source[k], spread[n, k])
    for k in range(BIN_COUNT):
        # The beams are fitted to this speech, so a limit keeps the loop from running away.
        excess = max(np.float32(1), (speech[k].real ** 2 + speech[k].imag ** 2) / (np.float32(4) * power[k]))
        speech[k] = scaled(speech[k], np.float32(1) / np.sqrt(excess))
    return candidates, speech, spread[CANDIDATE_COUNT], road_power / power
