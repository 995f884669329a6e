"""`drivetone-export paper`, and the ground that the papers share."""

import json
from pathlib import Path

import numpy as np
import pytest
import python_speech_features
import soundfile

from drivetone.errors import DrivetoneError
from drivetone_export.cli import main
from drivetone_export.papers import PAPERS
from drivetone_export.papers.mfcc import deltas
from drivetone_export.papers.model import FORMAT_VERSION, save_arrays
from drivetone_export.papers.sampling import noise_for, spread
from drivetone_export.papers.study import Study

MODELS = Path(__file__).with_name("version_1")


@pytest.fixture
def paper(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["paper", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return command


def test_the_comparison_has_every_emotion_system_and_both_bundles(paper, study, table):
    assert paper("run", "comparison", "--quick", "--data", study.data, "--out", study.out)[0] == 0
    rows = {row["System"]: row for row in table("comparison")}
    assert rows.keys() == {*PAPERS, "default", "lite"} - {"speaker-id"}
    # Of anger and neutral speech, a system that is deaf or stuck gets half. The other two need more clips than these.
    for name in ("binaural", "zcmt", "default", "lite"):
        assert rows[name]["Clean, %"] > 50, name
    assert min(rows[name]["Road, %"] for name in ("default", "lite")) > 50
    assert (study.out / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_full_size_reaches_the_thinned_experiments_and_is_refused_elsewhere(paper, tmp_path, monkeypatch):
    studies, options = [], ("--full", "--data", tmp_path, "--out", tmp_path)
    monkeypatch.setattr("drivetone_export.papers.pncc_eca.experiment.run", studies.append)
    assert paper("run", "pncc-eca", *options)[0] == 0
    assert studies[0].full
    code, _, error = paper("run", "zcmt", *options)
    assert code == 1 and "leave it out for zcmt" in error


def test_an_own_corpus_trains_a_model_that_judges_files(paper, study, tmp_path, caplog):
    clips = spread([c for c in study.clips("emodb") if c.emotion in ("angry", "sad")], 60, study.rng())
    rows = [f"{clip.path};{clip.speaker};{clip.emotion.replace('angry', 'Wütend')}" for clip in clips]
    manifest, model = tmp_path / "manifest.csv", tmp_path / "model.npz"
    manifest.write_text("\r\n".join(["Path;Speaker;Emotion", *rows]), encoding="utf-8-sig")
    assert paper("train", "zcmt", manifest, "--out", model)[0] == 0
    assert "of unseen speakers" in caplog.text

    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    angry = next(clip.path for clip in clips if clip.emotion == "angry")
    code, out, _ = paper("apply", "zcmt", model, tmp_path / "silent.wav", angry)
    assert (code, json.loads(out)["label"]) == (1, "wütend")
    assert "silent.wav is silent" in caplog.text

    save_arrays(tmp_path / "newer.npz", {"paper": np.array("zcmt"), "format_version": np.array(FORMAT_VERSION + 1)})
    for arguments, message in [
        (("apply", "sparse-dtw", model, angry), "is a model of 'zcmt'"),
        (("apply", "zcmt", manifest, angry), "is not a paper's model"),
        (("apply", "zcmt", tmp_path / "newer.npz", angry), "upgrade drivetone"),
        (("train", "zcmt", manifest, "--out", manifest), "name a file for the model"),
    ]:
        code, _, error = paper(*arguments)
        assert code == 1 and message in error


@pytest.fixture
def take(demo_audio, tmp_path):
    """Saves a second of the driver, with a gain for each channel."""

    def save(name, *gains):
        soundfile.write(tmp_path / name, demo_audio[24_000:40_000, :1] * gains, 16_000, "FLOAT")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", PAPERS)
def test_an_inverted_copy_on_the_second_channel_is_heard_as_one_microphone(paper, take, name):
    out = paper("apply", name, MODELS / f"{name}.npz", take("a.wav", 1, 1), take("b.wav", 1, -1))[1]
    copied, inverted = (json.loads(line) | {"file": ""} for line in out.splitlines())
    assert copied == inverted


def test_no_command_replaces_a_recording(paper, take, tmp_path):
    pair, voice, manifest = take("pair.wav", 1, 0.5), take("voice.wav", 1), tmp_path / "manifest.csv"
    manifest.write_text("path,emotion\npair.wav,sad\nvoice.wav,angry")
    before = pair.read_bytes()
    assert paper("train", "sparse-dtw", manifest, "--out", pair)[0] == 1
    assert paper("apply", "binaural", MODELS / "binaural.npz", "--speech-out", pair, voice)[0] == 1
    assert pair.read_bytes() == before
    assert [paper("train", "sparse-dtw", manifest, "--out", tmp_path / "new/model")[0] for _ in range(2)] == [0, 0]


def test_a_fault_names_its_file(paper, take, caplog, monkeypatch):
    def deaf(audio):
        raise DrivetoneError("no voice")

    monkeypatch.setattr("drivetone_export.papers.commands.load_model", lambda *_: deaf)
    assert paper("apply", "speaker-id", "model", take("a.wav", 1))[0] == 1 and "a.wav: no voice" in caplog.text


def test_a_manifest_with_nothing_to_train_on_says_so(paper, take, tmp_path):
    (tmp_path / "manifest.csv").write_text(f"path,emotion,split\n{take('a.wav', 1)},sad,test\na.wav,angry,test")
    assert "no train rows" in paper("train", "zcmt", tmp_path / "manifest.csv", "--out", tmp_path / "model")[2]


def test_a_run_resumes_only_on_the_same_recordings(take, tmp_path):
    study, manifest = Study(tmp_path, tmp_path / "out"), tmp_path / "noise/manifest.csv"
    manifest.parent.mkdir()
    manifest.write_text(f"path,kind\n{take('a.wav', 1)},car\n")
    assert len(study.noises("car")) == 1
    with pytest.raises(DrivetoneError, match="lists no white noise"):
        study.noises("white")
    manifest.write_text(f"{manifest.read_text()}{take('b.wav', 1)},white\n")
    assert len(study.noises("car")) == len(study.noises("white")) == 1
    manifest.write_text(f"{manifest.read_text()}{take('c.wav', 1)},car\n")
    with pytest.raises(DrivetoneError, match="choose a new --out"):
        study.noises("car")


@pytest.mark.parametrize("length", [0, 100])
def test_a_part_that_a_power_cut_damaged_is_made_again(tmp_path, length):
    study = Study(tmp_path, tmp_path)
    study.kept("part", lambda: {"x": np.array(1)})
    path = study.folder_for_parts / "part.npz"
    path.write_bytes(path.read_bytes()[:length])
    assert [study.kept("part", lambda x=x: {"x": np.array(x)})["x"] for x in (2, 3)] == [2, 2]


@pytest.mark.parametrize("snr_db", [-5, 0, 12])
def test_noise_is_mixed_at_the_ratio_asked_for(snr_db):
    rng = np.random.default_rng(snr_db + 5)
    voice = rng.normal(0, 0.1, 9000)
    noise = noise_for(voice, rng.normal(0, 3, 4000), snr_db, rng)
    assert 10 * np.log10(np.sum(voice**2) / np.sum(noise**2)) == pytest.approx(snr_db, abs=1e-4)


def test_deltas_match_an_independent_implementation():
    frames = np.random.default_rng(0).normal(size=(20, 13))
    np.testing.assert_allclose(deltas(frames), python_speech_features.delta(frames, 2), atol=1e-12)
