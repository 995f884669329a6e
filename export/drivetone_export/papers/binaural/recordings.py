"""The localiser, trained in simulation for each pair's spacing, on real recordings of one to three talkers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.features.binaural import delay_us
from drivetone.setup.sample import read_sample
from drivetone_export.papers.binaural.bands import band_signals, levelled
from drivetone_export.papers.binaural.localiser import train_localiser
from drivetone_export.papers.binaural.receivers import bare_pair, towards
from drivetone_export.papers.binaural.segregation import BY_BAND_GROUP, Segregator
from drivetone_export.papers.study import Study

_SQUARE_SIDE_M = 0.0457
_SIDES = {(1, 0): 0, (2, 1): 1}  # two sides of the square array, and the axis that each runs along
_PAIR_SPACING_M, _PAIR_DELAY_US = 0.08, 215


class Recording(NamedTuple):
    group: str
    spacing_m: float
    pair: Array  # (2, samples)
    azimuths_deg: list[float]  # of each talker, as this pair sees them


def _recordings(study: Study) -> Iterator[Recording]:
    pair = read_sample(study.data / "recordings/pair_8cm_75deg.flac").audio.T
    azimuth_deg = np.degrees(np.arcsin(_PAIR_DELAY_US / delay_us(_PAIR_SPACING_M, 90)))
    yield Recording("8 cm pair, 1 talker", _PAIR_SPACING_M, pair, [azimuth_deg])
    for path in [] if study.quick else sorted(study.data.glob("recordings/respeaker/*.flac")):
        talkers = towards(*np.array(re.findall(r"a(\d+)e(\d+)_", path.name), float).T)
        audio = read_sample(path).audio.T
        group = f"4.6 cm pair, {len(talkers)} talker{'s' * (len(talkers) > 1)}"
        for channels, axis in _SIDES.items():
            yield Recording(
                group, _SQUARE_SIDE_M, audio[list(channels)], np.degrees(np.arcsin(talkers[:, axis])).tolist()
            )


def check_localiser(study: Study, voices: Sequence[Array], detector: Array) -> None:
    """With N talkers, each is compared with the nearest of the first N sources: by peak, and by likeness to speech."""

    @cache
    def segregator(spacing_m: float) -> Segregator:
        name = f"binaural-localiser-{1000 * spacing_m:.0f}mm"
        receiver, rng = bare_pair(spacing_m), study.rng(name)
        kept = study.kept(name, lambda: {"all": train_localiser(receiver, voices, rng, study.quick)})
        return Segregator(kept["all"], detector, BY_BAND_GROUP)

    errors = defaultdict(list)
    for group, spacing_m, pair, azimuths_deg in _recordings(study):
        by_peak = segregator(spacing_m).scored_sources(*map(band_signals, levelled(pair)))
        talker, *others = (source for _, source in sorted(by_peak, key=itemgetter(0), reverse=True))
        others_deg = [source.azimuth_deg for source in others]  # a fainter source would be placed on the talker
        rankings = {
            "peak": [source.azimuth_deg for _, source in by_peak],
            "speech": [talker.azimuth_deg, *others_deg],
            "speech, first placed": [talker.placed_deg, *others_deg],
        }
        for order, ranked_deg in rankings.items():
            found_deg = np.array(ranked_deg[: len(azimuths_deg)])
            for true_deg in azimuths_deg:
                nearest_deg = found_deg[np.abs(found_deg - true_deg).argmin()]
                error_us = delay_us(spacing_m, nearest_deg) - delay_us(spacing_m, true_deg)
                errors[group, order].append((abs(nearest_deg - true_deg), abs(error_us)))
    rows = [
        (*key, len(own), sum(round(degrees) <= 10 for degrees, _ in own), *np.median(own, axis=0))
        for key, own in sorted(errors.items())
    ]
    header = ("Recordings", "Ranked by", "Directions", "Within 10°", "Median error, °", "Median error, µs")
    study.table("binaural-recordings", header, rows)
