"""The binaural stage: find the sources, keep the one that is speech, and listen with the better ear."""

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone_export.papers.binaural.bands import HOP, band_signals
from drivetone_export.papers.binaural.detector import Detector, Reference, fluctuations
from drivetone_export.papers.binaural.localiser import Localiser, Source


class Method(NamedTuple):
    votes_per_frame: int
    reference: Reference


# The paper's: a frame's bands cast one vote together. In loud noise a talker wins some bands, but hardly ever a frame.
BY_FRAME = Method(1, "source")
BY_BAND_GROUP = Method(4, "floor")  # chosen on CREMA-D's dev speakers in synthesised noise


@dataclass(frozen=True)
class Target:
    """One channel, and the units of it that belong to the talker."""

    audio: Array
    bands: Array
    mask: Array
    channel: int = 0
    azimuth_deg: float | None = None  # None where no direction was used
    placed_deg: float | None = None


def whole(audio: Array, channel: int = 0) -> Target:
    """The monaural system's target: every unit of one channel of (channels, samples)."""
    bands = band_signals(audio[channel])
    return Target(audio[channel], bands, np.ones((len(bands), bands.shape[1] // HOP - 1), bool), channel)


class Segregator:
    def __init__(self, localiser: Array, detector: Array, method: Method) -> None:
        self._localiser = Localiser(localiser, method.votes_per_frame)
        self._detector = Detector(detector, method.reference)

    def scored_sources(self, left: Array, right: Array) -> list[tuple[float, Source]]:
        """Band signals to sources, the highest peak first, each with its likeness to speech."""
        units = fluctuations((left + right) / 2)
        return [(self._detector(units, source), source) for source in self._localiser(left, right)]

    def __call__(self, ears: Array) -> Target:
        """`ears` is (2, samples). Where no source passes for speech, the ear further from the noise is kept whole."""
        bands = [band_signals(ear) for ear in ears]
        scored = self.scored_sources(*bands)
        score, talker = max(scored, key=itemgetter(0))
        if score <= 0:
            return whole(ears, int(scored[0][1].azimuth_deg < 0))
        # Straight ahead, neither ear is nearer the talker: take the one further from the strongest other source.
        side = talker.azimuth_deg or next((-other.azimuth_deg for _, other in scored if other is not talker), 0)
        ear = int(side > 0)
        return Target(ears[ear], bands[ear], talker.mask, ear, talker.azimuth_deg, talker.placed_deg)
