"""Noticing that one microphone is wired the other way round.

Two things have a known sign at any pair in a cabin. Rumble whose wavelength is several times the spacing reaches both
microphones in phase. A wide-band sound, such as a voice, gives a whitened cross-correlation whose tallest peak is
positive, wherever it comes from. Each votes four times a second. A tone fills too few bins to carry either vote, and
wind, which the capsules do not share, abstains.

Door loudspeakers in antiphase are the hard case, as a good pair midway between them really does hear opposite
signs. So a trough is a voice's only at a delay that a seat could give, and rumble is the road's only while it is steady
and no loudspeaker stands out above it.
"""

from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel
from drivetone.features.binaural import MAX_DELAY_US, delay_us
from drivetone.health.low_band import (
    BIN_COUNT,
    BIN_HZ,
    COSINE,
    FIRST_POWER,
    LOW_RATE_HZ,
    LOW_SAMPLES,
    SINE,
    TINY_POWER,
    LowBand,
)

_VOTE_STEPS = 8
_WIDE_US = 600  # a pair with longer delays than this shares no road noise in _HIGH_BINS
_LAG_US, _CENTRAL_LAGS = 62.5, 6
_LAG_TURNS = 2e-6 * np.pi * np.arange(0, MAX_DELAY_US + _LAG_US, _LAG_US)[:, None] * BIN_HZ
_STEERING = np.stack([np.cos(_LAG_TURNS), np.sin(_LAG_TURNS)]).astype(np.float32)
_LOW_BINS, _HIGH_BINS = (3, 16), (16, BIN_COUNT)  # 125 to 500 Hz, and above
_CLEAN = 0.85  # a close pair's trough is at least this share of the deepest possible
# Only loudspeakers give a central trough in _HIGH_BINS that is this much deeper than road noise's.
_FORGED, _WIDE_FORGED = 0.3, 0.12
# By distance in bins from a tone: four times the share of its power that the Hann window leaks there.
_SKIRT = np.array([0, 1, 1, *(4 / (np.pi * gap * (gap**2 - 1)) ** 2 for gap in np.arange(2.5, BIN_COUNT))])

_RUMBLE_DECIMATION = 8
_RUMBLE_SAMPLES = _VOTE_STEPS * LOW_SAMPLES // _RUMBLE_DECIMATION
_RUMBLE_HZ = np.arange(16, 96, 4)  # a quarter of the shortest wavelength is 0.9 m
_DEEP_BINS = 8  # below 48 Hz: under the cabin's first mode across the car, and under most music
_LEAST_RUMBLE = 0.02  # its power in a bin, over that in _LOW_BINS; less is only the skirt of a voice
_STEADY_RUMBLE = 2  # the most that its power changes by from one vote to the next
_RUMBLE_TURNS = 2 * np.pi * _RUMBLE_HZ[:, None] * np.arange(_RUMBLE_SAMPLES) * _RUMBLE_DECIMATION / LOW_RATE_HZ
_RUMBLE_BASIS = (np.stack([np.cos(_RUMBLE_TURNS), np.sin(_RUMBLE_TURNS)]) * np.hanning(_RUMBLE_SAMPLES)).astype("f4")

# A vote runs from -1 (reversed) to 1. Each measure starts to count at the first value, and counts fully at the second.
_RUMBLE_RANGE, _PEAK_RANGE, _WIDE_PEAK_RANGE = (0.3, 0.8), (0.07, 0.22), (0.03, 0.15)
_MOST_AGAINST, _TO_REVERSE, _PROVEN, _MOST_FOR = -4.0, -2.5, 2.0, 20.0  # sums of votes
_KEPT = 0.98  # of an unsettled sum at each vote, so that chance never adds up

_STATE = np.dtype(
    [
        ("cells", np.float32, (4, BIN_COUNT)),  # the mean since the last vote
        ("rumble", np.float32, (2, _RUMBLE_SAMPLES)),
        ("steps", np.int64),
        ("rumble_power", np.float64),
        ("votes", np.float64),
        ("is_reversed", np.bool_),
    ],
    align=True,
)


