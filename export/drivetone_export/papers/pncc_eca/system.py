"""PNCC+ECA on an integrator's own corpus, trained on each clip clean and in synthesised car noise."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.corpora.clip import Clip, read_audio, to_mono
from drivetone_export.papers.emotion_labels import with_emotions
from drivetone_export.papers.model import Arrays, Finding
from drivetone_export.papers.pncc_eca.features import middle, pncc
from drivetone_export.papers.pncc_eca.noise import NOISY_RENDERINGS, in_synthetic_cars
from drivetone_export.papers.pncc_eca.plan import chosen_plan
from drivetone_export.papers.pncc_eca.training import Setup, epochs, logits_of

COMPARISON_CLIPS = 3300
_MOST_CLIPS = 20_000  # their audio and features are held in memory
_WEIGHTS = "network."


def train(clips: Sequence[Clip], quick: bool = False, full: bool = False) -> Arrays:
    setup, rng = chosen_plan(quick, full).setup, np.random.default_rng(0)
    clips = with_emotions(clips, _MOST_CLIPS)
    labels, truth = np.unique([clip.emotion for clip in clips], return_inverse=True)
    voices = [middle(read_audio(clip.path), setup.input_s) for clip in clips]
    versions = [voices, *(in_synthetic_cars(voices, rng) for _ in range(NOISY_RENDERINGS))]
    renderings = [[pncc(audio, setup.padded_s) for audio in version] for version in versions]
    networks, losses = zip(*epochs(setup, renderings, truth, len(labels), rng), strict=True)
    weights = {_WEIGHTS + name: value.cpu().numpy() for name, value in networks[-1].state_dict().items()}
    shape = {"width": np.array(setup.width), "zero_padded": np.array(setup.zero_padded)}
    return weights | shape | {"labels": labels, "losses": np.array(losses)}


class System:
    def __init__(self, arrays: Arrays) -> None:
        self._labels = arrays["labels"].tolist()
        self._setup = Setup(width=float(arrays["width"]), zero_padded=bool(arrays.get("zero_padded")))
        self._network = self._setup.network(len(self._labels))
        self._network.load_state_dict(
            {name: torch.tensor(arrays[_WEIGHTS + name]) for name in self._network.state_dict()}
        )

    def __call__(self, audio: Array) -> Finding:
        """A long recording is cut into equal parts that fit the input, and each weighs in by its power."""
        input_s = self._setup.input_s
        parts = np.array_split(to_mono(audio), -(-len(audio) // round(input_s * SAMPLE_RATE_HZ)))
        logits = logits_of(self._network, [pncc(part, self._setup.padded_s) for part in parts], input_s)
        powers = [part.var(dtype=np.float64) + 1e-30 for part in parts]
        scores = np.average(softmax(logits, axis=1), axis=0, weights=powers)
        rounded = {label: round(float(score), 4) for label, score in zip(self._labels, scores, strict=True)}
        return Finding(self._labels[scores.argmax()], {"scores": rounded})
