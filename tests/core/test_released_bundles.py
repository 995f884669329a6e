"""The bundles that earlier releases shipped, taken from the repository's history."""

import io
import json
import subprocess
import tarfile

import numpy as np
import pytest

from drivetone import DrivetoneError, Pipeline
from drivetone.emotion.reference import Reference, SavedReference
from drivetone.inference.bundle import load_bundle
from drivetone.inference.golden import check_golden


def shipped_at(commit, repository, folder):
    done = subprocess.run(["git", "archive", f"{commit}:edge/drivetone/models"], cwd=repository, capture_output=True)
    if done.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def models(repository, tmp_path_factory):
    return shipped_at("3265b23", repository, tmp_path_factory.mktemp("release_0.3.0"))


@pytest.fixture(scope="module")
def version_2_models(repository, tmp_path_factory):
    return shipped_at("afba4e9", repository, tmp_path_factory.mktemp("release_0.4.0"))


@pytest.fixture(scope="module")
def models_0_5_0(repository, tmp_path_factory):
    return shipped_at("a891259", repository, tmp_path_factory.mktemp("release_0.5.0"))


# 0.3.0's `lite` hears anger in only two of the demo's shouts, so it takes the changelog's step for alerts on two.
@pytest.mark.parametrize(
    ("release", "name", "runtime", "sensitivity"),
    [
        ("models", "default", "onnx", 0.5),
        ("models", "lite", "tflite", 0.75),
        ("version_2_models", "default", "tflite", 0.5),
        ("version_2_models", "lite", "onnx", 0.5),
        ("models_0_5_0", "default", "onnx", 0.5),
    ],
)
def test_they_pass_their_check_and_hear_the_demo(release, name, runtime, sensitivity, demo_config, demo_audio, request):
    bundle = load_bundle(str(request.getfixturevalue(release) / name), runtime)
    check_golden(bundle)
    alerts = demo_config.alerts.model_copy(update={"sensitivity": sensitivity})
    pipeline = Pipeline(demo_config.model_copy(update={"alerts": alerts}), bundle=bundle)
    events = pipeline.process(demo_audio) + pipeline.flush()
    finals = [event for event in events if event.type == "emotion" and event.final]
    assert len(finals) == 10
    assert [event.top_label for event in finals[:2]] == ["neutral"] * 2
    assert np.mean([event.arousal for event in finals[3:7]]) > np.mean([event.arousal for event in finals[:3]]) + 0.3
    assert [(event.state, event.label) for event in events if event.type == "alert"] == [
        ("raised", "angry"),
        ("cleared", "angry"),
    ]


def test_a_baseline_that_they_saved_is_found_and_used(models):
    reference = Reference(load_bundle(str(models / "default")).manifest)
    assert reference.key == "e3e791dd"  # as 0.3.0 wrote it in a voiceprint
    reference.start_from(SavedReference((1, 0, 0, 0, -1, 0), 12))
    assert reference._offsets[0].tolist() == [1, 0, 0, 0, -1, 0]


@pytest.mark.parametrize("change", [{"calm_logits": [0, 1]}, {"final": None}, {"calm_label": "serene"}])
def test_a_damaged_manifest_is_named(models, change, tmp_path):
    (tmp_path / "bundle.json").write_text(json.dumps(json.loads((models / "lite/bundle.json").read_text()) | change))
    with pytest.raises(DrivetoneError, match=r"bundle\.json is damaged"):
        load_bundle(str(tmp_path))
