"""One talker's direction, as a delay between two microphones, from a few seconds of speech.

GCC-PHAT (Knapp and Carter 1976) over the time-frequency cells that stand above the steady noise and are getting
louder: rumble then has no vote, and an onset reaches the microphones before its reflections do.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from drivetone.dsp import HOP_S, HOP_SAMPLES, SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import MAX_DELAY_US
from drivetone.inference.runtime import Network
from drivetone.separation.mask import DRIVER_SPEAKS, Analyser, MaskEstimator

BROADSIDE_US = 25  # a shorter delay has no sure side
LEAST_SPEECH_S = 1.0
LEAST_AGREEMENT = 0.92
LEAST_COHERENCE = 0.4  # of one piece; 1 when every vote is for one delay
_LEAST_PURITY, _LEAST_BROADSIDE_PURITY, _RIVAL_COST = 0.45, 0.55, 0.5
_MOST_MIRRORED, _BEND_COST, _MOST_WIDE_BEND = 0.335, 0.3, 0.68
_MOST_CROSSTALK, _FULL_AGREEMENT = 0.012, 0.995
_WIDE_US, _LEAST_WIDE_AGREEMENT, _MOST_WIDE_RIVAL = 450, 0.96, 0.8
_LONGEST_CLOSE_US, _LEAST_MIDDLE_PURITY = 620, 0.6  # a door can be end on to a pair of up to 21 cm

_FRAME_SAMPLES, _FRAMES_PER_HOP = 256, 4
_BIN_HZ = np.fft.rfftfreq(_FRAME_SAMPLES, 1 / SAMPLE_RATE_HZ)
_BAND = (_BIN_HZ >= 300) & (_BIN_HZ <= 7000)
_BEND_BELOW_HZ, _FULL_BEND_RAD = 2000, 1.5
_COARSE_US = 5
_DELAYS_US = np.arange(-MAX_DELAY_US, MAX_DELAY_US + 1, _COARSE_US)
_ABOVE_NOISE, _ONSET_RISE = 10, 5  # power ratios
_RECENT_FRAMES = range(3, 9)  # 12 to 32 ms ago
_PIECE_FRAMES = 64  # a quarter of a second, about a syllable
PIECE_SAMPLES = _PIECE_FRAMES * HOP_SAMPLES // _FRAMES_PER_HOP
_LEAST_PIECE_VOTES = 30
_LEAST_LONE_PIECE_VOTES = 100  # for a piece that no other will outvote, and that may be only noise
_MOMENT_FRAMES, _LEAST_MOMENT_VOTES = 4, 8  # 16 ms, in which one of two voices usually has the onsets to itself
_CHANCE_LEAD = 1.5  # in roots of a moment's count of votes
_LEAST_OTHER_SIDE_US = 250  # how far out another seat is sought, or twice as far as the talker
_SAME_US, _SAME_SHARE = 40, 0.25  # how far a moving head strays, at least and as a share of the delay


class Direction(NamedTuple):
    delay_us: float  # how much later the first microphone hears the talker
    speech_s: float
    agreement: float  # how well that delay fits each syllable, over how well the syllable's own best delay does
    purity: float  # 1 when the phase difference at every frequency is that of one delay
    rival: float  # the strongest other arrival, as a share of this one
    mirrored: float  # the share of frequencies whose phase fits the same direction on the other side better
    bend: float  # how far the phase of the low frequencies is off, as a share of what the delay itself gives them
    crosstalk: float  # how much of the time a place on the other side is heard instead; 0 for never
    others_us: tuple[float, ...]  # the delays of the syllables that clearly came from elsewhere

    @property
    def is_one_talker(self) -> bool:
        """A quieter voice shows between the louder one's onsets. So do clicks, but they sway no syllable."""
        is_alone = self.crosstalk <= _MOST_CROSSTALK or self.agreement >= _FULL_AGREEMENT
        return is_alone and self.agreement >= LEAST_AGREEMENT

    @property
    def is_one_source(self) -> bool:
        """Two loudspeakers bend the phase. So do a wide pair's echoes, but loudspeakers seldom give a long delay.

        A narrow pair sees little phase from any direction, so the nearer of two doors looks pure to it. The farther
        one shows only when the phase is judged against the delay's own.
        """
        if abs(self.delay_us) > _WIDE_US:
            is_pure = abs(self.delay_us) > _LONGEST_CLOSE_US or self.purity >= _LEAST_MIDDLE_PURITY
            is_alone = self.rival <= _MOST_WIDE_RIVAL and self.bend <= _MOST_WIDE_BEND
            return is_pure and is_alone and self.agreement >= _LEAST_WIDE_AGREEMENT
        purity = self.purity - _RIVAL_COST * self.rival
        if abs(self.delay_us) < BROADSIDE_US:  # which has no other side, and no phase of its own
            return purity >= _LEAST_BROADSIDE_PURITY
        return purity >= _LEAST_PURITY and self.mirrored + _BEND_COST * self.bend <= _MOST_MIRRORED


