"""`drivetone-export tune`, on the demo's drive."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from drivetone import DrivetoneError, Pipeline, demo
from drivetone.drives import scorer
from drivetone.drives.folder import read_drives
from drivetone.drives.intervals import Estimate
from drivetone.drives.labels import draft_track
from drivetone.emotion.reference import Reference
from drivetone.inference.bundle import load_bundle
from drivetone.inference.golden import check_golden
from drivetone_export import cli
from drivetone_export.evaluation.comparison import Change
from drivetone_export.recipe import load_recipe
from drivetone_export.tuning import validation
from drivetone_export.tuning.bundle import check_out_folder, model_of, was_tuned, write_tuned
from drivetone_export.tuning.command import tune_folder
from drivetone_export.tuning.fit import examples, tuned, tuned_role
from drivetone_export.tuning.hearing import pool_drives
from drivetone_export.tuning.judging import judged
from drivetone_export.tuning.refusal import refuse_drives


def save_drive(folder, calm="neutral", shouting="angry"):
    folder.mkdir(parents=True)
    shutil.copy(demo.AUDIO, folder / "drive.ogg")
    shutil.copy(demo.CONFIG, folder / "drive.yaml")
    names = {("driver", "calm"): calm, ("driver", "shouting"): shouting}
    lines = [f"{t.start}\t{t.end}\t{names.get((t.who, t.manner), 'other')}\n" for t in demo.read_script()]
    (folder / "drive.txt").write_text("".join(lines))
    return folder / "drive.txt"


def finals(config, audio, bundle):
    pipeline = Pipeline(config, bundle=bundle)
    return [event for event in pipeline.process(audio) + pipeline.flush() if event.type == "emotion" and event.final]


@pytest.fixture(scope="module", params=["default", "lite"])
def taught(request, tmp_path_factory):
    """A bundle, and a drive on which shouting is labelled as the bundle would never label it."""
    folder, bundle = tmp_path_factory.mktemp("drives"), load_bundle(request.param)
    save_drive(folder / "ana", shouting="sad")
    return bundle, pool_drives(list(read_drives(folder)), bundle)


def test_judging_again_gives_the_pipelines_own_events(taught):
    bundle, drives = taught
    (again,) = judged(drives, model_of(bundle))
    assert len(again.finals) == 10
    for ours, theirs in zip(again.finals, drives[0].heard.finals, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-3)
    assert scorer.scores([again]) == scorer.scores([drives[0].heard])


def test_the_written_bundle_has_learnt_and_keeps_the_rest(taught, tmp_path, demo_config, demo_audio):
    bundle, drives = taught
    start, out, labels = model_of(bundle), tmp_path / "default", bundle.manifest.labels
    model = tuned(start, drives * 20)
    write_tuned(out, bundle, model, {})
    written = load_bundle(str(out))
    for runtime in ("onnx", "tflite"):
        check_golden(load_bundle(str(out), runtime))
    assert written.manifest.name == "tuned-default"
    assert Reference(written.manifest).key != Reference(bundle.manifest).key

    events = finals(demo_config, demo_audio, written)
    for event, expected in zip(events, judged(drives, model)[0].finals, strict=True):
        assert event.scores == pytest.approx(expected.scores, abs=0.02)
    assert [event.top_label for event in events[:3]] == ["neutral"] * 3
    for before, after in zip(drives[0].heard.finals[3:7], events[3:7], strict=True):
        odds = [(event.scores["sad"] + 1e-4) / (event.scores["neutral"] + 1e-4) for event in (before, after)]
        assert odds[1] > odds[0]

    role = tuned_role(bundle.manifest)
    old, new = start.heads[role], model_of(written).heads[role]
    moved = np.flatnonzero((old.weights != new.weights).any(axis=0) | (old.bias != new.bias))
    assert [labels[column] for column in moved] == ["neutral", "sad"]
    changed = {name for name, digest in written.manifest.sha256.items() if digest != bundle.manifest.sha256[name]}
    assert changed == {f"{role}.onnx", f"{role}.tflite", "golden.npz", "run.json"}
    assert written.manifest.final.emotion_confidence == bundle.manifest.final.emotion_confidence


def test_only_the_drivers_emotions_teach(taught):
    bundle, (drive,) = taught
    assert sorted(example.label for example in examples([drive])) == ["neutral"] * 6 + ["sad"] * 4
    labels = [replace(label, text="speech") if label.text == "sad" else label for label in drive.heard.labels]
    start = model_of(bundle)
    assert tuned(start, [replace(drive, heard=replace(drive.heard, labels=labels))]) is start


@pytest.mark.parametrize("count", [2, 13])
def test_no_driver_is_judged_by_a_model_that_heard_them(taught, monkeypatch, count):
    bundle, (drive,) = taught
    drives = [replace(drive, heard=replace(drive.heard, driver=str(n % count))) for n in range(count + 1)]
    monkeypatch.setattr(validation, "tuned", lambda _, own: {drive.heard.driver for drive in own})
    monkeypatch.setattr(validation, "judged", lambda own, model: [(drive.heard.driver, model) for drive in own])
    after = validation.Validation(model_of(bundle), drives).after
    assert sorted(driver for driver, _ in after) == sorted(drive.heard.driver for drive in drives)
    assert all(teachers and driver not in teachers for driver, teachers in after)


def test_drivers_who_contradict_each_other_make_a_worse_bundle(tmp_path, lite_bundle, capsys, caplog, monkeypatch):
    monkeypatch.setattr("drivetone_export.tuning.fit._LEAST_PENALTY", 0)  # twenty labels would hardly move it
    save_drive(tmp_path / "drives/<b>ana")
    save_drive(tmp_path / "drives/ben", calm="angry", shouting="neutral")
    save_drive(tmp_path / "drives/cy").write_text(draft_track([]))
    assert tune_folder(tmp_path / "drives", lite_bundle, tmp_path / "out", tmp_path / "report.html") == 3
    report, record = (tmp_path / "report.html").read_text(), (tmp_path / "out/run.json").read_text()
    assert "WORSE than lite" in capsys.readouterr().out and "WORSE than lite" in report
    assert "&lt;b&gt;ana" in report and "<b>" not in report and "ana" not in record
    assert "is a model-labelled draft" in caplog.text
    assert [json.loads(record)[key] for key in ("drivers", "is_worse")] == [2, True]
    assert was_tuned(load_bundle(str(tmp_path / "out"))) and not was_tuned(lite_bundle)


@pytest.mark.parametrize(
    ("recall", "false_alerts", "words"),
    [(70, 1, "is better"), (52, 1, "not clearly"), (49, 0, "WORSE"), (70, 9, "WORSE"), (70, 2, "2.0, perhaps worse")],
)
def test_the_verdict_weighs_false_alerts_as_well_as_recall(recall, false_alerts, words):
    found = [
        Change(scorer.FIGURES["recall"], Estimate(50, (45, 55)), Estimate(recall, (recall - 5, recall + 5))),
        Change(scorer.FIGURES["false_alerts_per_hour"], Estimate(1, (0, 4)), Estimate(false_alerts, (0, 20))),
    ]
    assert words in validation.verdict(found, "default")
    assert validation.is_worse(found) == (words == "WORSE")


@pytest.mark.parametrize(
    ("spoil", "out", "words"),
    [
        (lambda tracks: [track.write_text(draft_track([])) for track in tracks], "out", "no drive in"),
        (lambda tracks: tracks[0].write_text("1\t3\tangry\n"), "out", "needs 2 drivers"),
        (lambda tracks: tracks[0].write_text("1\t3\tcross\n"), "out", "line 1"),
        (lambda tracks: tracks[0].write_text("1\t3\tangry\n50\t52\tneutral\n"), "out", "this drive's"),
        (lambda tracks: None, "drives", "not a bundle"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, lite_bundle, spoil, out, words):
    spoil([save_drive(tmp_path / "drives" / name) for name in ("ana", "ben")])
    with pytest.raises(DrivetoneError, match=words):
        tune_folder(tmp_path / "drives", lite_bundle, tmp_path / out, tmp_path / "report.html")
    assert [path.name for path in tmp_path.iterdir()] == ["drives"]


def test_the_starting_bundle_is_never_replaced(tmp_path, lite_bundle):
    own = shutil.copytree(lite_bundle.folder, tmp_path / "own")
    with pytest.raises(DrivetoneError, match="the one being tuned"):
        tune_folder(tmp_path, load_bundle(str(own)), own, tmp_path / "report.html")


@pytest.mark.parametrize("name", ["drives", ".git"])
def test_a_bundle_is_replaced_only_if_nothing_else_would_go_with_it(tmp_path, lite_bundle, default_bundle, name):
    out = shutil.copytree(lite_bundle.folder, tmp_path / "out")
    check_out_folder(out, default_bundle)
    (out / name).mkdir()
    with pytest.raises(DrivetoneError, match=f"would delete '{name}'"):
        tune_folder(tmp_path, lite_bundle, out, tmp_path / "report.html")


def test_the_report_replaces_no_pipe_or_device(tmp_path, lite_bundle):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(DrivetoneError, match="name a plain file"):
        tune_folder(tmp_path, lite_bundle, tmp_path / "out", pipe)


def test_a_version_1_bundle_gets_a_clear_answer(tmp_path, lite_bundle):
    own = shutil.copytree(lite_bundle.folder, tmp_path / "own")
    shutil.copy(Path(__file__).with_name("bundle-0.3.0.json"), own / "bundle.json")
    with pytest.raises(DrivetoneError, match="version 1 bundle, which still runs but cannot be tuned"):
        tune_folder(tmp_path, replace(lite_bundle, folder=own), tmp_path / "out", tmp_path / "report.html")


def test_the_finetune_recipe_refuses_drives(tmp_path, demo_audio, capsys):
    def export():
        with pytest.raises(SystemExit):
            cli.main(["export", "finetune", "--data", str(tmp_path), "--run", str(tmp_path / "run"), "--out", "out"])
        return capsys.readouterr().err

    audio = demo_audio[: 4 * 16000]
    soundfile.write(tmp_path / "drive.flac", audio, 16000)
    shutil.copy(demo.CONFIG, tmp_path / "drive.yaml")
    assert "drivetone-export tune" in export()
    (tmp_path / "manifest.csv").write_text("path,speaker,emotion\ndrive.flac,ana,angry\n")
    assert "several microphones" in export() and not (tmp_path / "run").exists()
    for gains in ([1], [1, 1], [1, -0.3], [0, 1]):  # one microphone, however it was saved
        soundfile.write(tmp_path / "drive.flac", audio[:, :1] * gains, 16000)
        refuse_drives(load_recipe("finetune"), tmp_path)
