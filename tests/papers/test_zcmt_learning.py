import numpy as np
import pytest
from sklearn.svm import SVC

from drivetone_export.papers.zcmt import experiment, svm
from drivetone_export.papers.zcmt.corpora import EMOTIONS, LANGUAGES, Corpus
from drivetone_export.papers.zcmt.folds import deal, held_out
from drivetone_export.papers.zcmt.languages import drawn_split
from drivetone_export.papers.zcmt.rbf_network import RbfNetwork


@pytest.mark.parametrize("label_count", [2, 3, 5])
def test_the_saved_svm_answers_as_scikit_learn_does(label_count):
    rng = np.random.default_rng(label_count)
    labels = rng.integers(label_count, size=400)
    patterns = 3 + 10 * (rng.normal(size=(label_count, 8))[labels] + 1.5 * rng.normal(size=(400, 8)))
    saved = svm.fit_svm(patterns[:100], labels[:100], np.zeros(100))  # one group, so the first settings
    scaled = (patterns - patterns[:100].mean(axis=0)) / patterns[:100].std(axis=0)
    oracle = SVC(C=4, gamma=0.5 / 8, class_weight="balanced").fit(scaled[:100], labels[:100])
    np.testing.assert_array_equal(svm.labels_of(saved, patterns[100:]), oracle.predict(scaled[100:]))


def chessboard(count, squares):
    points = np.random.default_rng(0).uniform(0, squares, (count, 2))
    return points, points.astype(int).sum(axis=1) % 2


def test_the_svm_narrows_its_kernel_for_a_fine_pattern():
    points, colours = chessboard(300, 4)
    assert svm.fit_svm(points, colours, np.arange(300))["gamma"] == 1


def test_the_rbf_network_learns_what_no_line_can():
    points, colours = chessboard(400, 2)
    assert np.mean(RbfNetwork(points[:200], colours[:200])(points[200:]) == colours[200:]) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_every_item_is_guessed_in_its_place_without_its_group(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(9, size=60)

    def guess(train, test):
        assert not set(groups[train]) & set(groups[test])
        return np.flatnonzero(test)

    assert list(held_out(deal(groups, 4, rng), guess)) == list(range(60))


def test_a_drawn_split_has_the_papers_sizes_for_each_emotion():
    rng, languages = np.random.default_rng(0), np.repeat(LANGUAGES, 600)
    emotions = rng.choice(EMOTIONS, 1800, p=(0.6, 0.2, 0.2))
    train, test = drawn_split(Corpus(None, emotions, None, languages), rng)
    assert not (train & test).any()
    for emotion in EMOTIONS:
        owns = [(languages == language) & (emotions == emotion) for language in LANGUAGES]
        assert [(train[own].sum(), test[own].sum()) for own in owns] == [(61, 30), (48, 23), (61, 30)]


def test_the_quick_experiment_names_words_and_emotions_and_resumes(study, table, monkeypatch):
    experiment.run(study)
    words, languages = table("zcmt-words"), table("zcmt-languages")
    assert len(words) == 2 * 2 * 7
    assert min(row["clean"] for row in words) > 50  # of three words
    means = {(row["trained on"], row["feature"]): row["mean"] for row in languages if "split" in row["protocol"]}
    assert min(means["one language", feature] for feature in ("ZCMT", "TEO", "MFCC")) > 50  # of three emotions
    assert means["all three", "MFCC"] > 50
    assert {path.stem for path in study.out.glob("*.png")} == {"zcmt-words", "zcmt-languages"}

    (study.folder_for_parts / "zcmt-words-unseen-TEO.npz").unlink()
    monkeypatch.setattr(type(study), "plot", lambda *_: None)
    experiment.run(study)
    assert (table("zcmt-words"), table("zcmt-languages")) == (words, languages)
