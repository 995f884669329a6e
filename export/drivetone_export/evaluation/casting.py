"""Whose voices the benchmark's drives use."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

import numpy as np

from drivetone_export.corpora.clip import Clip, speaker_of
from drivetone_export.corpora.library import Library

Voice = list[Clip]  # all of one speaker's clips of some kind

_CALM_EMOTION = "calm"  # RAVDESS has this beside neutral, and too little of either alone to open a journey


def _grouped(clips: Iterable[Clip], key: Callable[[Clip], str]) -> list[list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[key(clip)].append(clip)
    return [own for _, own in sorted(groups.items())]


def _voices(clips: Iterable[Clip]) -> list[Voice]:
    return _grouped(clips, speaker_of)


def shuffled(clips: Sequence[Clip], rng: np.random.Generator) -> list[Clip]:
    return [clips[index] for index in rng.permutation(len(clips))]


def balanced(voice: Voice, count: int, rng: np.random.Generator) -> list[Clip]:
    """Up to `count` clips in random order, as nearly as many of each emotion as there can be."""
    rounds = zip_longest(*_grouped(shuffled(voice, rng), lambda clip: clip.emotion))
    dealt = [clip for own in rounds for clip in shuffled(list(filter(None, own)), rng)]
    return shuffled(dealt[:count], rng)


def from_each_corpus(voices: Sequence[Voice], count: int, most_times: int) -> list[Voice]:
    """Up to `count` voices from each corpus. One with few speakers gives each of them again, up to `most_times`."""
    corpora = [[voice for voice in voices if voice[0].corpus == name] for name in sorted({v[0].corpus for v in voices})]
    return [voice for own in corpora for voice in (own * most_times)[:count]]


class Cast:
    """A split's speakers by what they can play. The recipe marks a corpus never trained on with `repeats: 0`."""

    def __init__(self, library: Library) -> None:
        self.library, self.calm_label = library, library.recipe.calm_label
        acted = [clip for clip in library.speech if self.emotion(clip)]
        unlabelled = [clip for clip in library.speech if not clip.emotion]
        familiar = [clip for clip in acted if library.corpora[clip.corpus].repeats]
        foreign = [clip for clip in acted if not library.corpora[clip.corpus].repeats]
        self.actors = _voices(familiar or foreign)
        self.strangers = _voices(foreign or familiar)
        self.talkers = _voices(clip for clip in unlabelled if clip.corpus.startswith("talk"))
        self.readers = _voices(clip for clip in unlabelled if not clip.corpus.startswith("talk"))
        self.cars = [clip for clip in library.sounds if clip.kind == "car"]

    def emotion(self, clip: Clip) -> str | None:
        """Which of the recipe's labels the clip has, if any."""
        if clip.emotion in self.library.recipe.labels:
            return clip.emotion
        return self.calm_label if clip.emotion == _CALM_EMOTION else None

    def saying(self, voice: Voice, emotion: str) -> list[Clip]:
        return [clip for clip in voice if self.emotion(clip) == emotion]

    def companions(self, driver: Voice) -> list[Voice]:
        """Who may speak beside this driver."""
        everyone = self.actors + self.readers or self.talkers
        return [voice for voice in everyone if speaker_of(voice[0]) != speaker_of(driver[0])] or everyone
