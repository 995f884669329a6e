"""The natural logarithm and its inverse in single precision, for kernels. Numba's own do not vectorise."""

import numpy as np

from drivetone.dsp.jit import inlined

_LN_2 = np.float32(np.log(2))
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF_BITS = np.float32(np.sqrt(0.5)).view(np.int32)


@inlined
def log(value: float) -> np.float32:
    """Of a normal, positive number: its exponent, and the series of 2 artanh for what is left."""
    f, bits = np.float32, np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _FRACTION_BITS)
    near_one = np.int32(bits - (exponent << _FRACTION_BITS)).view(np.float32)
    s = (near_one - f(1)) / (near_one + f(1))
    return f(exponent) * _LN_2 + s * (f(2) + s * s * (f(2 / 3) + s * s * (f(2 / 5) + s * s * f(2 / 7))))


@inlined
def exp(value: float) -> float:
    """Of a number within ±87: a power of two, and Taylor's series for what is left."""
    f, exponent = np.float32, np.floor(value / _LN_2 + np.float32(0.5))
    x = value - exponent * _LN_2
    series = f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * (f(1 / 24) + x * (f(1 / 120) + x * f(1 / 720))))))
    return series * np.int32((np.int32(exponent) + _EXPONENT_BIAS) << _FRACTION_BITS).view(np.float32)
