"""What the commands make of a user's own manifest."""

import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import yaml

from drivetone import DrivetoneError
from drivetone.emotion.reference import Reference
from drivetone.inference.bundle import bundle_folder, read_manifest
from drivetone_export import commands
from drivetone_export.cli import main
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.emotion import build
from drivetone_export.models.emotion.examples import lessons_of
from drivetone_export.models.emotion.hearing import rendering
from drivetone_export.models.emotion.kept_calibration import (
    KEPT_PENALTY,
    NEW_LABEL_PENALTY,
    kept_scales,
    kept_variation,
    refuse_small_dev,
)
from drivetone_export.models.emotion.shipped import shipped_head
from drivetone_export.models.voice import folder as voice_folder
from drivetone_export.packaging.bundle import export_bundles
from drivetone_export.packaging.onnx_export import read_weights
from drivetone_export.recipe import load_recipe
from drivetone_export.training.run import Run

LABELS = ("angry", "bored", "happy", "neutral")
DEFAULT = str(bundle_folder("default"))


@pytest.fixture
def write_data(tmp_path, demo_audio):
    """Recordings at EMOTION/SPEAKER/1.wav, with their manifest and a recipe."""

    def write(dev=LABELS, **values):
        rows = ["path,speaker,emotion,split"]
        for split, emotions in {"train": LABELS, "dev": dev}.items():
            for emotion in emotions:
                (tmp_path / emotion / split).mkdir(parents=True)
                soundfile.write(tmp_path / emotion / split / "1.wav", demo_audio[24_000:56_000, 0], 16_000)
                rows.append(f"./{emotion}/{split}/1.wav,{split},{emotion},{split}")
        (tmp_path / "manifest.csv").write_text("\n".join(rows))
        recipe = {"start_from": "lite", "labels": list(LABELS), "corpora": [{"name": "own", "path": "manifest.csv"}]}
        recipe |= {"stream": {"epochs": 0}, "cabins": 1, "renderings": 1}
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe | values))
        return str(tmp_path / "recipe.yaml")

    return write


def test_recordings_of_one_name_keep_their_own_emotions(write_data, tmp_path):
    run = Run.open(load_recipe(write_data()), tmp_path, tmp_path / "run")
    shutil.copy(bundle_folder("lite") / "mask.onnx", run.folder)
    assert {item.clip.emotion for item in rendering(run, "train", 0) if item.clip} == set(LABELS)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"dev": ["neutral"]}, "no dev recording is labelled 'angry'"),
        ({"verdict": {"epochs": 0}}, "lite has no verdict network; take 'verdict' out"),
        ({"verdict": {"epochs": 0, "initial": DEFAULT}}, "has 4 layers, not 6"),
        ({"verdict": {"epochs": 0, "initial": "0.3.0/default"}}, "holds no bundle for the recipe's 'initial'"),
        ({"stream": {"epochs": 0, "initial": "0.4.0/lite"}}, "holds no bundle for the recipe's 'initial'"),
        (
            {"verdict": {"epochs": 0, "initial": DEFAULT, "layers": 4}, "shrunk": {"million_multiply_adds": 150}}
            | {"start_from": None, "mask": {"epochs": 1, "scenes": 1}},
            "is shrunk already",
        ),
    ],
)
def test_a_run_that_cannot_give_its_bundles_does_not_begin(write_data, tmp_path, capsys, monkeypatch, values, words):
    monkeypatch.setattr(commands, "export_bundles", lambda run, out: None)
    flags = [f"--data={tmp_path}", f"--run={tmp_path}/run", f"--out={tmp_path}/out", "--allow-small-dev"]
    with pytest.raises(SystemExit, match="1"):
        main(["export", write_data(**values), *flags])
    assert words in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_train_makes_the_networks_of_both_bundles(write_data, tmp_path, monkeypatch):
    made, recipe = [], write_data(start_from="default", verdict={"epochs": 0})
    monkeypatch.setattr(commands, "exported_network", lambda run, role, lite: made.append((role, lite)))
    with pytest.raises(SystemExit, match="0"):
        main(["train", recipe, f"--data={tmp_path}", f"--run={tmp_path}/run"])
    assert made == [("stream", True), ("stream", False), ("verdict", False)]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"stream": {"epochs": 1}}, "an encoder is changed"),
        ({"path_width": 8}, "an encoder is changed"),
        ({"head": {"stream_penalty": 3}}, "a head's penalty is changed"),
        ({"calm_label": "angry"}, "calm_label is not 'neutral'"),
        ({"labels": ["angry", "fear", "neutral", "sad"]}, "the labels lack 'happy'"),
        ({"labels": ["angry", "happy", "neutral"]}, "there are under 4 labels"),
        ({"start_from": None, "mask": {"epochs": 1, "scenes": 1}}, "there is no 'start_from'"),
    ],
)
def test_a_small_dev_split_is_refused_where_it_would_have_to_calibrate(write_data, tmp_path, capsys, values, words):
    with pytest.raises(SystemExit, match="1"):
        main(["train", write_data(**values), f"--data={tmp_path}", f"--run={tmp_path}/run"])
    said = capsys.readouterr().err
    assert words in said and "(dev has 1)" in said and "(dev has 0)" in said and not (tmp_path / "run").exists()


