"""All the audio that a recipe names, by split and role."""

import logging
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from drivetone.errors import DrivetoneError
from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.corpora.published import read_published
from drivetone_export.recipe import Corpus, Recipe

log = logging.getLogger(__name__)


def read_corpus(corpus: Corpus, data: Path) -> list[Clip]:
    path = data / corpus.path
    clips = read_manifest(path) if corpus.layout == "manifest" else read_published(path, corpus.layout)
    return [replace(clip, corpus=corpus.name, language=clip.language or corpus.language) for clip in clips]


def _keys(clips: list[Clip]) -> dict[Clip, str]:
    """Names each clip wherever the data folder lies. Namesakes, as angry/ana/1.wav and sad/ana/1.wav, get a number."""
    keys, counts = {}, Counter[str]()
    for clip in dict.fromkeys(clips):
        name = f"{clip.corpus}/{clip.speaker}/{clip.path.parent.name}/{clip.path.name}"
        counts[name] += 1
        keys[clip] = name if counts[name] == 1 else f"{name}#{counts[name]}"
    return keys


class Library:
    """The clips of one split. Speech with an emotion outside the recipe's labels is only ever background talk."""

    def __init__(self, recipe: Recipe, data: Path, split: str) -> None:
        self.recipe = recipe
        self.corpora = {corpus.name: corpus for corpus in recipe.corpora}
        self.clips = [clip for corpus in recipe.corpora for clip in read_corpus(corpus, data) if clip.split == split]
        self.keys = _keys(self.clips)
        self.speech = [clip for clip in self.clips if self.role(clip) == "speech"]
        self.wordless = [clip for clip in self.clips if self.role(clip) == "wordless"]
        self.music = [clip for clip in self.clips if self.role(clip) == "sounds" and clip.kind == "music"]
        self.sounds = [clip for clip in self.clips if self.role(clip) == "sounds" and clip.kind != "music"]
        self.labelled = [clip for clip in self.speech if self.label(clip) in recipe.labels]
        if not self.labelled:
            raise DrivetoneError(
                f"no '{split}' speech is labelled {', '.join(recipe.labels)}; "
                "check the recipe's labels, and that the corpora name at least three speakers"
            )
        unlearnt = Counter(clip.emotion for clip in self.speech if self.label(clip) not in recipe.labels)
        if unlearnt and split == "train":  # perhaps only spelt another way
            counts = ", ".join(f"{count} {emotion!a:.40}" for emotion, count in unlearnt.most_common(10))
            log.warning("clips that are only background talk, as their emotion is not in the labels: %s", counts)
        self._alike = defaultdict(list)
        for clip in self.speech:
            self._alike[clip.corpus, clip.speaker, clip.emotion].append(clip)

    def load(self) -> None:
        """Decode every clip now, so that forked workers share the audio."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(read_audio, [clip.path for clip in self.clips]))

    def role(self, clip: Clip) -> str:
        return self.corpora[clip.corpus].role

    def label(self, clip: Clip) -> str:
        return clip.emotion or self.recipe.calm_label

    def alike(self, clip: Clip) -> list[Clip]:
        """Clips of the same speaker and emotion, this one included."""
        return self._alike.get((clip.corpus, clip.speaker, clip.emotion), [clip])

    def epoch(self, rng: np.random.Generator) -> list[Clip]:
        """Labelled and wordless clips in random order, each as often as its corpus's `repeats` says on average."""
        clips = self.labelled + self.wordless
        counts = [int(self.corpora[clip.corpus].repeats + rng.random()) for clip in clips]
        return [clips[i] for i in rng.permutation(np.repeat(np.arange(len(clips)), counts))]
