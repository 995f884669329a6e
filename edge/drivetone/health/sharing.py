"""Noticing that one channel carries no sound from the cabin, whatever it carries in its place.

Channels whose phase difference holds steady in many bins share a sound, and both are alive. To share nothing is not
yet a fault: so do good microphones in a silent car, in wind or far apart. Nor does it tell which is the bad one, as
static can have the spectrum of a road. A voice settles both questions, because no good microphone misses one that
the other hears well.
"""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel
from drivetone.health.low_band import BIN_COUNT, BIN_HZ, COSINE, LOW_RATE_HZ, LOW_SAMPLES, SINE, LowBand

# What is known at a step.
UNKNOWN, SHARED, FIRST_DEAF, SECOND_DEAF = range(4)

_RATE = np.float32(1 / 16)  # of the mean phase difference
_STEADY = 0.15  # a squared length of that mean, which unrelated channels pass in one bin of a hundred
_SHARED_BINS = 12  # more than a hum or an engine's tone can fill
_BY_CHANCE = 2.5  # standard deviations by which unrelated channels may keep to that mean

_LEARNING_STEPS = 8
_MEDIAN_STEP = np.float32(1.15)  # the background follows each bin's median at 19 dB a second
_MEAN_OVER_MEDIAN = np.float32(1 / np.log(2))  # of the power of noise in one bin
_FIRST_VOICE_BIN = int(np.searchsorted(BIN_HZ, 180))
_RISEN, _MOST_RISE, _LEAST_RISEN_BINS = 6, 100, 4  # the first two are powers over the background
_MOST_RISEN_SHARE = 0.9  # of the bins: a voice leaves gaps, and a microphone that comes back to life does not
_SWELL = 1.25  # the same for all bins together, as a whine that glides only moves its power from bin to bin
_LEAST_ANSWER = 0.25  # the share of the other's rise that a good microphone is expected to show, at least
_SHORTEST_PERIOD, _LONGEST_PERIOD = LOW_RATE_HZ // 400, LOW_RATE_HZ // 70
_VOICED = 0.62  # its normalised autocorrelation
_MOST_IN_A_STEP, _TO_BLAME, _MOST_DOUBT = 8.0, 24.0, 64.0  # log likelihood ratios
_DOUBT_KEPT = 0.995  # at each step until a channel is blamed, so that chance never adds up

_STATE = np.dtype(
    [
        ("phases", np.float32, (2, BIN_COUNT)),
        ("medians", np.float32, (2, BIN_COUNT)),
        ("median_totals", np.float32, (2,)),
        ("previous", np.float32, (2, LOW_SAMPLES)),
        ("doubts", np.float64, (2,)),
        ("apart_steps", np.int64),
        ("verdict", np.int64),
    ],
    align=True,
)