@pytest.mark.parametrize(("actors", "talk", "is_enough"), [(8, 50, True), (8, 49, False), (7, 99, False)])
def test_dev_needs_both_actors_and_everyday_talk(tmp_path, actors, talk, is_enough):
    emotions = ["angry"] * actors + [""] * talk
    speech = [Clip(tmp_path, str(number), emotion=emotion) for number, emotion in enumerate(emotions)]
    run = SimpleNamespace(recipe=load_recipe("scratch"), library=lambda split: SimpleNamespace(speech=speech))
    with nullcontext() if is_enough else pytest.raises(DrivetoneError, match="must set a new calibration"):
        refuse_small_dev(run)


def test_fine_tuning_on_a_few_clips_keeps_the_calibration_and_where_calm_speech_lies(write_data, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0})  # a fork could hang on this process's threads
    start = read_manifest(bundle_folder("lite"))
    run = Run.open(load_recipe(write_data(labels=list(start.labels))), tmp_path, tmp_path / "run", labelled=())
    export_bundles(run, tmp_path / "out")
    made = read_manifest(tmp_path / "out/lite")
    assert made.final.model_copy(update={"calm_logits": start.final.calm_logits}) == start.final
    assert made.provisional == start.provisional and Reference(made).key != Reference(start).key
    is_calm = lessons_of(rendering(run, "train", 0), run.library("train"), soft=True).is_calm
    calm = np.load(run.folder / "stream-features-00.npy")[is_calm].mean(axis=0)
    heads = (shipped_head(folder, "stream", start.labels) for folder in (tmp_path / "out/lite", bundle_folder("lite")))
    np.testing.assert_allclose(*(calm @ head.weights + head.bias for head in heads), atol=1e-3)


def test_a_new_label_is_learnt_more_freely_and_does_not_reuse_an_older_runs_head(write_data, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0})
    run = Run.open(load_recipe(write_data()), tmp_path, tmp_path / "run")
    (run.folder / "stream.onnx").write_text("fitted for a new calibration")

    def penalty_as_bias(features, lessons, penalty, prior, blocks):
        return prior._replace(bias=np.full_like(prior.bias, penalty))

    monkeypatch.setattr(build, "fit_head", penalty_as_bias)
    bias = read_weights(build.exported_network(run, "stream"))["head.bias"]
    assert bias[:4].tolist() == [KEPT_PENALTY, NEW_LABEL_PENALTY, KEPT_PENALTY, KEPT_PENALTY]


def test_a_kept_calibration_is_that_of_the_remaining_labels_and_networks():
    start, lite = (read_manifest(bundle_folder(name)) for name in ("default", "lite"))
    labels = ("neutral", "angry", "tired", "happy")
    own = {name: np.array(getattr(lite.variation, name))[:4, :4] for name in ("shifts", "within", "between")}
    variation = kept_variation(start, labels, lite.variation.model_copy(update=own))
    final, provisional = kept_scales(start, labels, lite.final)
    assert (final.weights, variation.same_voice) == (start.provisional.weights, lite.variation.same_voice)
    assert final.emotion_confidence > start.final.emotion_confidence and provisional.calm_logits[2] == 0
    assert np.linalg.eigvalsh(variation.within)[1] > 0.01  # the daemon divides by all but the first
    assert variation.shifts[2] == pytest.approx(own["shifts"][2] - own["shifts"][2].mean(), abs=1e-4)
    neutral, angry = start.labels.index("neutral"), start.labels.index("angry")
    assert (final.weights, variation.same_voice) == (start.provisional.weights, lite.variation.same_voice)
    contrast, before = np.array([1, -1, 0, 0]), np.eye(len(start.labels))[neutral] - np.eye(len(start.labels))[angry]
    assert contrast @ final.calm_logits == pytest.approx(before @ start.final.calm_logits, abs=1e-5)
    variance = before @ start.variation.within @ before
    assert contrast @ variation.within @ contrast == pytest.approx(variance, abs=1e-3)
    assert np.dot(variation.shifts[1], contrast) == pytest.approx(start.variation.shifts[angry] @ before, abs=1e-3)


@pytest.mark.parametrize(("role", "settings"), [("stream", {}), ("verdict", {"layers": 4})])
def test_a_head_is_drawn_towards_the_one_that_came_with_its_encoder(write_data, tmp_path, role, settings):
    run = Run(load_recipe(write_data(**{role: {"epochs": 0, "initial": DEFAULT} | settings})), tmp_path, tmp_path)
    weights = shipped_head(bundle_folder("default"), role, LABELS).weights
    assert (build._prior_head(run, role, len(weights)).weights == weights).all()
    assert build._prior_head(run, role, len(weights) // 2) is None


@pytest.mark.parametrize("record", [(bundle_folder("lite") / "run.json").read_text(), "", "[]"], ids=len)
def test_a_folder_that_is_no_run_is_refused(write_data, tmp_path, record):
    (tmp_path / "run.json").write_text(record)
    with pytest.raises(DrivetoneError, match="choose a new --run"):
        Run.open(load_recipe(write_data()), tmp_path, tmp_path)


@pytest.fixture
def actors(tmp_path):
    """As few as `voice` takes. Their calm speech has no label."""
    return [Clip(tmp_path, speaker, emotion=emotion) for speaker in "abcdef" for emotion in ["", "sad"] * 6]


def test_voice_takes_ordinary_speech_as_calm(actors):
    assert voice_folder._actors_clips(actors) == actors


@pytest.mark.parametrize("name", ["golden.npz", "speaker.onnx"])
def test_voice_replaces_no_file_of_a_bundle_or_of_the_user(actors, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DrivetoneError, match=f"already holds another {name}"):
        voice_folder.build_folder(actors, None, tmp_path)
    assert (tmp_path / name).read_text() == "mine"
