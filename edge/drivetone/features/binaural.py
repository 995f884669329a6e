"""Time, level and coherence cues, relative to the driver's direction so that one network serves every pair."""

import numpy as np

from drivetone.dsp import BAND_COUNT, SAMPLE_RATE_HZ, Array
from drivetone.dsp.jit import kernel
from drivetone.features import talker
from drivetone.features.talker import LEAST_UNIT_US, TALKER_CUE_COUNT, VOTE_ROWS, Seat, TalkerCues, steering

SOUND_SPEED_M_PER_S = 343.0
MAX_DELAY_US = 2750.0  # a 0.9 m pair, end on, in cold air
CUES_PER_BAND = 5
# Directions that are scanned, in multiples of the driver's delay: 0 is the driver and 2 the mirror image.
_SCAN = np.array([-1.2, -0.7, -0.3, 0, 0.3, 0.6, 1, 1.5, 2, 2.5, 3.2])
HOP_CUE_COUNT = CUES_PER_BAND * BAND_COUNT + len(_SCAN) + 2
CUE_COUNT = HOP_CUE_COUNT + TALKER_CUE_COUNT

_B = BAND_COUNT
_FLOOR_HOPS, _FLOOR_SPANS = 32, 6  # the noise floor is the least smoothed power of the last 3 s
_SETTLING_HOPS = 6
SILENT_POWER, _TINY = np.float32(1e-14), np.float32(1e-17)
_TAIL_SAMPLES = round(MAX_DELAY_US * SAMPLE_RATE_HZ / 1e6)


def delay_us(spacing_m: float, azimuth_deg: float) -> float:
    """How much later the first microphone hears a far source than the second does."""
    return float(1e6 * spacing_m * np.sin(np.radians(azimuth_deg)) / SOUND_SPEED_M_PER_S)


def whole_samples(driver_delay_us: float) -> int:
    return round(abs(driver_delay_us) * SAMPLE_RATE_HZ / 1e6)


def shift_us(driver_delay_us: float) -> float:
    """How much of the delay the aligner takes away."""
    return whole_samples(driver_delay_us) * 1e6 / SAMPLE_RATE_HZ


class Aligner:
    """Puts the microphone nearer the driver first, and delays it by whole samples to meet the other."""

    def __init__(self, driver_delay_us: float) -> None:
        self._near, self._shift = int(driver_delay_us > 0), whole_samples(driver_delay_us)
        self._tail = np.zeros(_TAIL_SAMPLES, np.float32)

    def reset(self) -> None:
        self._tail[:] = 0

    def process(self, block: Array, seat_known: bool = True) -> Array:
        pair = np.ascontiguousarray(block, np.float32)
        return _aligned(pair, self._tail, self._near, self._shift * bool(seat_known))  # type: ignore[no-any-return]


@kernel
def _aligned(block: Array, tail: Array, near: int, shift: int) -> Array:
    out, heard = np.empty_like(block), np.empty(_TAIL_SAMPLES + len(block), np.float32)
    pairs, aligned, delayed = block.reshape(-1), out.reshape(-1), heard[_TAIL_SAMPLES - shift :]
    for n in range(_TAIL_SAMPLES):
        heard[n] = tail[n]
    for n in range(len(block)):
        heard[_TAIL_SAMPLES + n] = pairs[2 * n + 1] if near else pairs[2 * n]
    for n in range(len(block)):
        aligned[2 * n], aligned[2 * n + 1] = delayed[n], pairs[2 * n] if near else pairs[2 * n + 1]
    for n in range(_TAIL_SAMPLES):
        tail[n] = heard[len(block) + n]
    return out


class BinauralCues:
    """Band covariances (hops, 4, bands) of an aligned pair to cues (hops, CUE_COUNT), none of which depends on gain.

    For each band: level above the noise floor, level against the other bands, the real and imaginary parts of the
    coherence (its phase is the time difference from the driver's), and the level difference. Then the steered
    response in each scanned direction, the driver's delay, whether the seat is known, and the talker's cues. All but
    the first two are zero when it is not. It also gives each hop's votes on where its sound came from.
    """

    def __init__(self, driver_delay_us: float) -> None:
        self._configured_us, self._shift_us = abs(driver_delay_us), shift_us(driver_delay_us)
        self._talker = TalkerCues(self._configured_us, self._shift_us)
        self._smoothed = np.zeros((5, _B), np.float32)
        self._minima = np.zeros((_FLOOR_SPANS, _B), np.float32)
        self._counts = np.zeros(2, np.int64)
        self.reset()

    def reset(self) -> None:
        self._smoothed[:] = self._counts[:] = 0
        self._minima[:] = np.inf
        self._talker.reset()
        self.aim(Seat(self._configured_us))

    def aim(self, seat: Seat) -> None:
        self._steering = steering(np.r_[seat.late_us - self._shift_us, -_SCAN * max(seat.late_us, LEAST_UNIT_US)])
        self._delay_cue = min(seat.late_us / 200, 3)
        self._talker.aim(seat)

    def process(self, covariances: Array, seat_known: bool = True) -> tuple[Array, Array]:
        cues, votes = _cues(covariances, self._steering, self._smoothed, self._minima, self._counts)
        if seat_known:
            cues[:, HOP_CUE_COUNT - 2 : HOP_CUE_COUNT] = self._delay_cue, 1
            cues[:, HOP_CUE_COUNT:] = self._talker.process(votes)
        else:
            cues[:, 2 * _B :] = 0
        return cues, votes