class _Geometry(NamedTuple):
    is_wide: bool
    least_lag: int  # of a talker in either front seat
    most_lag: int  # of any sound
    forged_depth: float


def _geometry(spacing_m: float | None, driver_delay_us: float | None) -> _Geometry:
    """Either argument hints at the other. With neither, the pair is taken to be close, with talkers anywhere."""
    driver_us = abs(driver_delay_us or 0)
    endfire_us = delay_us(spacing_m, 90) if spacing_m else 1.4 * driver_us
    least_us = 0.3 * endfire_us if driver_delay_us is None else 0.6 * driver_us
    most_us = endfire_us if spacing_m else MAX_DELAY_US
    is_wide = endfire_us > _WIDE_US
    road_depth = np.sinc(2e-6 * endfire_us * BIN_HZ[slice(*_HIGH_BINS)]).mean()  # a diffuse field's coherence
    forged_depth = _WIDE_FORGED if is_wide else _FORGED + float(road_depth)
    return _Geometry(is_wide, round(least_us / _LAG_US), int(most_us / _LAG_US) + 1, forged_depth)


class PolarityWatch:
    """Gives whether the pair is reversed, for each step."""

    def __init__(self, spacing_m: float | None = None, driver_delay_us: float | None = None) -> None:
        self._geometry = tuple(_geometry(spacing_m, driver_delay_us))  # Numba takes a plain tuple fastest
        self._state = np.zeros(1, _STATE)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, low_band: LowBand) -> Array:
        reversals: Array = _follow(low_band.audio, low_band.cells, self._geometry, self._state)
        return reversals


@kernel
def _follow(audio: Array, cells: Array, geometry: _Geometry, states: Array) -> Array:
    state, reversals = states[0], np.empty(len(cells), np.bool_)
    mean, rumble, per_step = state["cells"], state["rumble"], LOW_SAMPLES // _RUMBLE_DECIMATION
    for step in range(len(cells)):
        for row in range(4):
            for k in range(BIN_COUNT):
                mean[row, k] += cells[step, row, k] * np.float32(1 / _VOTE_STEPS)
        for side in range(2):
            for n in range(per_step):
                total = np.float32(0)
                for offset in range(_RUMBLE_DECIMATION):
                    total += audio[step, side, _RUMBLE_DECIMATION * n + offset]
                rumble[side, state["steps"] * per_step + n] = total
        state["steps"] += 1
        if state["steps"] == _VOTE_STEPS:
            _drop_skirt(mean)
            sign, power = _rumble_sign(rumble, mean)
            if max(power, state["rumble_power"]) > _STEADY_RUMBLE * min(power, state["rumble_power"]):
                sign = max(sign, 0)
            state["votes"], state["rumble_power"] = _counted(state["votes"], mean, sign, geometry), power
            state["is_reversed"] = state["votes"] < (0 if state["is_reversed"] else _TO_REVERSE)
            state["steps"], mean[:] = 0, 0
        reversals[step] = state["is_reversed"]
    return reversals


@kernel
def _counted(votes: float, cells: Array, rumble_sign: float, geometry: _Geometry) -> float:
    """The sum with one more vote. In any doubt the wiring is taken to be right."""
    is_wide, least_lag, most_lag, forged_depth = geometry
    tallest, deepest, trough_lag = _extremes(cells)
    by_rumble = _vote(rumble_sign, _RUMBLE_RANGE)
    by_peak = _vote(tallest - deepest, _WIDE_PEAK_RANGE if is_wide else _PEAK_RANGE)
    is_central = abs(trough_lag) <= _CENTRAL_LAGS
    is_talker = least_lag <= abs(trough_lag) <= most_lag and not (is_wide and is_central)
    is_forged = is_central and not is_talker and _trough(cells, trough_lag, _HIGH_BINS)[0] > forged_depth
    if is_central and not is_wide:
        depth, deepest_possible = _trough(cells, trough_lag, _LOW_BINS)
        is_forged |= depth < _CLEAN * deepest_possible
    if is_forged or (abs(trough_lag) > most_lag and deepest > tallest):
        by_rumble = max(by_rumble, 0)
    if is_forged or not is_talker:
        by_peak = max(by_peak, 0)
    if votes >= _PROVEN:  # wiring seldom changes, and rumble is the harder to forge
        by_peak = max(by_peak, 0)
    if _TO_REVERSE < votes < _PROVEN:
        votes *= _KEPT
    vote = max(by_rumble, by_peak) if by_rumble * by_peak < 0 else by_rumble + by_peak
    return min(max(votes + vote, _MOST_AGAINST), _MOST_FOR)


