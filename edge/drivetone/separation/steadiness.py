"""A cheap test that the cabin holds nothing but steady noise.

It never adapts to a restless background: each band may stray from its recent level only as far as chance takes
Gaussian noise. So music keeps failing the test, and cannot make it less sensitive to a voice.
"""

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.fft import BIN_COUNT, FRAME_SAMPLES, forward, power_at
from drivetone.dsp.jit import kernel
from drivetone.dsp.logarithms import log

_BANDS = 24
_EDGES = ((np.geomspace(550, 7900, _BANDS + 1) - 400) * FRAME_SAMPLES / SAMPLE_RATE_HZ).astype(np.uint16)  # in bins
_SPREADS = np.sqrt(1 / np.diff(_EDGES) + 0.01).astype(np.float32)  # of a band's log power in steady noise
_SHARES = _SPREADS**-2 / np.sum(_SPREADS**-2)
_FROM_EDGE = np.minimum(np.arange(FRAME_SAMPLES), np.arange(FRAME_SAMPLES)[::-1]) / FRAME_SAMPLES
_WINDOW = (np.sin(np.pi * np.minimum(2 * _FROM_EDGE, 0.5)) ** 2).astype(np.float32)  # Tukey's, as frames do not overlap
_TINY_POWER = np.float32(1e-12)

_FAST, _SLOW = np.float32(0.6), np.float32(0.05)  # in each frame: the present level, and that of the last second
_SWELL = np.float32(0.9)  # this much of a change that all bands share is put down to the road
_FALL_WEIGHT = np.float32(0.5)  # a fall counts too: after a loud sound, the usual level would hide a soft one
_FREE_SPREADS, _MOST_SURPRISE = np.float32(0.8), 3.0

_STATE = np.dtype(
    [
        ("frames", np.float32, (2, FRAME_SAMPLES)),
        ("present", np.float32, (_BANDS,)),
        ("usual", np.float32, (_BANDS,)),
        ("steps", np.int64),
        ("steady_steps", np.int64),
    ],
    align=True,
)


class SteadinessWatch:
    """Whole steps (samples, 2) to the number of steps for which the sound has been steady, after each of them."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, block: Array) -> Array:
        return _follow(block.reshape(-1), self._state)  # type: ignore[no-any-return]


@kernel
def _follow(interleaved: Array, states: Array) -> Array:
    state, found = states[0], np.empty(len(interleaved) // (2 * STEP_SAMPLES), np.int64)
    frames, spectra = state["frames"], np.empty((2, 2 * BIN_COUNT), np.float32)
    for step in range(len(found)):
        offset, samples = state["steps"] % 2 * STEP_SAMPLES, interleaved[2 * step * STEP_SAMPLES :]
        first, second, window = frames[0, offset:], frames[1, offset:], _WINDOW[offset:]
        for n in range(STEP_SAMPLES):
            first[n], second[n] = window[n] * samples[2 * n], window[n] * samples[2 * n + 1]
        state["steps"] += 1
        state["steady_steps"] += 1
        if offset:
            forward(frames, spectra)
            if _surprise(spectra, state["present"], state["usual"], state["steps"] // 2) > _MOST_SURPRISE:
                state["steady_steps"] = 0
        found[step] = state["steady_steps"]
    return found


@kernel
def _surprise(spectra: Array, present: Array, usual: Array, frame_count: int) -> float:
    """How far the bands' log powers have strayed from their usual ones."""
    f, powers = np.float32, np.empty(BIN_COUNT, np.float32)
    first, second, swell, surprise = spectra[0], spectra[1], f(0), f(0)
    for k in range(BIN_COUNT):
        powers[k] = power_at(first, k) + power_at(second, k)
    for band in range(_BANDS):
        power = _TINY_POWER
        for k in range(np.uint64(_EDGES[band]), np.uint64(_EDGES[band + 1])):
            power += powers[k]
        present[band] += max(_FAST, f(1 / frame_count)) * (log(power) - present[band])
        usual[band] += max(_SLOW, f(1 / frame_count)) * (present[band] - usual[band])
        swell += _SWELL * _SHARES[band] * (present[band] - usual[band])
    for band in range(_BANDS):
        rise = (present[band] - usual[band] - swell) / _SPREADS[band]
        surprise += max(max(rise, -_FALL_WEIGHT * rise) - _FREE_SPREADS, f(0)) ** 2
    return float(surprise)
