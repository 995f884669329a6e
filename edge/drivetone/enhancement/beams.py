"""Multichannel Wiener filters, fitted to what the driver, the passenger and the road have sounded like so far.

Seats do not move, so each source's covariance is kept for the whole drive and is forgotten only as that source is
heard again. A filter weighs both microphones in two frames, which lets it cancel echoes as well as the direct sound.

The kernels keep rows of complex numbers as `dsp.fft` lays them out.
"""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.complex_products import times, times_conjugate
from drivetone.dsp.fft import BIN_COUNT, complex_at, put
from drivetone.dsp.jit import inlined, kernel

TAP_COUNT = 4
DRIVER, PASSENGER, ROAD, RECENT = range(4)  # the sources; the last is whatever else was heard a moment ago
SOURCE_COUNT = 4
BEAM_COUNT = 5

_MEMORY_FRAMES = np.array([40, 40, 100, 6], np.float32)  # counting only those in which the source fills the bin
PRIOR_FRAMES = np.float32(0.02)
_LOADING = np.float32(3e-4)  # bounds the filters' gain, and lets identical channels through
_REFIT_FRAMES = 2
_B = BIN_COUNT


class Beams:
    """Spectra (taps, bins) to beams (BEAM_COUNT, bins).

    The first three estimate the driver at the first microphone, against the passenger, the road and the recent past,
    each as if that were as loud as the driver. The last two are nulls on the driver and on the passenger.
    """

    def __init__(self) -> None:
        # For each source, the taps' covariance, and in a last column their correlation with the cleaned speech.
        self.sums = np.zeros((SOURCE_COUNT, TAP_COUNT, TAP_COUNT + 1, 2 * _B), np.float32)
        self._filters = np.zeros((BEAM_COUNT, TAP_COUNT, 2 * _B), np.float32)
        self.null_depths = np.zeros((2, BIN_COUNT), np.float32)  # the share of its own source that each null leaves
        self.reset()

    def reset(self) -> None:
        self.sums[:] = self._frames = 0

    def refit_next(self) -> None:
        self._frames = 0

    def process(self, spectra: Array) -> Array:
        if self._frames % _REFIT_FRAMES == 0:
            _fit(self.sums, self._filters, self.null_depths)
        self._frames += 1
        return _apply(self._filters, spectra)

    def learn(self, spectra: Array, speech: Array, weights: Array, unit_powers: Array) -> None:
        """Add a frame to each source by `weights` (sources, bins), with its power counted in `unit_powers`."""
        _accumulate(self.sums, spectra, speech, weights, unit_powers, _MEMORY_FRAMES)


@kernel
def _split(spectrum: Array, row: Array) -> None:
    for k in range(_B):
        put(row, k, spectrum[k])


@kernel
def _apply(filters: Array, spectra: Array) -> Array:
    out, taps = np.empty((BEAM_COUNT, _B), np.complex64), np.empty((TAP_COUNT, 2 * _B), np.float32)
    for tap in range(TAP_COUNT):
        _split(spectra[tap], taps[tap])
    for beam in range(BEAM_COUNT):
        total = np.zeros(2 * _B, np.float32)
        for tap in range(TAP_COUNT):
            weights, heard = filters[beam, tap], taps[tap]
            for k in range(_B):
                put(total, k, complex_at(total, k) + times_conjugate(complex_at(heard, k), complex_at(weights, k)))
        for k in range(_B):
            out[beam, k] = complex_at(total, k)
    return out


@kernel
def _accumulate(sums: Array, spectra: Array, speech: Array, weights: Array, unit_powers: Array, memory: Array) -> None:
    """Only the upper triangles are kept."""
    keep, add = np.empty((SOURCE_COUNT, _B), np.float32), np.empty((SOURCE_COUNT, _B), np.float32)
    taps, product = np.empty((TAP_COUNT + 1, 2 * _B), np.float32), np.empty(2 * _B, np.float32)
    for tap in range(TAP_COUNT + 1):
        _split(speech if tap == TAP_COUNT else spectra[tap], taps[tap])
    for source in range(SOURCE_COUNT):
        rate = np.float32(1) / memory[source]
        for k in range(_B):
            weight = weights[source, k] if weights[source, k] > 1e-6 else np.float32(0)  # no denormals
            keep[source, k], add[source, k] = np.float32(1) - weight * rate, weight / unit_powers[source, k]
    for row in range(TAP_COUNT):
        for column in range(row, TAP_COUNT + 1):
            first, second = taps[row], taps[column]
            for k in range(_B):
                put(product, k, times_conjugate(complex_at(first, k), complex_at(second, k)))
            for source in range(SOURCE_COUNT):
                total = sums[source, row, column]
                for k in range(_B):
                    kept, added = keep[source, k], add[source, k]
                    total[k] = kept * total[k] + added * product[k]
                    total[_B + k] = kept * total[_B + k] + added * product[_B + k]


