"""Whole training runs, made tiny: from nothing, and from a shipped bundle on a user's own labels."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml

from drivetone import demo
from drivetone.emotion.scores import blend, softmax
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import bundle_folder, load_bundle
from drivetone.inference.manifest import VOICE_SIZE
from drivetone_export.cli import main
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.emotion import students
from drivetone_export.models.emotion.calibration import DevScores, calibration_error, fit_scale, with_thresholds
from drivetone_export.models.emotion.examples import Lessons, lessons_of
from drivetone_export.models.emotion.head import calm_references, fit_head
from drivetone_export.models.emotion.hearing import Heard
from drivetone_export.models.emotion.shipped import shipped_head, shipped_stream, shipped_verdict
from drivetone_export.models.mask.shipped import shipped_mask
from drivetone_export.packaging.bundle import golden_inputs
from drivetone_export.recipe import EncoderSchedule, Schedule, Thresholds, load_recipe
from drivetone_export.scenes.voices import shifted
from drivetone_export.training.loop import fit
from drivetone_export.training.run import Run

OWN_LABELS = {"neutral": "calm", "angry": "<b>$cross$"}


def trial_command(action, recipe, data, run, *flags):
    arguments = [action, recipe, "--data", data, "--run", run, "--allow-small-dev", *flags]
    command = [Path(sys.executable).with_name("drivetone-export"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture
def printed_by(capsys):
    """Runs a command that trains nothing in this process, which has imported torch already."""

    def run(*arguments):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def own_data(demo_audio, tmp_path_factory):
    """A user's manifest with two labels of their own and no split column: the demo's driver, at five pitches."""
    folder, rows = tmp_path_factory.mktemp("own"), ["path,speaker,emotion,sex"]
    turns = [turn for turn in demo.read_script() if turn.who == "driver"]
    for speaker, pitch in enumerate([0.86, 0.93, 1, 1.07, 1.15]):
        for number, turn in enumerate(turns):
            voice = shifted(demo_audio[int(16_000 * turn.start) : int(16_000 * turn.end), 0].copy(), pitch, 1)
            soundfile.write(folder / f"{speaker}-{number}.wav", voice, 16_000)
            emotion = OWN_LABELS["angry" if 17 < turn.start < 26 else "neutral"]
            rows.append(f"{speaker}-{number}.wav,{speaker},{emotion},f")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def write_recipe(folder, **values):
    corpora = [{"name": "own", "path": "manifest.csv"}]
    common = {"labels": list(OWN_LABELS.values()), "calm_label": "calm", "corpora": corpora, "cabins": 8}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(common | {"renderings": 1, "dev_renderings": 1} | values))
    return folder / "recipe.yaml"


def test_fine_tuning_on_own_labels_gives_a_bundle_and_a_report(own_data, tmp_path, run_drivetone, printed_by):
    schedule = {"epochs": 0}
    recipe = write_recipe(tmp_path, start_from="default", stream=schedule, verdict=schedule, renderings=2)
    assert "own train: " in printed_by("prepare", recipe, "--data", own_data)
    done = trial_command("export", recipe, own_data, tmp_path / "run", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "quantization" not in done.stderr

    (tmp_path / "car.yaml").write_text("bundle: out/default\n" + demo.CONFIG.read_text())
    events = run_drivetone("replay", "--config", tmp_path / "car.yaml", demo.AUDIO).events
    assert {tuple(event["scores"]) for event in events if event["type"] == "emotion"} == {tuple(OWN_LABELS.values())}

    report = tmp_path / "report.html"
    flags = ["--data", own_data, "--bundle", tmp_path / "out/default", "--report", report, "--only", "quiet", "road"]
    assert json.loads(printed_by("evaluate", recipe, *flags))["recall_quiet"] >= 70
    page = report.read_text()
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 3
    assert "Sex: " in page
    assert "<b>" not in page
    record = json.loads((tmp_path / "out/default/run.json").read_text())
    assert set(record["sha256"]) == {"own", "start_from"}
    assert record["dev"]["recall_calm"] >= 70

    changed = write_recipe(tmp_path, start_from="lite", stream=schedule)
    done = trial_command("train", changed, own_data, tmp_path / "run")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "choose a new --run" in done.stderr


def test_every_stage_trains_from_nothing(own_data, tmp_path):
    schedule = {"epochs": 1, "learning_rate": 1e-4, "batch_size": 8}
    encoder = schedule | {"pretrained": "openai/whisper-tiny", "layers": 3}
    imitating = {"epochs": 1, "learning_rate": 0.01, "head_rate_factor": 0.005}
    recipe = write_recipe(
        tmp_path,
        mask={"scenes": 12, "epochs": 10, "learning_rate": 3e-3, "batch_size": 4},
        front_end={"endpoints": {"start_probability": 0.4, "sure_probability": 0.4}},
        teacher=encoder | {"pooled_layers": [1, 3]},
        imitation={"published_share": 0.5, "axes": 4, "stream": imitating, "verdict": imitating},
        verdict=encoder,
        shrunk={"million_multiply_adds": 90, "first_width": 96, "utterances": 60},
        path_width=8,
        stream=schedule,
        distilled=schedule,
        lite=schedule | {"muon": True},
    )
    done = trial_command("export", recipe, own_data, tmp_path / "run", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    losses = [float(line.rpartition(" ")[2]) for line in done.stderr.splitlines() if "mask epoch" in line]
    assert losses[-1] < 0.7 * losses[0]
    assert {path.stem for path in tmp_path.glob("run/*-imitation.pt")} == {"stream-imitation", "verdict-imitation"}
    assert set(load_bundle(str(tmp_path / "out/default")).networks) == {"mask", "stream", "verdict"}
    assert set(load_bundle(str(tmp_path / "out/lite"), "tflite").networks) == {"mask", "stream"}


def test_a_published_share_moves_the_first_weights_that_far_back(tmp_path, monkeypatch):
    tuned = shipped_verdict(bundle_folder("default"), 8).state_dict()
    published = {"first.weight": torch.ones_like(tuned["first.weight"])}
    monkeypatch.setattr(students, "published_weights", lambda name, layer_count: published)
    verdict = {"initial": bundle_folder("default"), "published_share": 0.25, "layers": 4, "epochs": 0}
    recipe = load_recipe("default").model_copy(update={"verdict": EncoderSchedule(**verdict), "shrunk": None})
    blended = students.trained_verdict(Run(recipe, tmp_path, tmp_path)).state_dict()
    torch.testing.assert_close(blended["first.weight"], 0.75 * tuned["first.weight"] + 0.25)
    published["layers.9.merge.weight"] = published["first.weight"]
    with pytest.raises(DrivetoneError, match="drop published_share"):
        students.trained_verdict(Run(recipe, tmp_path, tmp_path))


def test_more_layers_than_were_published_are_refused():
    with pytest.raises(DrivetoneError, match="has 4 layers, not 5"):
        students.published_weights("openai/whisper-tiny", 5)


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    inputs = torch.randn(40, 8, 4, generator=torch.Generator().manual_seed(0))

    def train(result, stop_at=None):
        def batches(epoch):
            if not (taught := result.with_suffix(f".{epoch}")).exists():  # as when a teacher is loaded
                torch.manual_seed(0)
                taught.touch()
            if epoch == stop_at:
                raise KeyboardInterrupt
            return list(inputs)

        def loss(network, batch):
            return (network(batch)[..., 0] - batch.sum(dim=-1)).square().mean()

        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1))
        schedule = Schedule(epochs=4, learning_rate=0.01)
        fit(network, schedule, result, 0, batches, loss, lambda network: (loss(network, inputs).item(), ""))
        return torch.load(result)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken.pt", stop_at=2)
    torch.testing.assert_close(train(tmp_path / "broken.pt"), train(tmp_path / "whole.pt"), rtol=0, atol=0)


@pytest.mark.parametrize("role", ["stream", "verdict"])
def test_fine_tuning_starts_from_what_shipped(role, default_bundle):
    frames, labels = golden_inputs()[role][0], default_bundle.manifest.labels
    network = {"stream": shipped_stream, "verdict": shipped_verdict}[role](default_bundle.folder, 1).fold_norms()
    head = shipped_head(default_bundle.folder, role, labels[::-1])
    with torch.no_grad():
        outputs = network.pooled(torch.from_numpy(frames)).numpy()[0] @ head.weights + head.bias
    shipped = default_bundle.networks[role](frames)[0][0]
    np.testing.assert_allclose(outputs, [*shipped[len(labels) - 1 :: -1], *shipped[len(labels) :]], atol=0.3)


def test_the_mask_comes_back_into_torch(default_bundle):
    inputs = golden_inputs()["mask"]
    with torch.no_grad():
        logits = shipped_mask(default_bundle.folder)(*map(torch.from_numpy, inputs))[0]
    np.testing.assert_allclose(logits.sigmoid(), default_bundle.networks["mask"](*inputs)[0], atol=1e-4)


def test_a_run_is_not_resumed_when_any_kind_of_recording_has_changed(own_data, tmp_path):
    soundfile.write(tmp_path / "horn.wav", np.sin(np.arange(8000)), 16_000)
    (tmp_path / "sounds.csv").write_text("path,split,kind\nhorn.wav,train,horn")
    corpora = [
        {"name": "own", "path": "manifest.csv"},
        {"name": "horns", "path": str(tmp_path / "sounds.csv"), "role": "sounds"},
    ]
    recipe = load_recipe(str(write_recipe(tmp_path, start_from="lite", stream={"epochs": 0}, corpora=corpora)))
    for _ in range(2):
        Run.open(recipe, own_data, tmp_path / "run")
    soundfile.write(tmp_path / "horn.wav", np.cos(np.arange(8000)), 16_000)
    with pytest.raises(DrivetoneError, match="choose a new --run"):
        Run.open(recipe, own_data, tmp_path / "run")


def lessons(truth, sessions):
    """Label 0 is calm, and each session is one speaker's."""
    targets, ones = np.eye(truth.max() + 1, dtype=np.float32)[truth], np.ones(len(truth), np.float32)
    return Lessons(targets, 0 * targets, ones, np.zeros((len(truth), 2)), truth == 0, ones > 0, sessions, sessions)


