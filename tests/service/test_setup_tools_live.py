"""`doctor` and `calibrate` against the sound server and broker that the daemon's tests use."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
import yaml
from virtual_microphone import DRIVETONE, RATE_HZ, wait_until

from drivetone.config import Config, Mqtt
from drivetone.errors import DrivetoneError
from drivetone.identity.card import VOICE_FOLDER
from drivetone.inference.bundle import bundle_folder
from drivetone.inference.network_folder import sha256
from drivetone.setup import checks
from drivetone.setup.broker import try_broker
from drivetone.setup.hearing import checked_pair
from drivetone.setup.sample import Sample
from drivetone.store.calibration import save_calibration
from drivetone.store.state import save_paused


@pytest.fixture
def tool(run_drivetone, tmp_path, microphone):
    """Runs a command on a config made of `sections`. The result's `report` maps each check to its line."""

    def run(*command, environment=None, **sections):
        path = tmp_path / "config.yaml"
        path.write_text(yaml.safe_dump({"state_dir": "state", "bundle": "lite"} | sections))
        done = run_drivetone(*command, "--config", path, env=os.environ | microphone.environment | (environment or {}))
        assert "Traceback" not in done.stderr
        done.report = {line.split()[1]: line for line in done.stdout.splitlines()}
        return done

    return run


def failures(done):
    assert done.returncode == any(line.startswith("FAIL") for line in done.report.values())
    return {name for name, line in done.report.items() if line.startswith("FAIL")}


def test_calibrate_then_doctor_pass_on_a_working_cabin(tool, microphone, broker, demo_audio, demo_config, tmp_path):
    microphone.plug()
    subscriber = broker.start().subscribe("#")
    # Listening starts anywhere in the loop, so every 5 s of it must have a clear direction. The raised voice's have.
    speech = demo_audio[17 * 16000 : round(26.6 * 16000)]
    soundfile.write(tmp_path / "talk.wav", np.tile(soxr.resample(speech, 16000, RATE_HZ), (14, 1)), RATE_HZ)
    player = microphone.play(tmp_path / "talk.wav")
    try:
        calibrated, examined = tool("calibrate", "--seconds", "5"), tool("doctor", mqtt=broker.settings)
    finally:
        player.kill()
        player.wait()
    assert "keep talking for 5 seconds" in calibrated.stderr
    delay_us = float(calibrated.stdout.split()[1])
    assert delay_us == pytest.approx(demo_config.microphones.delay_us, abs=20)
    assert {"devices", "microphone", "levels", "channels", "seat", "swap", "runtime", "sink"} <= examined.report.keys()
    del examined.report["swap"]  # depends on the machine
    assert all(line.startswith("ok") for line in examined.report.values()) and examined.returncode == 0
    assert f"{delay_us:g} us" in examined.report["direction"]
    assert not subscriber.messages


def test_every_fault_is_reported_in_one_run(tool, broker, tmp_path):
    bundle = shutil.copytree(bundle_folder("lite"), tmp_path / "bundle")
    (bundle / "mask.onnx").write_bytes(b"cut short")
    (tmp_path / "state").mkdir()
    (tmp_path / "state/calibration.json").write_text("{")
    done = tool("doctor", bundle="bundle", mqtt=broker.settings)
    assert failures(done) == {"bundle", "devices", "direction", "sink"}
    assert "start the broker" in done.report["sink"]


def test_a_muted_or_misnamed_microphone(tool, microphone):
    microphone.plug()
    assert "unmute" in tool("doctor").report["levels"]
    done = tool("doctor", input={"device": "no such card"})
    assert failures(done) == {"microphone"} and "['default']" in done.report["microphone"]


@pytest.mark.parametrize("command", ["doctor", "run"])
def test_a_mistake_in_alsas_configuration_is_named(tool, tmp_path, command):
    (tmp_path / "asound.conf").write_text("pcm.cabin {")
    done = tool(command, environment={"ALSA_CONFIG_PATH": str(tmp_path / "asound.conf")})
    assert done.returncode == 1 and "asound.conf" in done.report.get("devices", done.stderr)


