"""Fitting the PLDA that scores the voice network's embeddings, on the speakers that the network learnt from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import linalg
from tqdm import tqdm

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.identity.plda import Plda
from drivetone.inference.bundle import Bundle
from drivetone.separation.utterance import Utterance
from drivetone_export.corpora.clip import Clip, speaker_of
from drivetone_export.models.voice.hearing import cabin_recording, close_recording, heard
from drivetone_export.models.voice.material import looped_noise, pieces_of
from drivetone_export.models.voice.scatter import scatter, shrunk
from drivetone_export.models.voice.sessions import CALM
from drivetone_export.scenes.cabin import Cabin, simulate_cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.scene import Recording

_CARS, _DRIVE_PIECES, _MOST_CLIPS = 60, 3, 12
_PARKED_SNR_DB, _ROAD_SNR_DB = 25, (5, 15)
# Chosen on held-out speakers, since those of the training seem steadier and more distinct than new ones are.
_AXIS_COUNT, _SHRINKAGE, _BETWEEN_OVER_WITHIN = 256, 3, 1.5
_VIEW_VARIANCES = (1, 0.75, 1.3, 1.3)  # of one speaker, in each quarter of the embedding; see `fusion.Views`

Speaker = Sequence[Array]  # for each drive, the mean of its utterances' voices


def _drives(clips: Sequence[Clip], cars: Sequence[Cabin], rng: np.random.Generator) -> Iterator[Recording]:
    """One speaker's. Calm speech is heard close up, parked and on the road, and emotional speech on the road."""
    for calm in (True, False):
        own = [clip for clip in clips if (clip.emotion in CALM) == calm]
        pieces = [piece for i in rng.permutation(len(own))[:_MOST_CLIPS] for piece in pieces_of(own[i], rng)]
        if len(pieces) < _DRIVE_PIECES:
            continue
        ratios_db = [None, _PARKED_SNR_DB] * calm + rng.uniform(*_ROAD_SNR_DB, 2 if calm else 3).tolist()
        for number, snr_db in enumerate(ratios_db[: max(3, len(pieces) // _DRIVE_PIECES)]):
            voices = [pieces[(number * _DRIVE_PIECES + i) % len(pieces)] for i in range(_DRIVE_PIECES)]
            if snr_db is None:
                yield close_recording(voices)
            else:
                yield cabin_recording(voices, pick(rng, cars), snr_db, rng, looped_noise)


def heard_speakers(
    clips: Sequence[Clip], bundle: Bundle, voice_of: Callable[[Utterance], Array], rng: np.random.Generator
) -> list[Speaker]:
    by_speaker = defaultdict(list)
    for clip in clips:
        by_speaker[speaker_of(clip)].append(clip)
    cars, speakers = [simulate_cabin(rng) for _ in range(_CARS)], []
    for own in tqdm(by_speaker.values(), "speakers", disable=None):
        drives = [[voice_of(said) for turn in heard(one, bundle) for said in turn] for one in _drives(own, cars, rng)]
        speakers.append([np.mean(voices, axis=0) for voices in drives if voices])
    return [drives for drives in speakers if len(drives) > 1]


def fitted_plda(speakers: Sequence[Speaker]) -> Plda:
    """The speakers' scatter is taken about zero, so that what a whole corpus shares counts as variation."""
    means = np.array([np.mean(drives, axis=0) for drives in speakers], np.float64)
    within = scatter(np.concatenate([drives - mean for drives, mean in zip(speakers, means, strict=True)]))
    size, between = len(within), scatter(means)
    spreads = np.sqrt(np.repeat(_VIEW_VARIANCES, size // len(_VIEW_VARIANCES)))
    within = shrunk(within, _SHRINKAGE) * np.outer(spreads, spreads)
    variances, axes = linalg.eigh(
        _BETWEEN_OVER_WITHIN * between / np.trace(between),
        within / np.trace(within),
        subset_by_index=(max(0, size - _AXIS_COUNT), size - 1),
    )
    stored_axes = axes.astype(np.float16).astype(np.float32)
    return _in_a_cosines_range(Plda(stored_axes, variances.astype(np.float32)), speakers)


def _in_a_cosines_range(plda: Plda, speakers: Sequence[Speaker]) -> Plda:
    """With a cosine's mean for one speaker and for two, so that `identity.leniency` means as much with either."""
    first, last = (np.array([drives[i] / np.linalg.norm(drives[i]) for drives in speakers]) for i in (0, -1))
    is_same = np.eye(len(speakers), dtype=bool)
    ratios, cosines = np.array([plda(first, voice) for voice in last]), last @ first.T
    ratio_means, cosine_means = ([x[~is_same].mean(), x[is_same].mean()] for x in (ratios, cosines))
    scale, offset = np.polyfit(ratio_means, cosine_means, 1).tolist()
    if scale <= 0:  # which would turn every score upside down
        raise DrivetoneError(
            f"the {len(speakers)} speakers to learn from are not told apart; give more, or more speech"
        )
    return replace(plda, scale=scale, offset=offset)


def write_plda(plda: Plda, path: Path) -> None:
    np.savez(path, axes=plda.axes.astype(np.float16), between=plda.between, scale=plda.scale, offset=plda.offset)