def test_the_head_finds_the_emotion_and_the_voice_beneath_each_other(rng):
    truth, sessions = rng.integers(3, size=1200), np.repeat(np.arange(60), 20)
    emotions, voices = rng.normal(0, 0.5, (3, 50)), rng.normal(0, 3, (60, 50))
    features = (emotions[truth] + voices[sessions] + rng.normal(size=(1200, 50))).astype(np.float32)
    head = fit_head(features[:800], lessons(truth[:800], sessions[:800]), 1)
    outputs, strangers = features[800:] @ head.weights + head.bias, lessons(truth[800:], sessions[800:])
    relative = (outputs - calm_references(strangers) @ outputs)[:, :3]
    means = np.array([relative[truth[800:] == label].mean(axis=0) for label in range(3)])
    assert np.mean(np.linalg.norm(relative[:, None] - means, axis=2).argmin(axis=1) == truth[800:]) > 0.9
    likeness = np.corrcoef(outputs[:, -VOICE_SIZE:]) - 2 * np.eye(400)
    assert np.mean(sessions[800:][likeness.argmax(axis=1)] == sessions[800:]) > 0.95
    same = fit_head(features[:800], lessons(truth[:800], sessions[:800]), 1e9, prior=head)
    np.testing.assert_allclose(same.weights, head.weights, atol=1e-5)


