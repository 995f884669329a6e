"""Emotion from ZCMT patterns by an SVM."""

from collections.abc import Sequence

import numpy as np

from drivetone.dsp import Array
from drivetone_export.corpora.clip import Clip, read_audio, to_mono
from drivetone_export.papers.emotion_labels import with_emotions
from drivetone_export.papers.model import Arrays, Finding
from drivetone_export.papers.zcmt.patterns import patterns_of
from drivetone_export.papers.zcmt.svm import fit_svm, votes_of

COMPARISON_CLIPS = 4980  # all of them
_MOST_CLIPS = 10_000  # the kernel matrix grows with the square, and takes about 2 GB here


def train(clips: Sequence[Clip], quick: bool = False) -> Arrays:
    """There is nothing for `quick` to shorten."""
    clips = with_emotions(clips, _MOST_CLIPS)
    patterns = np.concatenate([patterns_of(read_audio(clip.path), ["ZCMT"]) for clip in clips])
    speakers = np.array([clip.speaker for clip in clips])
    groups = speakers if len(set(speakers)) > 1 else np.arange(len(clips))
    return fit_svm(patterns, np.array([clip.emotion for clip in clips]), groups)


class System:
    def __init__(self, arrays: Arrays) -> None:
        self._svm = arrays

    def __call__(self, audio: Array) -> Finding:
        counts = votes_of(self._svm, patterns_of(to_mono(audio), ["ZCMT"]))[0]
        votes = dict(zip(self._svm["labels"].tolist(), counts.tolist(), strict=True))
        return Finding(max(votes, key=votes.__getitem__), {"votes": votes})
