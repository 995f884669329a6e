"""Finding echo that the filter does not yet explain: its delay, and how strong it is.

The driver's voice makes the error loud, and so does a changed echo path. Only the second keeps one phase against
the reference from step to step.
"""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.complex_products import scaled, times_conjugate
from drivetone.dsp.fft import complex_at, power_at
from drivetone.dsp.jit import inlined, kernel
from drivetone.echo import PARTITION_COUNT, TINY_POWER
from drivetone.echo.history import Played

_KEEP = np.float32(0.88)  # per step: a memory of about a quarter of a second
_TESTED_BINS = 320  # up to 5 kHz
_LEAST_SCORE = 0.2  # unrelated speech and music reach about 0.16
_EAGER_SCORE, _EAGER_STEPS = 0.12, 32  # for the second in which a new echo is likely
_ONSET_RISE = 10  # over the loudest playback so far
_BAND_BINS = 32
_BAND_COUNT = STEP_SAMPLES // _BAND_BINS
_DOUBT_PER_SCORE = 2.0
_FROM_EACH_BAND = 0.05 / _BAND_COUNT  # so that a band in which nothing is played gets no enormous doubt
_MOST_DOUBT = 1e12  # 120 dB from the reference to the microphones; more could overflow
_TO_NEIGHBOUR = 0.15  # an echo straddles partitions, and has a tail


class Evidence:
    def __init__(self, channel_count: int) -> None:
        # Rows: each microphone's cross-spectrum, real and imaginary, and then the power that chance would give them.
        self._sums = np.zeros((channel_count, PARTITION_COUNT, 5 * _TESTED_BINS), np.float32)
        self._scores = np.zeros((channel_count, PARTITION_COUNT))
        self._played_bands = np.zeros((channel_count, PARTITION_COUNT, _BAND_COUNT))
        self._error_bands = np.zeros(_BAND_COUNT)

    def reset(self) -> None:
        self._played_bands[:] = self._error_bands[:] = 0
        self._loudest = 0.0
        self.expect_new_delay()

    def expect_new_delay(self) -> None:
        self._sums[:] = 0
        self._eager_steps = _EAGER_STEPS

    def raise_doubt(self, variances: Array, played: Played, errors: Array, error_power: Array) -> bool:
        """Raise the filter's `variances` at each delay where the error follows the reference. Was there one?

        They come from measured powers alone, so neither the input's gain nor the reference's matters.
        """
        _score(played.spectra, errors, self._sums, self._scores)
        power = _follow_bands(self._played_bands, self._error_bands, played.spectra, error_power)
        self._eager_steps = max(0, self._eager_steps - 1)
        if power > _ONSET_RISE * self._loudest:
            self._loudest, self._eager_steps = power, _EAGER_STEPS
        least_score = _EAGER_SCORE if self._eager_steps else _LEAST_SCORE
        return _raise_variances(variances, self._scores, least_score, self._played_bands, self._error_bands)


@kernel
def _score(spectra: Array, errors: Array, sums: Array, scores: Array) -> None:
    """For each channel and delay, how far the cross-spectrum's power exceeds what random phases would give."""
    whitened, first, second = np.empty(5 * _TESTED_BINS, np.float32), errors[0], errors[1]
    for k in range(_TESTED_BINS):
        # A sine window over the step. Its bare edges would be one click in every bin, and agree by chance.
        a, b = complex_at(first, k + 2) - complex_at(first, k), complex_at(second, k + 2) - complex_at(second, k)
        weight = np.float32(1) / (_pair_power(a, b) + TINY_POWER)
        _store(whitened, k, scaled(a, weight), scaled(b, weight), weight)
    for channel in range(len(sums)):
        for p in range(PARTITION_COUNT):
            x, own, ratio = spectra[p, channel], sums[channel, p], np.float32(0)
            for k in range(_TESTED_BINS):
                (a, b, chance), (new_a, new_b, weight) = _load(own, k), _load(whitened, k)
                # TINY_POWER keeps denormals out
                a = scaled(a, _KEEP) + times_conjugate(new_a, complex_at(x, k + 1)) + complex(TINY_POWER, TINY_POWER)
                b = scaled(b, _KEEP) + times_conjugate(new_b, complex_at(x, k + 1)) + complex(TINY_POWER, TINY_POWER)
                chance = _KEEP * _KEEP * chance + power_at(x, k + 1) * weight + TINY_POWER
                _store(own, k, a, b, chance)
                ratio += _pair_power(a, b) / chance
            scores[channel, p] = ratio / _TESTED_BINS - 1


@inlined
def _pair_power(a: complex, b: complex) -> float:
    return a.real * a.real + a.imag * a.imag + b.real * b.real + b.imag * b.imag


@inlined
def _load(rows: Array, k: int) -> tuple[complex, complex, float]:
    n = _TESTED_BINS
    return complex(rows[k], rows[n + k]), complex(rows[2 * n + k], rows[3 * n + k]), rows[4 * n + k]


@inlined
def _store(rows: Array, k: int, a: complex, b: complex, power: float) -> None:
    n = _TESTED_BINS
    rows[k], rows[n + k], rows[2 * n + k], rows[3 * n + k], rows[4 * n + k] = a.real, a.imag, b.real, b.imag, power


@kernel
def _follow_bands(played_bands: Array, error_bands: Array, spectra: Array, error_power: Array) -> float:
    """Returns the playback's recent power."""
    total = 0.0
    for band in range(_BAND_COUNT):
        error = np.float32(0)
        for k in range(_BAND_BINS):
            error += error_power[band * _BAND_BINS + k]
        error_bands[band] = _KEEP * error_bands[band] + error
    for channel in range(len(played_bands)):
        own, newest = played_bands[channel], spectra[0, channel]
        for p in range(PARTITION_COUNT - 1, 0, -1):
            for band in range(_BAND_COUNT):
                own[p, band] = own[p - 1, band]
        for band in range(_BAND_COUNT):
            power = TINY_POWER
            for k in range(_BAND_BINS):
                power += power_at(newest, band * _BAND_BINS + k)
            own[0, band] = _KEEP * own[0, band] + power
            total += own[0, band]
    return total


@kernel
def _raise_variances(
    variances: Array, scores: Array, least_score: float, played_bands: Array, error_bands: Array
) -> bool:
    found = False
    for channel in range(len(scores)):
        for p in range(PARTITION_COUNT):
            if scores[channel, p] < least_score:
                continue
            found, own = True, played_bands[channel, p]
            least_error, least_played = _FROM_EACH_BAND * sum(error_bands), _FROM_EACH_BAND * sum(own)
            for band in range(_BAND_COUNT):
                path_power = scores[channel, p] * (error_bands[band] + least_error) / (own[band] + least_played)
                for near in range(max(p - 1, 0), min(p + 4, PARTITION_COUNT)):
                    doubt = np.float32(min(_DOUBT_PER_SCORE * path_power, _MOST_DOUBT) * _TO_NEIGHBOUR ** abs(near - p))
                    for k in range(band * _BAND_BINS, (band + 1) * _BAND_BINS):
                        variances[channel, near, k] = max(variances[channel, near, k], doubt)
    return found