def test_the_head_heeds_little_a_block_of_features_that_says_nothing(rng):
    truth, sessions = rng.integers(3, size=600), np.repeat(np.arange(30), 20)
    features = rng.normal(size=(600, 200)).astype(np.float32)
    features[:, :100] += rng.normal(0, 0.5, (3, 100))[truth]
    plain, by_block = (fit_head(features, lessons(truth, sessions), 10, blocks=n).weights[:, :3] for n in (1, 2))
    assert by_block[100:].std() / by_block[:100].std() < 0.1 * plain[100:].std() / plain[:100].std()


def test_calibration_finds_a_known_temperature_and_meets_its_precision(rng):
    honest = rng.normal(0, 1.5, (4000, 4))
    truth = (honest + rng.gumbel(size=honest.shape)).argmax(axis=1)
    everyone, outputs = np.ones(len(truth), bool), np.c_[3 * honest, np.zeros((len(truth), 2 + VOICE_SIZE))]
    dev = DevScores({"stream": outputs}, lessons(truth, np.arange(len(truth))), everyone, 0)
    scaled = fit_scale(dev, ("stream",), everyone)
    assert scaled.weights["stream"] == pytest.approx(1 / 3, rel=0.06)
    logits = blend(scaled, dev.outputs).logits
    fitted = with_thresholds(scaled, dev, logits, everyone, Thresholds(labels_right=0.8))
    scores = softmax(logits + fitted.calm_logits)
    guess = scores.argmax(axis=1)
    labelled = scores.max(axis=1) >= np.where(guess == 0, fitted.calm_confidence, fitted.emotion_confidence)
    assert np.mean((guess == truth)[labelled]) == pytest.approx(0.8, abs=0.02)


