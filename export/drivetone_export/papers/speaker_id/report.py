"""The experiment's tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from drivetone.dsp import Array
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.speaker_id.identification import CLASSIFIERS, INPUTS
from drivetone_export.papers.speaker_id.mask_comparison import GRIDS, MASKS
from drivetone_export.papers.speaker_id.protocols import CONDITIONS, Protocol
from drivetone_export.papers.speaker_id.statistics import (
    hit_and_false_alarm,
    mcnemar_p,
    precision_recall_f1,
    rates_by,
    students_t,
)
from drivetone_export.papers.study import Study

_SYSTEMS = list(product(CLASSIFIERS, INPUTS))  # the paper's comes first
Rows = Iterator[Sequence[object]]


@dataclass(frozen=True)
class Outcome:
    protocol: Protocol
    guesses: dict[str, Arrays]  # by input

    @property
    def speakers(self) -> Array:
        return np.array([clip.speaker for clip in self.protocol.test])

    def right(self, classifier: str, heard: str) -> Array:
        """(conditions, test clips)"""
        return self.guesses[heard][classifier] == self.speakers


def _scores(outcomes: Sequence[Outcome]) -> Rows:
    for outcome, (classifier, heard) in product(outcomes, _SYSTEMS):
        for condition, guess in zip(CONDITIONS, outcome.guesses[heard][classifier], strict=True):
            scores = 100 * np.mean(guess == outcome.speakers), *precision_recall_f1(outcome.speakers, guess)
            yield outcome.protocol.name, classifier, heard, condition, len(guess), *scores


def _differences(outcomes: Sequence[Outcome]) -> Rows:
    for outcome, rival in product(outcomes, _SYSTEMS[1:]):
        for condition, ours, theirs in zip(CONDITIONS, outcome.right(*_SYSTEMS[0]), outcome.right(*rival), strict=True):
            size, t, p = students_t(rates_by(outcome.speakers, ours), rates_by(outcome.speakers, theirs))
            tests = f"{size:.2f}", f"{t:.2f}", f"{p:.2g}", f"{mcnemar_p(ours, theirs):.2g}"
            yield outcome.protocol.name, *rival, condition, 100 * (ours.mean() - theirs.mean()), *tests


def _segregation_gains(outcomes: Sequence[Outcome]) -> Rows:
    for outcome, classifier in product(outcomes, CLASSIFIERS):
        segregated, plain = (outcome.right(classifier, heard) for heard in INPUTS)
        for condition, with_it, without in zip(CONDITIONS, segregated, plain, strict=True):
            gain = 100 * (with_it.mean() - without.mean())
            yield outcome.protocol.name, classifier, condition, gain, f"{mcnemar_p(with_it, without):.2g}"


def _by_emotion(outcomes: Sequence[Outcome]) -> Rows:
    for outcome in outcomes:
        emotions, right = np.array([clip.emotion for clip in outcome.protocol.test]), outcome.right(*_SYSTEMS[0])
        for emotion in np.unique(emotions):
            chosen = right[:, emotions == emotion]
            yield outcome.protocol.name, emotion, chosen.shape[1], *(100 * chosen.mean(axis=1))


def _masks(counts: Mapping[str, Arrays]) -> Rows:
    for mixtures, kinds in counts.items():
        for kind, counted in (kinds | {"all": np.sum(list(kinds.values()), axis=0)}).items():
            for (column, grid), (row, mask) in product(enumerate(GRIDS), enumerate(MASKS)):
                hit, false_alarm = hit_and_false_alarm(counted[row, column])
                yield mixtures, kind, grid, mask, hit, false_alarm, hit - false_alarm


def _accuracy_figure(outcomes: Sequence[Outcome]) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    for axes, outcome in zip(figure.subplots(1, len(outcomes), sharey=True), outcomes, strict=True):
        for classifier, heard in _SYSTEMS:
            style = f"C{CLASSIFIERS.index(classifier)}{('o-', 'x:')[INPUTS.index(heard)]}"
            accuracy = 100 * outcome.right(classifier, heard).mean(axis=1)
            axes.plot(list(CONDITIONS), accuracy, style, label=f"{classifier}, {heard}")
        axes.set(title=outcome.protocol.name, xlabel="Speech against recorded noise")
    figure.axes[0].set_ylabel("Speakers named rightly, %")
    figure.legend(handles=figure.axes[0].lines, loc="outside right center")
    return figure


def _learning_figure(outcomes: Sequence[Outcome], mask_curve: Array) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    mask_axes, network_axes = figure.subplots(1, 2)
    mask_axes.plot(1 + np.arange(len(mask_curve)), 100 * mask_curve[:, 1])
    for outcome, heard in product(outcomes, INPUTS):
        curve = outcome.guesses[heard]["curve"]
        network_axes.plot(1 + np.arange(len(curve)), 100 * curve[:, 1], label=f"{outcome.protocol.name}, {heard}")
    for axes, title in ((mask_axes, "Mask networks"), (network_axes, "SpeechVGG")):
        axes.set(title=title, xlabel="Epoch", ylabel="Accuracy on held-out training data, %")
    network_axes.legend(fontsize="small")
    return figure


def report(study: Study, outcomes: Sequence[Outcome], mask_counts: Mapping[str, Arrays], mask_curve: Array) -> None:
    header = ("Protocol", "Classifier", "Input", "Condition", "Clips", "Accuracy", "Precision", "Recall", "F1")
    study.table("speaker-id-identification", header, _scores(outcomes))
    header = ("Protocol", "Rival", "Its input", "Condition", "Lead", "Effect size", "t", "Student p", "McNemar p")
    study.table("speaker-id-significance", header, _differences(outcomes))
    gains_header = ("Protocol", "Classifier", "Condition", "Gain", "McNemar p")
    study.table("speaker-id-segregation", gains_header, _segregation_gains(outcomes))
    study.table("speaker-id-emotions", ("Protocol", "Emotion", "Clips", *CONDITIONS), _by_emotion(outcomes))
    study.table("speaker-id-masks", ("Mixtures", "Noise", "Grid", "Mask", "HIT", "FA", "HIT − FA"), _masks(mask_counts))
    study.plot("speaker-id-identification", _accuracy_figure(outcomes))
    study.plot("speaker-id-learning", _learning_figure(outcomes, mask_curve))