@pytest.mark.parametrize("command", ["doctor", "calibrate"])
def test_a_microphone_that_stalls_does_not_hang_the_tool(microphone, tmp_path, command):
    microphone.plug()
    (tmp_path / "config.yaml").write_text("{bundle: lite, state_dir: state, input: {stall_s: 0.5}}")
    arguments = [DRIVETONE, command, "--config", tmp_path / "config.yaml"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen(arguments, env=os.environ | microphone.environment, **options)
    try:
        seen = []  # probing a device also opens a stream, but not for long

        def capturing():
            seen.append(microphone.pactl("list", "short", "source-outputs"))
            return len(seen) > 10 and seen[-1] and seen[-1] == seen[-10]

        wait_until(capturing)
        microphone.server.send_signal(signal.SIGSTOP)
        assert "stopped giving audio" in process.communicate(timeout=20)[0] and process.returncode == 1
    finally:
        process.kill()


def test_a_runtime_that_computes_something_else(tool, tmp_path):
    bundle = shutil.copytree(bundle_folder("lite"), tmp_path / "bundle")
    golden = dict(np.load(bundle / "golden.npz"))
    np.savez(bundle / "golden.npz", **golden | {"mask_output": golden["mask_output"] + 0.2})
    manifest = json.loads((bundle / "bundle.json").read_text())
    manifest["sha256"]["golden.npz"] = sha256(bundle / "golden.npz")
    (bundle / "bundle.json").write_text(json.dumps(manifest))
    assert failures(tool("doctor", bundle="bundle", input={"source": "stdin"})) == {"runtime"}


@pytest.mark.parametrize(
    ("sections", "environment", "failed"),
    [
        ({}, {}, set()),
        ({}, {"STATE_DIRECTORY": "/var/lib/drivetone"}, {"sink"}),
        ({"stdout": False}, {}, {"config"}),
        ({"alerts": {"labels": ["sleepy"]}}, {}, {"alerts"}),
        ({"bundel": "lite"}, {}, {"config"}),
    ],
    ids=["by hand", "service without a broker", "no sink", "unknown label", "misspelt"],
)
def test_settings_that_would_deliver_nothing(tool, sections, environment, failed):
    assert failures(tool("doctor", input={"source": "stdin"}, environment=environment, **sections)) == failed


@pytest.mark.parametrize(
    ("check", "spoil", "mend"),
    [
        ("levels", lambda audio: np.clip(audio * 100, -1, 1), "lower the capture gain"),
        ("levels", lambda audio: audio * 0 + 0.1, "unmute"),
        ("channels", lambda audio: audio * [0, 1], "channel 0 is unusable"),
        ("channels", lambda audio: np.c_[audio[:, 0], np.random.default_rng(0).normal(0, 0.01, len(audio))], "1 is"),
        ("channels", lambda audio: audio[:, [1, 1]], "capture in stereo"),
        ("channels", lambda audio: audio[:, :1], "connect two"),
    ],
)
def test_bad_levels_and_channels_fail(check, spoil, mend, speech):
    config, sample = Config(), Sample("test", spoil(speech).astype(np.float32), 16000)
    with pytest.raises(DrivetoneError, match=mend):
        checks.levels(config, sample) if check == "levels" else checks.channels(config, checked_pair(sample, config))


@pytest.mark.parametrize(("gains", "mend"), [([1e-4, 1e-4], "raise the capture gain"), ([1, 0.2], "one gain")])
def test_poor_levels_warn(gains, mend, speech):
    finding = checks.levels(Config(), Sample("test", speech * gains, 16000))
    assert finding.is_warning and mend in finding.text


def test_state_that_would_surprise_warns(tmp_path):
    config = Config(state_dir=tmp_path)
    save_paused(config, True)
    save_calibration(config, 90)
    assert re.search("start paused.*drivetone resume", checks.state(config).text)
    assert "not writable" in checks.state(Config(state_dir=tmp_path / "pause.json/below")).text
    assert "other channels" in checks.direction(Config(state_dir=tmp_path, microphones={"channels": [1, 2]})).text


def test_the_voice_model_is_checked_on_the_configured_runtime(tmp_path):
    model = shutil.copytree(VOICE_FOLDER, tmp_path / "voice", ignore=shutil.ignore_patterns("*.tflite"))
    with pytest.raises(DrivetoneError, match=r"voice\.tflite"):
        checks.drivers(Config(state_dir=tmp_path, runtime="tflite", identity={"model": model}))


def test_a_wrong_password_is_named_and_not_shown(broker, short_folder):
    subprocess.run(["mosquitto_passwd", "-c", "-b", short_folder / "users", "car", "right-word"], check=True)
    (short_folder / "users").chmod(0o644)
    broker.start(f"password_file {short_folder / 'users'}")
    settings = Mqtt(**broker.settings, username="car", password_file=short_folder / "password")
    settings.password_file.write_text("right-word\n")
    try_broker(settings)
    settings.password_file.write_text("wrong-word\n")
    with pytest.raises(DrivetoneError, match=r"check mqtt\.username and the password") as refusal:
        try_broker(settings)
    assert "wrong-word" not in str(refusal.value)


def test_tls_faults(broker, certificate):
    broker.start(f"allow_anonymous true\ncertfile {certificate[0]}\nkeyfile {certificate[1]}")
    try_broker(Mqtt(host="localhost", port=broker.port, tls=True, ca_file=certificate[0]))
    with pytest.raises(DrivetoneError, match=r"not trusted.*mqtt\.ca_file"):
        try_broker(Mqtt(host="localhost", port=broker.port, tls=True))
    with pytest.raises(DrivetoneError, match=r"mqtt\.tls"):
        try_broker(Mqtt(**broker.settings))


def test_a_port_that_is_open_and_mute(monkeypatch):
    monkeypatch.setattr("drivetone.setup.broker._PATIENCE_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(DrivetoneError, match="no MQTT answer"):
        try_broker(Mqtt(host="127.0.0.1", port=server.getsockname()[1]))