class SharingWatch:
    """Gives UNKNOWN, SHARED, FIRST_DEAF or SECOND_DEAF for each step."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    def reset(self) -> None:
        self._state[:] = 0

    def process(self, low_band: LowBand) -> Array:
        return _follow(low_band.audio, low_band.cells, self._state)  # type: ignore[no-any-return]


@kernel
def _follow(audio: Array, cells: Array, states: Array) -> Array:
    state, found = states[0], np.empty(len(cells), np.int64)
    medians, doubts, previous = state["medians"], state["doubts"], state["previous"]
    for step in range(len(cells)):
        is_shared, may_be_shared = _sharing(cells[step], state["phases"])
        if is_shared:
            state["apart_steps"], state["verdict"], found[step] = 0, UNKNOWN, SHARED
            doubts[:] = 0
            continue
        state["apart_steps"] += 1  # the background is learnt anew, so that a fault's own onset is not taken for a voice
        swells = _swells(cells[step], state["median_totals"], state["apart_steps"])
        # A microphone that has just come back rises as a voice does, some steps before the sharing is sure.
        for side in range(2 if state["apart_steps"] > _LEARNING_STEPS and not may_be_shared else 0):
            most_heard = np.inf if swells[side] else _RISEN
            evidence = _missed(cells[step, 1 - side], medians[1 - side], cells[step, side], medians[side], most_heard)
            if evidence and not (swells[1 - side] and _is_voiced(previous[1 - side], audio[step, 1 - side])):
                evidence = 0
            is_blamed = state["verdict"] == FIRST_DEAF + side
            doubts[side] = min(max(doubts[side] * (1 if is_blamed else _DOUBT_KEPT) + evidence, 0), _MOST_DOUBT)
            if evidence > 0:  # the channel that heard the voice is alive
                doubts[1 - side] = max(doubts[1 - side] - evidence, 0)
            if is_blamed and doubts[side] == 0:
                state["verdict"] = UNKNOWN
            elif doubts[side] >= max(_TO_BLAME, doubts[1 - side]):
                state["verdict"] = FIRST_DEAF + side
        _learn_background(cells[step], medians, state["apart_steps"])
        for side in range(2):
            for n in range(LOW_SAMPLES):
                previous[side, n] = audio[step, side, n]
        found[step] = state["verdict"]
    return found


@kernel
def _sharing(cells: Array, phases: Array) -> tuple[bool, bool]:
    """Whether this step keeps to a phase difference that is steady in many bins, and whether that may be starting."""
    steady_bins, expected, kept = 0, np.float32(0), np.float32(0)
    for k in range(BIN_COUNT):
        cosine, sine = phases[0, k], phases[1, k]
        steadiness = cosine * cosine + sine * sine
        steady_bins += steadiness > _STEADY
        expected, kept = expected + steadiness, kept + cosine * cells[COSINE, k] + sine * cells[SINE, k]
        alive = np.float32(steadiness > 1e-12)  # no denormals
        phases[0, k] = alive * cosine + _RATE * (cells[COSINE, k] - cosine)
        phases[1, k] = alive * sine + _RATE * (cells[SINE, k] - sine)
    return bool(steady_bins >= _SHARED_BINS and kept > 0.5 * expected), bool(kept > _BY_CHANCE * np.sqrt(expected / 2))


@kernel
def _learn_background(powers: Array, medians: Array, steps: int) -> None:
    for side in range(2):
        if steps <= _LEARNING_STEPS:
            share = np.float32(1 / steps)
            for k in range(BIN_COUNT):
                medians[side, k] = (1 - share) * medians[side, k] + share * powers[side, k] / _MEAN_OVER_MEDIAN
        else:
            for k in range(BIN_COUNT):
                medians[side, k] *= _MEDIAN_STEP if powers[side, k] > medians[side, k] else np.float32(1) / _MEDIAN_STEP


@kernel
def _swells(powers: Array, medians: Array, steps: int) -> tuple[bool, bool]:
    """Whether each channel is louder than it usually is. `medians` follows that."""
    first, second = sum(powers[0, _FIRST_VOICE_BIN:]), sum(powers[1, _FIRST_VOICE_BIN:])
    for side, total in enumerate((first, second)):
        if steps <= _LEARNING_STEPS:
            share = 1 / steps
            medians[side] = (1 - share) * medians[side] + share * total
        else:
            medians[side] *= _MEDIAN_STEP if total > medians[side] else 1 / _MEDIAN_STEP
    return first > _SWELL * medians[0], second > _SWELL * medians[1]


@kernel
def _missed(powers: Array, medians: Array, other_powers: Array, other_medians: Array, most_heard: float) -> float:
    """How much likelier it is that the other channel missed what rose in this one than that it heard a little of it.

    The power in a bin is taken to be exponentially distributed about the background, or about that plus the answer.
    `most_heard` limits what one bin of the other channel counts for, as a whine may happen to cross it.
    """
    risen = powers > _RISEN * _MEAN_OVER_MEDIAN * medians
    if risen.mean() > _MOST_RISEN_SHARE:
        return 0.0
    evidence, risen_bins = 0.0, 0
    for k in range(_FIRST_VOICE_BIN, BIN_COUNT):
        if risen[k]:
            answer = _LEAST_ANSWER * min(powers[k] / (_MEAN_OVER_MEDIAN * medians[k]), _MOST_RISE)
            heard = min(other_powers[k] / (_MEAN_OVER_MEDIAN * other_medians[k]), most_heard)
            evidence += np.log(1 + answer) - heard * answer / (1 + answer)
            risen_bins += 1
    return min(max(evidence, -_MOST_IN_A_STEP), _MOST_IN_A_STEP) if risen_bins >= _LEAST_RISEN_BINS else 0.0


@kernel
def _is_voiced(previous: Array, audio: Array) -> bool:
    """Whether the step repeats itself at a voice's pitch, as gusts and crackle do not."""
    both = np.concatenate((previous, audio))
    changes = both[1:] - both[:-1]  # rumble counts for little in these
    now = changes[-LOW_SAMPLES:]
    has_turned = False  # a slow swell is like itself at any short lag
    for lag in range(1, _LONGEST_PERIOD + 1):
        before = changes[-LOW_SAMPLES - lag : -lag]
        product = power = np.float32(0)
        for n in range(LOW_SAMPLES):
            product, power = product + now[n] * before[n], power + now[n] * now[n] + before[n] * before[n]
        has_turned |= bool(product < 0)
        if has_turned and lag >= _SHORTEST_PERIOD and 2 * product > _VOICED * power:
            return True
    return False
