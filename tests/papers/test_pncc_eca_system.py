import json

import numpy as np
import pytest
import soundfile

from drivetone.errors import DrivetoneError
from drivetone_export.corpora.clip import Clip
from drivetone_export.papers.model import load_model, save_model
from drivetone_export.papers.pncc_eca import experiment, system, validation
from drivetone_export.papers.pncc_eca.corpus import CLEAN, crema_d, emodb
from drivetone_export.papers.pncc_eca.training import Setup
from drivetone_export.papers.study import Study


def test_the_quick_experiment_tells_anger_from_sadness_and_resumes(study, table, monkeypatch):
    def tables():
        return {name: table(f"pncc-eca-{name}") for name in ("stages", "emodb", "noise", "checks", "ablations")}

    experiment.run(study)
    first = tables()
    assert [len(rows) for rows in first.values()] == [18, 2, 16, 5, 8]
    assert len(list(study.out.glob("pncc-eca-*.png"))) == 4
    for name in ("stages", "emodb"):  # a deaf feature or a network that learns nothing gets 50
        accuracies = [row["Accuracy, %"] for row in first[name]]
        assert min(accuracies) > 50 and np.mean(accuracies) > 75
    for row in first["noise"]:
        assert row["PNCC's lead"] == pytest.approx(row["PNCC, %"] - row["MFCC, %"], abs=0.16)
    sizes = {row["Variant"]: row["Parameters"] for row in first["ablations"]}
    assert sizes["2 blocks"] < sizes["3 blocks"] < sizes["4 blocks"] < sizes["no ECA"] < sizes["unchanged"]

    monkeypatch.delattr(validation, "epochs")
    monkeypatch.setattr(Study, "plot", lambda *_: None)
    experiment.run(study)
    assert tables() == first


@pytest.mark.parametrize("feature", ["PNCC", "MFCC"])
def test_each_louder_noise_moves_the_tested_features_further(study, feature):
    corpus = emodb(study)
    clean, *noisy = (
        np.concatenate(corpus.frames(np.arange(16), feature, Setup(zero_padded=False), condition))
        for condition in (CLEAN, ("real", 20), ("real", 10), ("real", 0))
    )
    moves = [np.mean(np.square(frames - clean) / clean.var(axis=0)) for frames in noisy]
    assert np.diff(moves, prepend=0).min() > 0.1


def test_folds_test_each_clip_once_and_keep_it_out_of_training(shared_data, tmp_path):
    study = Study(shared_data, tmp_path)
    berlin, second = emodb(study), crema_d(study, 100)
    for folds in (berlin.shuffled_folds(10), berlin.speaker_folds()):
        assert len(folds) == 10
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(408))
        assert all(sorted([*train, *test]) == list(range(408)) for train, test in folds)
    for corpus, folds in ((berlin, berlin.speaker_folds()), (second, second.train_and_test())):
        assert not any(set(corpus.speakers[train]) & set(corpus.speakers[test]) for train, test in folds)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    clips = [Clip(folder / f"{i}.wav", emotion=label) for i, label in enumerate(["müde", "wach", "müde", "ruhig", ""])]
    for clip, seconds in zip(clips, (0.1, 0.7, 1, 6, 1), strict=True):
        soundfile.write(clip.path, rng.normal(0, 0.1, round(16_000 * seconds)), 16_000)
    return clips


@pytest.fixture(scope="module")
def arrays(clips):
    return system.train(clips, quick=True)


@pytest.mark.parametrize(("seconds", "channels"), [(0.1, 1), (2, 2), (5.01, 1), (60, 2)])
def test_a_saved_system_judges_any_recording_as_the_trained_one_does(arrays, tmp_path, seconds, channels):
    save_model(tmp_path / "model.npz", "pncc-eca", arrays)
    audio = np.random.default_rng(1).normal(0, 0.1, (round(16_000 * seconds), channels)).astype(np.float32)
    finding = load_model(tmp_path / "model.npz", "pncc-eca")(audio)
    assert finding == system.System(arrays)(audio)
    scores = json.loads(json.dumps(finding.details))["scores"]
    assert list(scores) == ["müde", "ruhig", "wach"]
    assert sum(scores.values()) == pytest.approx(1, abs=1e-3)
    assert scores[finding.label] == max(scores.values())


def test_a_long_silence_does_not_outvote_the_speech(arrays):
    speech = np.random.default_rng(2).normal(0, 0.1, (80_000, 1)).astype(np.float32)
    judge = system.System(arrays)
    assert judge(np.pad(speech, ((0, 240_000), (0, 0)))) == judge(speech)


def test_channels_that_cancel_still_give_scores(arrays):
    audio = np.random.default_rng(3).normal(0, 0.1, (8000, 1)).astype(np.float32) * np.float32([1, -1])
    assert np.isfinite(list(system.System(arrays)(audio).details["scores"].values())).all()


def test_one_emotion_is_refused(clips):
    with pytest.raises(DrivetoneError, match="two emotions"):
        system.train(clips[:1], quick=True)