@kernel
def _cues(covariances: Array, steering: Array, smoothed: Array, minima: Array, counts: Array) -> tuple[Array, Array]:
    f = np.float32
    out = np.empty((len(covariances), CUE_COUNT), np.float32)
    votes, onset = np.empty((len(out), VOTE_ROWS, _B), np.float32), np.empty(_B, np.float32)
    weight, floor = np.empty(_B, np.float32), np.empty(_B, np.float32)
    for hop in range(len(out)):
        now, cues = covariances[hop], out[hop]
        # Digital silence is not a noise floor: wait until the smoothing has settled on real sound.
        counts[1] = counts[1] + 1 if max(now[0]) > SILENT_POWER else 0
        newest = minima[counts[0] // _FLOOR_HOPS % _FLOOR_SPANS]
        if counts[0] % _FLOOR_HOPS == 0:
            newest[:] = np.inf
        counts[0] += 1
        unsettled = f(np.inf if counts[1] < _SETTLING_HOPS else 0)
        for b in range(_B):
            rise = (now[0, b] + now[1, b]) / (smoothed[4, b] + _TINY)
            onset[b] = min(max(f(0.4) * (rise - f(1.5)), f(0)), f(1))  # an onset arrives before its echoes
            smoothed[4, b] += f(0.25) * (now[0, b] + now[1, b] + _TINY - smoothed[4, b])
            newest[b] = min(newest[b], smoothed[4, b] + unsettled)
            floor[b] = smoothed[4, b]
        for span in range(_FLOOR_SPANS):
            for b in range(_B):
                floor[b] = min(floor[b], minima[span, b])
        for row in range(4):
            for b in range(_B):
                smoothed[row, b] = now[row, b] + f(0.35) * smoothed[row, b]

        mean_level, total_weight = f(0), f(1)
        for b in range(_B):
            power = now[0, b] + now[1, b] + _TINY
            cues[b] = np.log(min(max(power / floor[b], f(0.1)), f(1e6))) * f(0.35)
            cues[_B + b] = np.log(power) * f(0.3)
            mean_level += cues[_B + b] / f(_B)
        for b in range(_B):
            near, far = np.sqrt(smoothed[0, b] + _TINY), np.sqrt(smoothed[1, b] + _TINY)
            real, imag = smoothed[2, b] / (near * far), smoothed[3, b] / (near * far)
            cues[_B + b] = max(cues[_B + b] - mean_level, f(-4))
            cues[2 * _B + b] = real * steering[0, 0, b] + imag * steering[0, 1, b]
            cues[3 * _B + b] = imag * steering[0, 0, b] - real * steering[0, 1, b]
            cues[4 * _B + b] = f(3) * (near - far) / (near + far)
            weight[b] = min(max(cues[b] - f(0.35), f(0)), f(1))  # only bands that stand above the noise
            total_weight += weight[b]
            clear = min(max(cues[b] - f(0.6), f(0)), f(1))
            votes[hop, talker.REAL, b], votes[hop, talker.ONSET_REAL, b] = clear * real, clear * onset[b] * real
            votes[hop, talker.IMAG, b], votes[hop, talker.ONSET_IMAG, b] = clear * imag, clear * onset[b] * imag
            votes[hop, talker.WEIGHT, b], votes[hop, talker.ONSET_WEIGHT, b] = clear, clear * onset[b]
            votes[hop, talker.LEVEL_DIFFERENCE, b] = clear * cues[4 * _B + b]
        for k in range(1, len(steering)):
            response = f(0)
            for b in range(_B):
                response += weight[b] * (cues[2 * _B + b] * steering[k, 0, b] + cues[3 * _B + b] * steering[k, 1, b])
            cues[CUES_PER_BAND * _B + k - 1] = f(3) * response / total_weight
    return out, votes
