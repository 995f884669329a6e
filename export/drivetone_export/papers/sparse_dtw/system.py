"""Emotion by the nearest template under SparseDTW."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from drivetone.dsp import Array
from drivetone_export.corpora.clip import Clip, read_audio, to_mono
from drivetone_export.papers.emotion_labels import with_emotions
from drivetone_export.papers.model import Arrays, Finding
from drivetone_export.papers.sparse_dtw.template import pieces_of, speech_in, template_of, two_second_template_of
from drivetone_export.papers.sparse_dtw.warping import sparse_dtw

COMPARISON_CLIPS = 366  # one for each train speaker and emotion: every template costs time on every utterance
_MOST_CLIPS = 10_000  # about 120 MB of templates


def train(clips: Sequence[Clip], quick: bool = False) -> Arrays:
    """There is nothing for `quick` to shorten."""
    clips = with_emotions(clips, _MOST_CLIPS)
    pieces = [(piece, clip.emotion) for clip in clips for piece in pieces_of(speech_in(read_audio(clip.path)))]
    templates = [template_of(piece) for piece, _ in pieces]
    return {
        "frames": np.concatenate(templates),
        "ends": np.cumsum([len(template) for template in templates]),
        "emotions": np.array([emotion for _, emotion in pieces]),
    }


class System:
    def __init__(self, arrays: Arrays) -> None:
        if "templates" in arrays:  # format version 1, in which every template lasts 2 s
            templates, self._template_of, self._distance = list(arrays["templates"]), two_second_template_of, "cost"
        else:
            templates = np.split(arrays["frames"], arrays["ends"][:-1])
            self._template_of, self._distance = template_of, "per_frame"
        emotions = arrays["emotions"]
        self._templates = {str(e): list(compress(templates, emotions == e)) for e in np.unique(emotions)}

    def __call__(self, audio: Array) -> Finding:
        """An emotion's distance is that of its nearest template, averaged over the pieces of long speech."""
        pieces = [self._template_of(piece) for piece in pieces_of(speech_in(to_mono(audio)))]
        distances = {
            emotion: float(np.mean([self._nearest(piece, templates) for piece in pieces]))
            for emotion, templates in self._templates.items()
        }
        return Finding(min(distances, key=distances.__getitem__), {"distances": distances})

    def _nearest(self, piece: Array, templates: Sequence[Array]) -> float:
        return min(getattr(sparse_dtw(piece, template), self._distance) for template in templates)
