"""Fourier transforms of two steps of two channels, for kernels. Numba has none, and NumPy's cost most in the call.

A spectrum is a float32 row of BIN_COUNT real parts and then the imaginary ones, so that loops over it vectorise.
The transform is Pease's (1968), whose five radix-4 passes all have one shape.
"""

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.complex_products import scaled, times
from drivetone.dsp.jit import inlined, kernel

FRAME_SAMPLES = 2 * STEP_SAMPLES
BIN_COUNT = STEP_SAMPLES + 1

_N, _QUARTER, _PASSES = FRAME_SAMPLES, FRAME_SAMPLES // 4, 5
_SPARE = 2 * _N  # where the second half of the work array starts; the passes go back and forth
_RUNS = 4 ** np.arange(_PASSES)[:, None, None]
_ANGLES = -2 * np.pi / _N * np.arange(1, 4)[:, None] * (np.arange(_QUARTER) // _RUNS * _RUNS)
_TURNS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=2).astype(np.float32)
_PLACES = (_SPARE + np.arange(_N).reshape([4] * _PASSES).T.ravel()).astype(np.uint16)  # results come digit-reversed


def as_rows(spectra: Array) -> Array:
    """Complex (..., BIN_COUNT) in this module's layout."""
    return np.concatenate((spectra.real, spectra.imag), axis=-1, dtype=np.float32)


@inlined
def complex_at(row: Array, k: int) -> complex:
    return complex(row[k], row[BIN_COUNT + k])


@inlined
def power_at(row: Array, k: int) -> float:
    return row[k] * row[k] + row[BIN_COUNT + k] * row[BIN_COUNT + k]  # type: ignore[no-any-return]


@inlined
def put(row: Array, k: int, value: complex) -> None:
    row[k], row[BIN_COUNT + k] = value.real, value.imag


@kernel
def forward(frames: Array, spectra: Array) -> None:
    """Real frames (2, FRAME_SAMPLES) into `spectra` (2, 2 * BIN_COUNT).

    One complex transform serves both, so each gets rounding errors from the other. A frame of zeros gets none.
    """
    work, first_sounds, second_sounds = np.empty(2 * _SPARE, np.float32), False, False
    for n in range(_N):
        work[n], work[_N + n] = frames[0, n], frames[1, n]
        first_sounds, second_sounds = first_sounds | (work[n] != 0), second_sounds | (work[_N + n] != 0)
    _transform(work)
    first, second = spectra[0], spectra[1]
    first_gain, second_gain = np.float32(first_sounds / 2), np.float32(second_sounds / 2)
    for k in range(BIN_COUNT):
        up, down = _load(work, _PLACES[k]), _load(work, _PLACES[-k & (_N - 1)])
        put(first, k, scaled(complex(up.real + down.real, up.imag - down.imag), first_gain))
        put(second, k, scaled(complex(up.imag + down.imag, down.real - up.real), second_gain))


@kernel
def inverse(spectra: Array, frames: Array) -> None:
    """The last `frames.shape[1]` samples. As in NumPy, the first and last bins' imaginary parts are ignored."""
    work, first, second = np.empty(2 * _SPARE, np.float32), spectra[0], spectra[1]
    for k in range(1, STEP_SAMPLES):  # the forward transform of a reversed spectrum is the inverse
        a, b = complex_at(first, k), complex_at(second, k)
        _store(work, _N - k, complex(a.real - b.imag, a.imag + b.real))
        _store(work, k, complex(a.real + b.imag, b.real - a.imag))
    _store(work, 0, complex(first[0], second[0]))
    _store(work, STEP_SAMPLES, complex(first[STEP_SAMPLES], second[STEP_SAMPLES]))
    _transform(work)
    places = _PLACES[_N - frames.shape[1] :]
    for n in range(len(places)):
        value = _load(work, places[n])
        frames[0, n], frames[1, n] = value.real * np.float32(1 / _N), value.imag * np.float32(1 / _N)


@inlined
def _load(work: Array, at: int) -> complex:
    return complex(work[at], work[_N + at])


@inlined
def _store(work: Array, at: int, value: complex) -> None:
    work[at], work[_N + at] = value.real, value.imag


@inlined
def _turned(value: complex, number: int, output: int, n: int) -> complex:
    return times(value, complex(_TURNS[number, output - 1, 0, n], _TURNS[number, output - 1, 1, n]))


@inlined
def _pass(work: Array, source: int, target: int, number: int) -> None:
    for n in range(_QUARTER):
        a, b = _load(work, source + n), _load(work, source + _QUARTER + n)
        c, d = _load(work, source + 2 * _QUARTER + n), _load(work, source + 3 * _QUARTER + n)
        crossed = complex(b.imag - d.imag, d.real - b.real)
        _store(work, target + 4 * n, (a + c) + (b + d))
        _store(work, target + 4 * n + 1, _turned((a - c) + crossed, number, 1, n))
        _store(work, target + 4 * n + 2, _turned((a + c) - (b + d), number, 2, n))
        _store(work, target + 4 * n + 3, _turned((a - c) - crossed, number, 3, n))


@kernel
def _transform(work: Array) -> None:
    for number in range(_PASSES):
        if number % 2:
            _pass(work, _SPARE, 0, number)
        else:
            _pass(work, 0, _SPARE, number)
