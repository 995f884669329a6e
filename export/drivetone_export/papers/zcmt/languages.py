"""The second and third experiments: three emotions by an SVM, in each of three languages and in all together."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from drivetone.dsp import Array
from drivetone_export.papers.classifier import unweighted_recall
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.study import Study
from drivetone_export.papers.zcmt.corpora import EMOTIONS, LANGUAGES, Corpus, three_languages
from drivetone_export.papers.zcmt.folds import deal, held_out
from drivetone_export.papers.zcmt.patterns import FEATURES
from drivetone_export.papers.zcmt.svm import fit_svm, labels_of

# The paper's utterances of each emotion to train on and to test. German is its own; the others stand for its other two.
_SPLIT_SIZES = {"English": (61, 30), "German": (48, 23), "Bangla": (61, 30)}
_SPLITS, _FOLDS = 40, 5
_ONE, _MERGED = "one language", "all three"


def run(study: Study) -> None:
    selected = three_languages(study, only_agreed=True)
    protocols: dict[str, Callable[[int], Arrays]] = {"the paper's split": partial(_splits, study, selected)}
    if not study.quick:
        protocols["its split, English unselected"] = lambda index: _splits(study, three_languages(study, False), index)
    protocols["unseen speakers"] = partial(_unseen_speakers, study, selected)
    rows, means = [], {}
    for protocol, measure in protocols.items():
        for index, feature in enumerate(FEATURES):
            recalls = study.kept(f"zcmt-languages-{protocol}-{feature}", partial(measure, index))
            for training, by_split in recalls.items():
                change = (by_split - recalls[_ONE]).mean(axis=1)
                spreads = (by_split.mean(axis=1).std(), change.std()) if len(by_split) > 1 else ("", "")
                means[protocol, training, feature] = mean = float(by_split.mean())
                rows.append([protocol, training, feature, *by_split.mean(axis=0), mean, change.mean(), *spreads])
    header = ["protocol", "trained on", "feature", *LANGUAGES, "mean", "change", "SD of one mean", "SD of one change"]
    study.table("zcmt-languages", header, sorted(rows, key=lambda row: row[:2]))
    owns = {language: selected.speakers[selected.languages == language] for language in LANGUAGES}
    sizes = [(language, len(speakers), len(set(speakers))) for language, speakers in owns.items()]
    study.table("zcmt-corpora", ["language", "utterances", "speakers"], sizes)
    study.plot("zcmt-languages", _figure(means))


def drawn_split(corpus: Corpus, rng: np.random.Generator) -> tuple[Array, Array]:
    """Masks of utterances to train on and half as many to test, with the emotions even and speakers shared."""
    train, test = np.zeros((2, len(corpus.emotions)), bool)
    for language, (train_count, test_count) in _SPLIT_SIZES.items():
        own = [
            rng.permutation(np.flatnonzero((corpus.languages == language) & (corpus.emotions == e))) for e in EMOTIONS
        ]
        in_turn = np.ravel(list(zip(*own, strict=False)))[: len(EMOTIONS) * (train_count + test_count)]
        taught, tested = np.split(in_turn, [len(in_turn) * train_count // (train_count + test_count)])
        train[taught], test[tested] = True, True
    return train, test


def _guess(corpus: Corpus, feature: int, groups: Array, train: Array, test: Array) -> Array:
    patterns = corpus.patterns[:, feature]
    return labels_of(fit_svm(patterns[train], corpus.emotions[train], groups[train]), patterns[test])


def _recalls(corpus: Corpus, guesses: Array, tested: Array) -> list[float]:
    """Each language's unweighted recall in %, from the guesses for the `tested` utterances."""
    emotions, languages = corpus.emotions[tested], corpus.languages[tested]
    return [100 * unweighted_recall(emotions[languages == own], guesses[languages == own]) for own in LANGUAGES]


def _each_alone(corpus: Corpus, feature: int, groups: Array, train: Array, test: Array) -> Array:
    """As `_guess`, but with an SVM for each language. A corpus holds its languages one after the other."""
    owns = (corpus.languages == language for language in LANGUAGES)
    return np.concatenate([_guess(corpus, feature, groups, train & own, test & own) for own in owns])


_TRAININGS = {_ONE: _each_alone, _MERGED: _guess}


def _splits(study: Study, corpus: Corpus, feature: int) -> Arrays:
    """Each training's recalls, (splits, languages). The paper made one split; many show how far that can fall."""
    rng, clips = study.rng("zcmt", "splits"), np.arange(len(corpus.emotions))
    splits = [drawn_split(corpus, rng) for _ in range(1 if study.quick else _SPLITS)]
    return {
        training: np.array([_recalls(corpus, guess(corpus, feature, clips, *split), split[1]) for split in splits])
        for training, guess in _TRAININGS.items()
    }


def _unseen_speakers(study: Study, corpus: Corpus, feature: int) -> Arrays:
    """Each training's recalls, (1, languages), over folds of speakers."""
    rng, count = study.rng("zcmt", "languages"), 2 if study.quick else _FOLDS
    folds = np.concatenate([deal(corpus.speakers[corpus.languages == own], count, rng) for own in LANGUAGES])
    trainings = {training: (folds, guess) for training, guess in _TRAININGS.items()}
    trainings["the other two"] = corpus.languages, _guess
    everything = np.ones(len(folds), bool)
    return {
        training: np.array(
            [_recalls(corpus, held_out(by, partial(guess, corpus, feature, corpus.speakers)), everything)]
        )
        for training, (by, guess) in trainings.items()
    }


def _figure(recalls: dict[tuple[str, str, str], float]) -> Figure:
    figure = Figure((9, 5), layout="constrained")
    axes = figure.subplots()
    conditions = list(dict.fromkeys(key[:2] for key in recalls))
    places = -np.arange(len(conditions))
    for index, feature in enumerate(FEATURES):
        widths = [recalls[protocol, training, feature] for protocol, training in conditions]
        axes.bar_label(axes.barh(places + (1 - index) * 0.27, widths, 0.27, label=feature), fmt="%.0f")
    axes.axvline(100 / len(EMOTIONS), color="black", linestyle=":", label="chance")
    axes.set_yticks(places, [f"{protocol},\ntrained on {training}" for protocol, training in conditions])
    axes.set(title="Angry, happy or neutral: mean of three languages", xlabel="Unweighted recall (%)", xlim=(0, 100))
    axes.legend()
    return figure