@kernel
def _fit(sums: Array, filters: Array, null_depths: Array) -> None:
    system = np.empty((TAP_COUNT, TAP_COUNT + 1, 2 * _B), np.float32)
    for rival in (PASSENGER, ROAD, RECENT):
        _clear(system)
        _add_source(system, sums[DRIVER], 1)
        _add_source(system, sums[rival], 0)
        _solve(system, filters[rival - 1])
    for source in (DRIVER, PASSENGER):
        # What is left of the second microphone after predicting it from the other taps.
        _clear(system)
        _add_source(system, sums[source], 0)
        for row in range(TAP_COUNT):
            for n in range(2 * _B):
                system[row, TAP_COUNT, n] = row == 1 and n < _B
        unscaled, depths = np.empty((TAP_COUNT, 2 * _B), np.float32), null_depths[source]
        _solve(system, unscaled)
        for k in range(_B):
            depths[k] = np.float32(1) / unscaled[1, k]
        for tap in range(TAP_COUNT):
            _scale(unscaled[tap], depths, filters[SOURCE_COUNT - 1 + source, tap])


@kernel
def _clear(system: Array) -> None:
    flat = system.reshape(-1)
    for n in range(len(flat)):  # a slice would be filled one number at a time
        flat[n] = 0


@kernel
def _add_source(system: Array, sums: Array, is_wanted: int) -> None:
    """Add a source at unit power. One that has not been heard yet is taken as unrelated from tap to tap."""
    scale = np.empty(_B, np.float32)
    for k in range(_B):
        scale[k] = np.float32(1) / (sums[0, 0, k] + sums[1, 1, k] + np.float32(2) * PRIOR_FRAMES)
    for row in range(TAP_COUNT):
        for column in range(row, TAP_COUNT + 1):
            target, source = system[row, column], sums[row, column]
            for k in range(_B):
                target[k] += scale[k] * source[k]
                target[_B + k] += scale[k] * source[_B + k]
        for k in range(_B):
            system[row, row, k] += _LOADING + PRIOR_FRAMES * scale[k]
    if is_wanted:
        for k in range(_B):
            system[0, TAP_COUNT, k] += PRIOR_FRAMES * scale[k]


@kernel
def _solve(system: Array, solution: Array) -> None:
    """Gaussian elimination of a positive definite system in every bin. Its last column is the right-hand side."""
    factor, inverse = np.empty(2 * _B, np.float32), np.empty((TAP_COUNT, _B), np.float32)
    for pivot in range(TAP_COUNT):
        for k in range(_B):
            inverse[pivot, k] = np.float32(1) / max(system[pivot, pivot, k], _LOADING)
        for row in range(pivot + 1, TAP_COUNT):
            for k in range(_B):
                factor[k] = system[pivot, row, k] * inverse[pivot, k]
            for k in range(_B):
                factor[_B + k] = -system[pivot, row, _B + k] * inverse[pivot, k]
            for column in range(row, TAP_COUNT + 1):
                _subtract_product(system[row, column], factor, system[pivot, column])
    for row in range(TAP_COUNT - 1, -1, -1):
        for column in range(row + 1, TAP_COUNT):
            _subtract_product(system[row, TAP_COUNT], system[row, column], solution[column])
        _scale(system[row, TAP_COUNT], inverse[row], solution[row])


@inlined
def _scale(row: Array, gains: Array, out: Array) -> None:
    for k in range(_B):
        out[k], out[_B + k] = row[k] * gains[k], row[_B + k] * gains[k]


@inlined
def _subtract_product(target: Array, first: Array, second: Array) -> None:
    for k in range(_B):
        put(target, k, complex_at(target, k) - times(complex_at(first, k), complex_at(second, k)))
