"""The shipped bundles on both runtimes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent
from drivetone.inference.bundle import bundle_folder, load_bundle
from drivetone.inference.golden import check_golden
from drivetone.pipeline import Pipeline


@pytest.mark.parametrize(("name", "limit_mb"), [("default", 25), ("lite", 2)])
def test_every_network_ships_in_both_forms_within_the_size_limit(name, limit_mb):
    onnx, tflite = (sorted(bundle_folder(name).glob(f"*.{runtime}")) for runtime in ("onnx", "tflite"))
    assert [path.stem for path in tflite] == [path.stem for path in onnx]
    assert 0 < sum(path.stat().st_size for path in tflite) < limit_mb * 1e6


@pytest.mark.parametrize("runtime", ["onnx", "tflite"])
@pytest.mark.parametrize("name", ["default", "lite"])
def test_the_golden_outputs_hold(name, runtime):
    assert check_golden(load_bundle(name, runtime)) is None


@pytest.mark.parametrize("role", ["mask", "stream", "verdict"])
@pytest.mark.parametrize("fault", [np.zeros_like, np.flip, lambda x: x * np.nan], ids=["zeros", "reversed", "nan"])
def test_a_wrong_output_fails_the_golden_check(default_bundle, role, fault):
    def faulty(*inputs):
        return [fault(x) for x in default_bundle.networks[role](*inputs)]

    with pytest.raises(DrivetoneError, match=f"the {role} network"):
        check_golden(replace(default_bundle, networks=default_bundle.networks | {role: faulty}))


@pytest.mark.parametrize("name", ["default", "lite"])
def test_one_config_key_switches_the_runtime_and_keeps_the_events(demo_config, demo_audio, name):
    def finals(runtime):
        pipeline = Pipeline(demo_config.model_copy(update={"bundle": name, "runtime": runtime}))
        events = pipeline.process(demo_audio) + pipeline.flush()
        return [event for event in events if isinstance(event, EmotionEvent) and event.final]

    onnx, tflite = finals("onnx"), finals("tflite")
    assert len(onnx) >= 3
    assert [(event.start, event.end) for event in tflite] == [(event.start, event.end) for event in onnx]
    # One score may lie on a threshold. benchmarks/runtimes measures how often, on many more utterances.
    assert sum(ours.label != theirs.label for ours, theirs in zip(tflite, onnx, strict=True)) <= 1
    for ours, theirs in zip(tflite, onnx, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=0.05)


@pytest.mark.parametrize("runtime", ["onnx", "tflite"])
def test_more_threads_for_the_verdict_are_started_and_change_no_event(demo_config, demo_audio, runtime):
    def heard(count):
        before = set(Path("/proc/self/task").iterdir())
        pipeline = Pipeline(demo_config.model_copy(update={"runtime": runtime, "verdict_threads": count}))
        return pipeline.process(demo_audio), len(set(Path("/proc/self/task").iterdir()) - before)

    (alone, _), (together, started) = heard(1), heard(3)
    assert started == 2
    assert together == alone


def test_threads_may_share_a_tflite_network():
    network = load_bundle("lite", "tflite").networks["stream"]
    utterances = [np.random.default_rng(n).normal(0, 0.05, (1, n, 60)).astype(np.float32) for n in range(16, 80)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(network, utterances)), list(map(network, utterances)))


@pytest.mark.parametrize(("runtime", "unused"), [("onnx", "ai_edge_litert"), ("tflite", "onnxruntime")])
def test_only_the_runtime_in_use_is_imported(runtime, unused):
    script = f"""
import sys
from drivetone.config import Config
from drivetone.pipeline import Pipeline
Pipeline(Config(bundle={str(bundle_folder("lite"))!r}, runtime={runtime!r}))
print({unused!r} in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_missing_extra_names_the_mend(monkeypatch):
    for package in ("ai_edge_litert", "tflite_runtime"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(DrivetoneError, match=r"^[^\n]*pip install ai-edge-litert$"):
        load_bundle("lite", "tflite")
