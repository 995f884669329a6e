"""Whose sound each bin of a frame is, and how loud each source usually is there."""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.fft import BIN_COUNT
from drivetone.dsp.jit import kernel
from drivetone.dsp.logarithms import exp, log
from drivetone.enhancement.beams import DRIVER, PASSENGER, RECENT, ROAD, SOURCE_COUNT
from drivetone.enhancement.cues import SILENT_POWER

_VOICE_BINS = (6, 260)  # 100 Hz to 4 kHz
_LEVEL_FRAMES = np.array([40, 40, 50], np.float32)
# A bin counts in proportion to its power until that is this many times the road's, so no shout takes over.
_UNIT_ROADS = np.array([50, 50, 1, 30], np.float32)


class Sources:
    """The levels are running geometric means, for the driver, the passenger and the road."""

    def __init__(self) -> None:
        self._log_levels, self._frames = np.zeros((2, ROAD + 1, BIN_COUNT), np.float32)

    def reset(self) -> None:
        self._log_levels[:] = self._frames[:] = 0

    def levels(self, power: Array) -> Array:
        """Usual powers (3, bins); this frame's `power` for a source that has not been heard."""
        return _levels(self._log_levels, self._frames, power)  # type: ignore[no-any-return]

    def attribute(self, power: Array, road_power: Array, share: Array, passenger_speaks: float) -> tuple[Array, Array]:
        """Each source's weight and unit of power (sources, bins), given the driver's `share` of each bin."""
        weights = _weights(power, road_power, share, float(passenger_speaks))
        _follow(self._log_levels, self._frames, weights, power)
        return weights, _units(power, road_power)


@kernel
def _levels(log_levels: Array, frames: Array, power: Array) -> Array:
    levels = np.empty_like(log_levels)
    for source in range(ROAD + 1):
        for k in range(BIN_COUNT):
            usual, now = exp(log_levels[source, k]), power[k]
            levels[source, k] = usual if frames[source, k] > 0 else now
    return levels


@kernel
def _units(power: Array, road_power: Array) -> Array:
    units = np.empty((SOURCE_COUNT, BIN_COUNT), np.float32)
    for source in range(SOURCE_COUNT):
        for k in range(BIN_COUNT):
            units[source, k] = power[k] + _UNIT_ROADS[source] * road_power[k]
    return units


@kernel
def _weights(power: Array, road_power: Array, share: Array, passenger_speaks: float) -> Array:
    f = np.float32
    # A voice is learnt from the frames that are mostly its own. A bin left to itself can swap the two seats for good.
    drivers, total = f(0), f(1)
    for k in range(_VOICE_BINS[0], _VOICE_BINS[1]):
        voiced = min(max(log(power[k] / road_power[k]) - f(1.5), f(0)), f(3))
        drivers, total = drivers + voiced * share[k], total + voiced
    driver_alone = min(f(1), drivers / total / f(0.8)) ** 3
    passenger_alone = min(f(1), (f(1) - drivers / total) / f(0.8)) ** 3 * f(passenger_speaks)

    weights = np.zeros((SOURCE_COUNT, BIN_COUNT), np.float32)
    for k in range(BIN_COUNT):
        if power[k] > f(100) * SILENT_POWER:  # digital silence teaches nothing
            rest = (f(1) - share[k]) ** 2
            weights[DRIVER, k] = driver_alone * share[k] ** 2
            weights[PASSENGER, k] = passenger_alone * rest * max(f(0), f(1) - f(4) * road_power[k] / power[k])
            weights[ROAD, k] = rest * f(1 - passenger_speaks)
            weights[RECENT, k] = rest
    return weights


@kernel
def _follow(log_levels: Array, frames: Array, weights: Array, power: Array) -> None:
    f, log_power = np.float32, np.empty(BIN_COUNT, np.float32)
    for k in range(BIN_COUNT):
        log_power[k] = log(power[k])
    for source in range(ROAD + 1):
        for k in range(BIN_COUNT):
            # The road always learns a little, or a sudden lasting noise taken for a voice would stay one.
            weight = weights[source, k] + f(0.02) * f(source == ROAD and power[k] > f(100) * SILENT_POWER)
            if weight > f(1e-6):
                frames[source, k] += weight * (f(1) - frames[source, k] / _LEVEL_FRAMES[source])
                log_levels[source, k] += weight / frames[source, k] * (log_power[k] - log_levels[source, k])