def test_calibration_error_is_the_weighted_gap():
    confidence, right = np.array([0.95, 0.95, 0.95, 0.55]), np.array([1, 1, 0, 1])
    assert calibration_error(confidence, right) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.45)


def test_targets_blend_votes_and_hide_the_labels_that_a_corpus_lacks(dev_library):
    voted = Clip(Path("a.wav"), emotion="angry", corpus="crema-d", votes={"angry": 1, "sad": 3})
    said = [(voted, "spoken"), (Clip(Path("b.wav"), emotion="sad", corpus="banglaser"), "raised")]
    said += [(None, "spoken"), (voted, "sung"), (voted, "whispered")]
    found = lessons_of([Heard({}, clip, 0, manner, True, 2, 10, 0) for clip, manner in said], dev_library, soft=True)
    assert found.targets[0] == pytest.approx([0.8875, 0, 0, 0, 0, 0.1125])
    assert (found.offsets[1] < 0).tolist() == [False, True, True, False, False, False]
    assert found.manners.tolist() == [[0, 0], [0, 0], [1, 0], [1, 0], [0, 1]]
    assert found.is_spoken.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"start_from": "lite", "calm_label": "serene"}, "'serene' is not among the labels"),
        ({}, "either 'mask'"),
        ({"start_from": "default", "verdict": {"epochs": 0, "published_share": 0.5}}, "moves the weights of 'initial'"),
        ({"start_from": "lite", "shrunk": {"million_multiply_adds": 90}}, "needs a 'verdict'"),
        ({"start_from": "lite", "imitation": {"stream": {"epochs": 1}, "verdict": {"epochs": 1}}}, "needs a 'teacher'"),
        ({"start_from": "lite", "teacher": {"epochs": 1, "pooled_layers": [2, 7]}}, "must go up to 'layers'"),
        ({"start_from": "lite", "rendering": 3}, "did you mean 'renderings'"),
    ],
)
def test_a_bad_recipe_names_its_fault(values, words, tmp_path):
    with pytest.raises(DrivetoneError, match=words):
        load_recipe(str(write_recipe(tmp_path, stream={"epochs": 1, "learning_rate": 1}, **values)))


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        ({"verdict": {"epochs": 0, "layers": 6, "frozen_layers": 1}}, []),
        (
            {"verdict": {"epochs": 1, "layers": 2}, "lite": {"epochs": 1, "initial": "a"}},
            ["lite.initial", "verdict.layers"],
        ),
    ],
)
def test_a_key_without_effect_is_named(values, keys, tmp_path, caplog):
    load_recipe(str(write_recipe(tmp_path, start_from="default", stream={"epochs": 0}, **values)))
    assert [message.split("'")[1] for message in caplog.messages] == keys


def test_a_bundles_recipe_loads_as_the_one_that_made_it(caplog):
    made = load_recipe("default")
    assert not caplog.messages
    assert load_recipe(str(bundle_folder("default") / "recipe.yaml")).model_dump() == made.model_dump()
    assert "'imitation.stream.hide_patches' has no effect" in caplog.text