@kernel
def _drop_skirt(cells: Array) -> None:
    """Leave the loudest tone one bin, so that an engine's boom does not pass for a wide-band sound."""
    powers = cells[FIRST_POWER]
    loudest = 0
    for k in range(BIN_COUNT):
        loudest = k if powers[k] > powers[loudest] else loudest
    for k in range(BIN_COUNT):
        if powers[k] < _SKIRT[abs(k - loudest)] * powers[loudest]:
            cells[COSINE, k] = cells[SINE, k] = 0


@kernel
def _vote(measure: float, span: tuple[float, float]) -> float:
    return float(np.sign(measure) * min(max((abs(measure) - span[0]) / (span[1] - span[0]), 0), 1))


@kernel
def _rumble_sign(rumble: Array, cells: Array) -> tuple[float, float]:
    """The mean cosine of the phase difference, in the deep bins or the others if they are less sure; and the power."""
    deep = other = power = 0.0
    for k in range(len(_RUMBLE_HZ)):
        a_real = a_imag = b_real = b_imag = np.float32(0)
        for n in range(_RUMBLE_SAMPLES):
            cosine, sine = _RUMBLE_BASIS[0, k, n], _RUMBLE_BASIS[1, k, n]
            a_real, a_imag = a_real + cosine * rumble[0, n], a_imag + sine * rumble[0, n]
            b_real, b_imag = b_real + cosine * rumble[1, n], b_imag + sine * rumble[1, n]
        size = np.sqrt((a_real**2 + a_imag**2 + TINY_POWER) * (b_real**2 + b_imag**2 + TINY_POWER))
        agreement = (a_real * b_real + a_imag * b_imag) / size
        power += size / len(_RUMBLE_HZ)
        if k < _DEEP_BINS:
            deep += agreement / _DEEP_BINS
        else:
            other += agreement / (len(_RUMBLE_HZ) - _DEEP_BINS)
    low_powers = cells[FIRST_POWER, _LOW_BINS[0] : _LOW_BINS[1]]
    if deep * other < 0 or power < _LEAST_RUMBLE * sum(low_powers) / len(low_powers):
        return 0.0, power
    return float(np.sign(deep) * min(abs(deep), abs(other))), power


@kernel
def _extremes(cells: Array) -> tuple[float, float, int]:
    """The height of the cross-correlation's tallest peak, and the depth and lag of its deepest trough."""
    tallest, deepest, trough_lag = np.float32(0), np.float32(0), 0
    for lag in range(_STEERING.shape[1]):
        even = odd = np.float32(0)  # the sum at this lag is even + odd, and at its negative even - odd
        for k in range(BIN_COUNT):
            even, odd = even + _STEERING[0, lag, k] * cells[COSINE, k], odd + _STEERING[1, lag, k] * cells[SINE, k]
        tallest = max(tallest, even + abs(odd))
        if abs(odd) - even > deepest:
            deepest, trough_lag = abs(odd) - even, -lag if odd > 0 else lag
    return float(tallest) / BIN_COUNT, float(deepest) / BIN_COUNT, trough_lag


@kernel
def _trough(cells: Array, lag: int, bins: tuple[int, int]) -> tuple[float, float]:
    """Its depth within `bins`, and what that would be if each of them lay exactly in antiphase at this lag."""
    depth = deepest_possible = 0.0
    for k in range(bins[0], bins[1]):
        cosine, sine = cells[COSINE, k], cells[SINE, k]
        depth -= _STEERING[0, abs(lag), k] * cosine + np.sign(lag) * _STEERING[1, abs(lag), k] * sine
        deepest_possible += np.sqrt(cosine * cosine + sine * sine)
    return depth / (bins[1] - bins[0]), deepest_possible / (bins[1] - bins[0])
