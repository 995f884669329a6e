import json

import numpy as np
import pytest
import soundfile
import soxr

from drivetone import demo


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("state_dir: state\n")
    return path


def saved(config):
    return json.loads((config.parent / "state/calibration.json").read_text())


def attributions(done):
    return {event["attribution"] for event in done.events if event["type"] == "emotion"}


def test_replay_uses_the_calibration_only_when_the_config_names_the_folder(
    run_drivetone, config, driver_recording, demo_config, monkeypatch
):
    done = run_drivetone("calibrate", "--config", config, driver_recording)
    assert done.stdout == f"driver_delay_us: {saved(config)['driver_delay_us']:g}\n"
    assert saved(config)["driver_delay_us"] == pytest.approx(demo_config.microphones.delay_us, abs=20)
    assert attributions(run_drivetone("replay", "--config", config, driver_recording)) == {"driver"}
    monkeypatch.setenv("STATE_DIRECTORY", str(config.parent / "state"))
    assert attributions(run_drivetone("replay", driver_recording)) == {"unverified"}


def test_a_dry_run_follows_the_channel_map_at_any_rate_and_saves_nothing(
    run_drivetone, config, demo_turns, demo_config, tmp_path
):
    config.write_text("state_dir: state\nmicrophones: {channels: [2, 1], driver_delay_us: -90}")
    audio = soxr.resample(demo_turns("driver", 3), 16000, 44100)
    soundfile.write(tmp_path / "three.wav", np.c_[np.zeros(len(audio)), audio], 44100)
    done = run_drivetone("calibrate", "--config", config, "--dry-run", tmp_path / "three.wav")
    assert float(done.stdout.split()[1]) == pytest.approx(-demo_config.microphones.delay_us, abs=20)
    assert "mirrored" in done.stderr and not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda audio: audio[:, 0], "one channel"),
        (lambda audio: audio[:, [0, 0]], "capture in stereo"),
        (lambda audio: audio * [1, 0], "channel 1 is unusable"),
        (lambda audio: audio * 0, "digital silence"),
        (lambda audio: audio[:0], "under 2 s"),
        (lambda audio: np.tile(audio, (12, 1)), "over 60 s"),
        (lambda audio: np.where(audio > 0.9 * audio.max(), np.nan, audio), "NaN"),
    ],
    ids=["mono", "identical", "dead", "silent", "empty", "long", "nan"],
)
def test_unusable_audio_gets_one_line_and_the_old_calibration_stays(
    run_drivetone, config, demo_turns, tmp_path, spoil, complaint
):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/calibration.json").write_text('"old"')
    soundfile.write(tmp_path / "bad.wav", spoil(demo_turns("driver", 2)), 16000, "FLOAT")
    done = run_drivetone("calibrate", "--config", config, tmp_path / "bad.wav")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert complaint in done.stderr and saved(config) == "old"


@pytest.mark.parametrize("seconds", ["0", "nan", "1e9"])
def test_an_impossible_length_is_refused(run_drivetone, seconds):
    done = run_drivetone("calibrate", "--seconds", seconds, demo.AUDIO)
    assert done.returncode == 1 and "use 2 to 60" in done.stderr


def test_raw_pcm_on_standard_input(run_drivetone, config, demo_turns, demo_config, tmp_path):
    config.write_text("state_dir: state\ninput: {source: stdin}")
    (demo_turns("driver", 3) * 32767).astype("<i2").tofile(tmp_path / "driver.raw")
    with (tmp_path / "driver.raw").open("rb") as pcm:
        assert run_drivetone("calibrate", "--seconds", 8, "--config", config, stdin=pcm).returncode == 0
    assert saved(config)["driver_delay_us"] == pytest.approx(demo_config.microphones.delay_us, abs=20)
