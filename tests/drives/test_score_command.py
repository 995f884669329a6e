"""From the demo's drive to a draft, a corrected track and its scores."""

import json
import shutil
import subprocess
import sys

import pytest
import soundfile
import yaml

from drivetone import Pipeline, demo
from drivetone.cli import main
from drivetone.cli.replay import replay_file
from drivetone.drives.alerting import at_sensitivity
from drivetone.drives.heard import HeardDrive
from drivetone.drives.labels import draft_track

TURNS = [turn for turn in yaml.safe_load(demo.SCRIPT.read_text())["turns"] if "manner" in turn]
LABELS = {("driver", "calm"): "neutral", ("driver", "shouting"): "angry", ("passenger", "calm"): "other"}
TRUTH = "".join(f"{turn['start']}\t{turn['end']}\t{LABELS[turn['who'], turn['manner']]}\n" for turn in TURNS)


@pytest.fixture
def command(capsys, caplog):
    def command(*arguments):
        caplog.clear()
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return stopped.value.code, out, "\n".join([*caplog.messages, err])

    return command


@pytest.fixture
def add_drive(tmp_path):
    def add_drive(name, track):
        shutil.copy(demo.AUDIO, tmp_path / f"{name}.ogg")
        shutil.copy(demo.CONFIG, tmp_path / f"{name}.yaml")
        (tmp_path / f"{name}.txt").write_text(track)

    return add_drive


def test_replay_drafts_a_track_that_is_not_scored_and_spares_a_corrected_one(command, add_drive, tmp_path):
    add_drive("a", draft_track([]))
    track = tmp_path / "a.txt"
    replay = "replay", "--config", demo.CONFIG, "--labels", track, demo.AUDIO
    track.chmod(0o600)
    status, out, _ = command(*replay)
    assert track.stat().st_mode & 0o777 == 0o600
    finals = [event for event in map(json.loads, out.splitlines()) if event.get("final")]
    rows = [line.split("\t") for line in track.read_text().splitlines()[1:]]
    assert status == 0
    assert [(float(start), float(end)) for start, end, _ in rows] == [(e["start"], e["end"]) for e in finals] != []

    status, out, complaint = command("score", tmp_path)
    assert (status, out) == (1, "")
    assert "a.txt is a model-labelled draft" in complaint

    track.write_text(TRUTH)
    status, _, complaint = command(*replay)
    assert (status, track.read_text()) == (1, TRUTH)
    assert "may hold corrections" in complaint


def test_speech_out_replaces_its_own_output_and_never_another_drive(command, tmp_path, demo_audio):
    first, second, speech = (tmp_path / f"{name}.flac" for name in ("first", "second", "speech"))
    for path, audio in {first: demo_audio[:8000], second: demo_audio[:4000], speech: demo_audio[:100, 0]}.items():
        soundfile.write(path, audio, 16_000)
    before = first.read_bytes()
    status, _, complaint = command("replay", "--speech-out", first, second)  # as `--speech-out *.flac` gives
    assert (status, first.read_bytes()) == (1, before)
    assert "would overwrite the recording" in complaint
    assert command("replay", "--speech-out", speech, second)[0] == 0
    assert soundfile.info(speech).frames == 4000


@pytest.mark.parametrize(("option", "name"), [("--speech-out", "out.flac"), ("--plot", "out.png")])
def test_two_outputs_cannot_share_a_file(command, tmp_path, demo_audio, monkeypatch, option, name):
    monkeypatch.chdir(tmp_path)
    soundfile.write("drive.flac", demo_audio[:4000], 16_000)
    status, _, complaint = command("replay", option, name, "--labels", tmp_path / name, "drive.flac")
    assert (status, (tmp_path / name).exists()) == (1, False)
    assert f"{option} and --labels both name" in complaint


def test_scores_of_the_demo_need_no_training_library(add_drive, tmp_path):
    add_drive("a", TRUTH), add_drive("draft", draft_track([]))
    script = (
        "import sys; sys.modules.update(torch=None, scipy=None, sklearn=None); from drivetone.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "score", "--json", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    figures = {name: figure and (figure["value"], figure["cases"]) for name, figure in result["figures"].items()}
    assert figures["driver_heard"] == (100, 10)
    assert figures["others_taken_for_driver"] == (0, 2)
    assert figures["alerts_caught"] == (100, 1)
    assert figures["false_alerts_per_hour"] == (0, 0)
    assert [sum(row.values()) for row in result["confusion"].values()] == [4, 6]
    assert list(result["left_out"]) == ["draft"]
    assert "too little to tell" in result["warnings"][0]


def test_bad_drives_are_named_and_the_rest_are_scored(command, add_drive, tmp_path):
    add_drive("good", TRUTH), add_drive("misspelt", "1\t2\tangyr\n"), add_drive("too long", "1\t200\tsad\n")
    add_drive("no audio\x1b", TRUTH)
    (tmp_path / "no audio\x1b.ogg").write_text("text")
    status, out, complaint = command("score", "--bundle", "lite", tmp_path)
    assert status == 1
    assert out.startswith("Bundle: lite. Drives: 1, and 3 left out.")
    assert all(cause in complaint for cause in ("'angyr'", "a label ends at 200 s", "no audio?.ogg is not audio"))


def test_the_sweep_gives_the_pipelines_own_alerts_at_the_configured_sensitivity(default_bundle, demo_config):
    pipeline = Pipeline(demo_config, bundle=default_bundle)
    events = list(replay_file(pipeline, demo.AUDIO))
    drive = HeardDrive("a", pipeline.consumed_s, [], events, demo_config, default_bundle.manifest.labels)
    again = at_sensitivity(drive, demo_config.alerts.sensitivity).events
    assert [e for e in again if e.type == "alert"] == [e for e in events if e.type == "alert"] != []


def test_a_fault_of_the_microphones_is_told_with_its_drive(command, add_drive, tmp_path, demo_audio):
    add_drive("good", TRUTH), add_drive("miswired", TRUTH)
    soundfile.write(tmp_path / "miswired.flac", demo_audio * [1, -1], 16_000)
    status, _, complaint = command("score", "--bundle", "lite", tmp_path)
    assert status == 0
    assert complaint.startswith("miswired has reversed_polarity at") and complaint.count(" has ") == 1
