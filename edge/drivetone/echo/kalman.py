"""The echo paths, as a partitioned-block frequency-domain Kalman filter (Kuech, Mabande and Enzner 2014)."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.complex_products import scaled, times, times_conjugate
from drivetone.dsp.fft import BIN_COUNT, FRAME_SAMPLES, complex_at, forward, inverse, power_at, put
from drivetone.dsp.jit import kernel
from drivetone.echo import PARTITION_COUNT
from drivetone.echo.history import Played

_DISTURBANCE_RATE = np.float32(0.3)
_OBSERVED_SHARE = np.float32(0.45)  # one half of the frame is observed, and speech repeats itself a little
_DRIFT = np.float32(1e-5)  # of a path's power, per step


class EchoPaths:
    """From each channel to each microphone. The microphones share one variance, and so adapt alike.

    A partition is closed, costs nothing and subtracts nothing until its variance is raised from outside.
    """

    def __init__(self, channel_count: int) -> None:
        self._weights = np.zeros((channel_count, PARTITION_COUNT, 2, 2 * BIN_COUNT), np.float32)
        self.variances = np.zeros((channel_count, PARTITION_COUNT, BIN_COUNT), np.float32)
        self._disturbance = np.zeros(BIN_COUNT, np.float32)
        self._unconstrained = np.zeros((channel_count, PARTITION_COUNT))
        self.reset()

    def reset(self) -> None:
        self._weights[:] = self.variances[:] = self._disturbance[:] = self._unconstrained[:] = 0

    def power(self) -> Array:
        """The paths' power gain in each bin, (channels, bins)."""
        return np.square(self._weights).reshape(len(self._weights), -1, BIN_COUNT).sum(axis=1)

    def predict(self, played: Played, echo: Array) -> None:
        """Fill in the echo of this step, (2, samples)."""
        _predict(self._weights, self.variances, played.spectra, echo)

    def scale(self, gain: float) -> None:
        self._weights *= gain
        self.variances *= gain**2

    def learn(self, played: Played, errors: Array, error_power: Array, missed: Array) -> bool:
        """Take this step's two error spectra, and fill in the power of the echo that they probably hold.

        Returns whether any partition is open.
        """
        state = self._weights, self.variances, self._disturbance, self._unconstrained
        return _learn(*state, played.spectra, errors, error_power, missed)  # type: ignore[no-any-return]


@kernel
def _predict(weights: Array, variances: Array, spectra: Array, echo: Array) -> None:
    echoes = np.zeros((2, 2 * BIN_COUNT), np.float32)
    for channel in range(len(weights)):
        for p in range(PARTITION_COUNT):
            for side in range(2 if variances[channel, p, 0] else 0):
                x, w, total = spectra[p, channel], weights[channel, p, side], echoes[side]
                for k in range(BIN_COUNT):
                    put(total, k, complex_at(total, k) + times(complex_at(w, k), complex_at(x, k)))
    inverse(echoes, echo)


@kernel
def _learn(
    weights: Array,
    variances: Array,
    disturbance: Array,
    moved: Array,
    spectra: Array,
    errors: Array,
    error_power: Array,
    missed: Array,
) -> bool:
    reciprocal, is_open = np.empty(BIN_COUNT, np.float32), False
    for k in range(BIN_COUNT):
        missed[k] = 0
    for channel in range(len(weights)):
        for p in range(PARTITION_COUNT):
            if variances[channel, p, 0]:
                x, is_open = spectra[p, channel], True
                for k in range(BIN_COUNT):
                    missed[k] += variances[channel, p, k] * power_at(x, k)
    for k in range(BIN_COUNT):
        disturbance[k] += _DISTURBANCE_RATE * (error_power[k] - disturbance[k])
        reciprocal[k] = np.float32(1) / (missed[k] + disturbance[k])
    worst = (0, 0)
    for channel in range(len(weights)):
        for p in range(PARTITION_COUNT):
            if variances[channel, p, 0]:
                own = weights[channel, p], variances[channel, p], spectra[p, channel]
                moved[channel, p] += _update(*own, errors, reciprocal)
            worst = (channel, p) if moved[channel, p] > moved[worst] else worst
    # Each partition must stay one step long. Trimming only the one that has changed most is nearly as good.
    if moved[worst]:
        _trim(weights[worst])
        moved[worst] = 0
    return is_open


@kernel
def _update(weights: Array, variances: Array, x: Array, errors: Array, reciprocal: Array) -> float:
    """One partition's. Returns how far it has moved."""
    steps, shares = np.empty(BIN_COUNT, np.float32), np.float32(0)
    for k in range(BIN_COUNT):
        steps[k] = variances[k] * reciprocal[k]
        share = steps[k] * power_at(x, k)
        variances[k] *= np.float32(1) - _OBSERVED_SHARE * share
        shares += share
    for side in range(2):
        w, error = weights[side], errors[side]
        for k in range(BIN_COUNT):
            put(w, k, complex_at(w, k) + times_conjugate(complex_at(error, k), scaled(complex_at(x, k), steps[k])))
            variances[k] += _DRIFT * power_at(w, k)
    return float(shares)


@kernel
def _trim(weights: Array) -> None:
    responses = np.empty((2, FRAME_SAMPLES), np.float32)
    inverse(weights, responses)
    for side in range(2):
        for n in range(STEP_SAMPLES, FRAME_SAMPLES):
            responses[side, n] = 0
    forward(responses, weights)
