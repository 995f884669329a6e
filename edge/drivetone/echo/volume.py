"""Following a volume control that comes after the point where the reference is taken."""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.complex_products import times_conjugate
from drivetone.dsp.fft import complex_at, power_at
from drivetone.dsp.jit import kernel
from drivetone.echo import TINY_POWER

_BAND_BINS = 16
_LEAST_SIGNIFICANCE = 4.5  # in standard deviations
_LEAST_CHANGE = 0.2  # smaller ones are left to the filter
_LEAST_PREDICTED_BANDS = 0.03  # a prediction that is lost in the error says nothing about the volume
_LEAST_RATIO, _MOST_RATIO = 0.1, 10.0  # for one step; the paths keep their shape through a mute


@kernel
def volume_ratio(errors: Array, echoes: Array) -> float:
    """The echo against its prediction, from one step's two spectra; 1 unless the error plainly follows it."""
    f, (error_a, error_b), (echo_a, echo_b) = np.float32, (errors[0], errors[1]), (echoes[0], echoes[1])
    shared = spread = predicted = 0.0
    for band in range(STEP_SAMPLES // _BAND_BINS):
        first, error, echo, products, squares = band * _BAND_BINS, f(0), f(0), f(0), f(0)
        for k in range(first, first + _BAND_BINS):
            error += power_at(error_a, k) + power_at(error_b, k)
            echo += power_at(echo_a, k) + power_at(echo_b, k)
        weight = f(1) / (error + echo + TINY_POWER)  # bands that the driver fills count for little
        for k in range(first, first + _BAND_BINS):
            a = times_conjugate(complex_at(error_a, k), complex_at(echo_a, k))
            b = times_conjugate(complex_at(error_b, k), complex_at(echo_b, k))
            product = weight * (a.real + b.real)
            products, squares = products + product, squares + product * product
        shared, spread, predicted = shared + float(products), spread + float(squares), predicted + float(weight * echo)
    plain = predicted >= _LEAST_PREDICTED_BANDS and shared * shared > _LEAST_SIGNIFICANCE**2 * spread
    if not plain or abs(shared) < _LEAST_CHANGE * predicted:
        return 1.0
    return min(max(1 + shared / predicted, _LEAST_RATIO), _MOST_RATIO)
