"""Who trains on what. Identification is closed-set, so the classifier always knows the test speakers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from drivetone.dsp import Array
from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.papers.sampling import noise_for, spread
from drivetone_export.papers.speaker_id.identifier import audible
from drivetone_export.papers.speaker_id.mixtures import Mixture, Noises, synthetic_noises
from drivetone_export.papers.speaker_id.sizes import sizes_for
from drivetone_export.papers.speaker_id.units import UNIT_HOP_SAMPLES, energies, in_whole_hops
from drivetone_export.papers.study import Study
from drivetone_export.scenes.voices import spoken

# The paper mixes speech and noise "2:1", which is 6 dB in amplitude or 3 dB in power.
CONDITIONS = {"clean": None, "6 dB": 6, "3 dB": 3}
_OTHER_CORPORA = ("crema-d", "speechocean")
_FOLDS, _THINNED_FOLDS = 10, 1  # the second is for training in noise, which the paper does not do
_SEGREGATOR_VOICES = 100
_SYNTHESISED_NOISES, _RECORDED_NOISES = 51, 49


class Fold(NamedTuple):
    name: str
    train: list[Clip]
    test: list[Clip]


@dataclass(frozen=True)
class Protocol:
    name: str
    folds: list[Fold]
    trained_in_noise: bool = False  # the classifier, on a noisy copy of each clip beside the clean one

    @property
    def test(self) -> list[Clip]:
        return [clip for fold in self.folds for clip in fold.test]


def other_speakers(study: Study, split: str, count: int) -> list[Clip]:
    """Acted and ordinary speech, half and half, from outside RAVDESS."""
    rng, each = study.rng("speaker-id", "others", split), 3 if study.quick else count // len(_OTHER_CORPORA)
    return [
        replace(clip, speaker=f"{corpus}/{clip.speaker}")  # the two share some numbers
        for corpus in _OTHER_CORPORA
        for clip in spread(study.clips(corpus, split), each, rng)
    ]


def actors_clips(study: Study) -> list[Clip]:
    clips = study.clips("ravdess")
    if not study.quick:
        return clips
    actors = sorted({clip.speaker for clip in clips})[:2]
    return spread([c for c in clips if c.speaker in actors], 16, study.rng("speaker-id"), attrgetter("speaker", "text"))


def protocols(study: Study, clips: Sequence[Clip]) -> list[Protocol]:
    """The paper's shuffled folds and clean training, then noisy training, then a sentence that training lacked."""
    fold_count, run_count = (2, 1) if study.quick else (_FOLDS, None)
    speakers = [clip.speaker for clip in clips]
    splits = list(StratifiedKFold(fold_count, shuffle=True, random_state=0).split(speakers, speakers))[:run_count]
    folds = [Fold(f"fold-{n}", *([clips[i] for i in side] for side in split)) for n, split in enumerate(splits)]
    known, new = ([clip for clip in clips if (clip.text == clips[0].text) == same] for same in (True, False))
    tested = spread(new, len(clips) // 4, study.rng("speaker-id", "protocols"), attrgetter("speaker"))
    return [
        Protocol("trained clean", folds),
        Protocol("trained in noise too", folds if study.full else folds[:_THINNED_FOLDS], trained_in_noise=True),
        Protocol("trained clean, new sentence", [Fold("new-sentence", known, tested)]),
    ]


def segregator_mixtures(study: Study) -> Iterator[Mixture]:
    """Other people's speech at 0 dB in a hundred noises, of which half are recorded. None is a noise of the tests."""
    rng, voices = study.rng("speaker-id", "mixtures"), voices_of(other_speakers(study, "train", _SEGREGATOR_VOICES))
    synthesised_count, recorded_count = (3, 1) if study.quick else (_SYNTHESISED_NOISES, _RECORDED_NOISES)
    noises = [noise for kind in synthetic_noises(voices, synthesised_count, rng).values() for noise in kind]
    for clip in spread(study.training_sounds(), recorded_count, rng, attrgetter("kind")):
        audio = in_whole_hops(read_audio(clip.path))  # short events are filled out with silence
        noises.append(audio[audible(energies(audio)).repeat(UNIT_HOP_SAMPLES)])
    for index in range(sizes_for(study.quick).mixtures):
        voice = voices[rng.integers(len(voices))]
        yield Mixture(voice, noise_for(voice, noises[index % len(noises)], 0, rng))


def voices_of(clips: Sequence[Clip]) -> list[Array]:
    rng = np.random.default_rng(0)
    return [spoken(clip, rng) for clip in clips]


def recorded_noises(study: Study) -> Noises:
    """For testing only. The kinds take turns, so each speaker meets them all."""
    return {kind: study.noises(kind) for kind in ("babble", "car", "factory", "pink", "white")}