def speech_hops(pair: Array, mask_network: Network) -> Array:
    """Whether anyone speaks in each hop of (samples, 2), as the daemon judges it with one microphone."""
    first_twice = pair[: len(pair) // STEP_SAMPLES * STEP_SAMPLES, [0, 0]]
    cues = Analyser(0).process(first_twice, seat_known=False).cues
    return MaskEstimator(mask_network).process(cues)[:, DRIVER_SPEAKS] > 0.5


def find_direction(pair: Array, is_speech: Array) -> Direction:
    """`main_direction`, or an error unless it is surely that of one talker."""
    found = main_direction(pair, is_speech)
    if not found.is_one_talker:
        raise DrivetoneError(
            "the speech came from no single clear direction; "
            "turn off the radio and the fan, and let the driver alone speak, facing the road"
        )
    if not found.is_one_source:
        raise DrivetoneError(
            "the speech came from several places at once, as from loudspeakers or a strong echo; turn off the radio "
            "and let the driver alone speak, facing the road, or else set microphones.driver_azimuth_deg"
        )
    return found


def main_direction(pair: Array, is_speech: Array) -> Direction:
    """Where most speech came from. `pair` is (samples, 2) at 16 kHz, and `is_speech` has one flag for each hop."""
    speech_s = float(is_speech.sum() * HOP_S)
    if speech_s < LEAST_SPEECH_S:
        raise DrivetoneError(
            f"heard {speech_s:.2f} s of speech and need {LEAST_SPEECH_S:g} s; "
            "keep talking from the driver's seat, louder than the noise"
        )
    # A wide pair's delay is a sixth of a frame, so measure again with the channels roughly in line.
    rough_us = _DELAYS_US[_responses(_weighted_pieces(_votes(pair, is_speech))[1]).sum(axis=0).argmax()]
    votes = _votes(pair, is_speech, round(rough_us * SAMPLE_RATE_HZ / 1e6))
    weights, pieces = _weighted_pieces(votes)
    responses = _responses(pieces)
    near_us = _DELAYS_US[responses.sum(axis=0).argmax()] + np.arange(-_COARSE_US, _COARSE_US + 1)
    delay_us = float(near_us[(pieces.sum(axis=0) @ _turns(near_us)).real.argmax()])

    is_same = np.abs(_DELAYS_US - delay_us) <= max(_SAME_US, _SAME_SHARE * abs(delay_us))
    here, best = responses[:, is_same].max(axis=1), responses.max(axis=1)
    others_us = _DELAYS_US[responses.argmax(axis=1)][best - here > LEAST_COHERENCE * weights]
    agreement = float(here.sum() / best.sum())
    bin_weights = np.sqrt(np.count_nonzero(votes, axis=0))
    bins = votes.sum(axis=0) / np.maximum(bin_weights, 1)
    purity, rival = _purity_and_rival(bins, bin_weights, delay_us)
    mirrored, bend = _mirrored_and_bend(bins, delay_us)
    crosstalk = _crosstalk(votes, delay_us)
    return Direction(delay_us, speech_s, agreement, purity, rival, mirrored, bend, crosstalk, tuple(others_us.tolist()))


def piece_directions(pair: Array) -> tuple[Array, Array]:
    """For each PIECE_SAMPLES of any sound, its delay in µs and its coherence, which is 0 if it has few votes."""
    counts, pieces = _pieces(_votes(pair, np.ones(len(pair) // HOP_SAMPLES, bool)))
    responses = _responses(pieces)
    coherences = responses.max(axis=1) / np.maximum(counts, 1) * (counts >= _LEAST_LONE_PIECE_VOTES)
    return _DELAYS_US[responses.argmax(axis=1)], coherences


def _purity_and_rival(bins: Array, weights: Array, delay_us: float) -> tuple[float, float]:
    """Reverberation averages out of each bin's votes. A second steady source does not."""
    turns = _turns(np.array([delay_us]))[:, 0]
    explained = max(float((bins @ turns).real), 1e-9)
    rest = bins - explained * weights / weights.sum() * turns.conj()
    return explained / float(np.abs(bins).sum()), float(_responses(rest).max()) / explained


def _mirrored_and_bend(bins: Array, delay_us: float) -> tuple[float, float]:
    """Where the nearer of two loudspeakers has a dip in its response, a bin points at the other one."""
    weights, is_low = np.abs(bins), _BIN_HZ[_BAND] < _BEND_BELOW_HZ
    off_rad, off_mirror_rad = np.abs(np.angle(bins * _turns(np.array([delay_us, -delay_us])).T))
    own_rad = np.minimum(2e-6 * np.pi * _BIN_HZ[_BAND] * abs(delay_us), _FULL_BEND_RAD)
    bend = (weights * off_rad)[is_low].sum() / max((weights * own_rad)[is_low].sum(), 1e-9)
    return float(weights @ (off_mirror_rad < off_rad) / weights.sum()), float(bend)


def _crosstalk(votes: Array, delay_us: float) -> float:
    """How far one delay on the other side beats the talker's, in the moments when it clearly does.

    The talker also has each bin's mean phase on their side, so that their own steady echoes count for them.
    """
    counts, moments = _pieces(votes, _MOMENT_FRAMES)
    heard = counts >= _LEAST_MOMENT_VOTES
    weights, moments = np.sqrt(counts[heard]), moments[heard]
    talker = np.c_[_turns(np.array([delay_us])), np.exp(-1j * np.angle(votes.sum(axis=0)))]
    own = (moments @ talker).real.max(axis=1)
    is_across = (_DELAYS_US * delay_us <= 0) & (np.abs(_DELAYS_US) <= max(_LEAST_OTHER_SIDE_US, 2 * abs(delay_us)))
    leads = ((moments @ _steering()[:, is_across]).real - own[:, None]) / weights[:, None]
    return float(np.maximum(leads - _CHANCE_LEAD, 0).sum(axis=0).max() / max(weights.sum(), 1))


def _pieces(votes: Array, frame_count: int = _PIECE_FRAMES) -> tuple[Array, Array]:
    """Each piece's count of votes, and their sum in each bin."""
    starts = np.arange(0, len(votes), frame_count)
    return np.add.reduceat(np.count_nonzero(votes, axis=1), starts), np.add.reduceat(votes, starts)


def _weighted_pieces(votes: Array) -> tuple[Array, Array]:
    """Each piece counts by the root of its votes, so that one loud word does not decide."""
    counts, pieces = _pieces(votes)
    heard = counts >= _LEAST_PIECE_VOTES
    if heard.sum() < 3:
        raise DrivetoneError("the speech hardly rises above the noise; stop the car or the fan, or speak up")
    weights = np.sqrt(counts[heard])
    return weights, pieces[heard] / weights[:, None]


def _responses(summed_votes: Array) -> Array:
    """(..., bins) to (..., delays)."""
    return np.real(summed_votes @ _steering())


@cache
def _steering() -> Array:
    return _turns(_DELAYS_US)


def _turns(delays_us: Array) -> Array:
    return np.exp(2e-6j * np.pi * _BIN_HZ[_BAND, None] * delays_us)


def _votes(pair: Array, is_speech: Array, lag_samples: int = 0) -> Array:
    """(frames, bins): each chosen cell's phase difference as a unit vector, and zero elsewhere.

    The first channel's frames are cut `lag_samples` later, which leaves the phases' meaning as it was.
    """
    pair = np.stack([np.roll(pair[:, 0], -lag_samples), pair[:, 1]], axis=1)
    frames = np.lib.stride_tricks.sliding_window_view(pair, _FRAME_SAMPLES, axis=0)[:: HOP_SAMPLES // _FRAMES_PER_HOP]
    spectra = np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES))[..., _BAND]
    power = (np.abs(spectra) ** 2).sum(axis=1)
    floor = np.percentile(power, 25, axis=0)
    recent = sum(np.roll(power, ago, axis=0) for ago in _RECENT_FRAMES) / len(_RECENT_FRAMES)
    chosen = (power > _ABOVE_NOISE * floor) & (power > _ONSET_RISE * recent)
    chosen &= np.pad(np.repeat(is_speech, _FRAMES_PER_HOP), (0, len(chosen)))[: len(chosen), None]
    votes = np.zeros(chosen.shape, complex)
    votes[chosen] = np.exp(1j * np.angle(spectra[:, 0][chosen] * spectra[:, 1][chosen].conj()))
    return votes * _turns(np.array([-1e6 * lag_samples / SAMPLE_RATE_HZ])).T
