"""What `calibrate` is sure of, and what `doctor` says of the sound that it heard."""

import json
import os

import numpy as np
import pytest
from scipy import signal

from drivetone import demo
from drivetone.config import Config
from drivetone.errors import DrivetoneError
from drivetone.setup import checks
from drivetone.setup.calibration import measure_driver
from drivetone.setup.hearing import checked_pair
from drivetone.setup.sample import Sample
from drivetone.store.calibration import save_calibration
from drivetone.store.state import save_paused
from drivetone_export.evaluation.staging import through_vorbis
from drivetone_export.scenes.cabin import simulate_cabin

WITH_REFERENCE = Config(playback={"channels": [2]})


def sample(audio):
    return Sample("test", np.float32(audio), 16000)


@pytest.fixture(scope="module")
def measure(lite_bundle):
    return lambda audio, config=None: measure_driver(sample(audio), config or Config(), lite_bundle.networks["mask"])


@pytest.fixture(scope="module")
def driver(demo_turns):
    return demo_turns("driver", 2)


@pytest.fixture(scope="module")
def presenter(demo_turns, driver):
    return np.resize(demo_turns("passenger", 2)[:, 0], len(driver))


def from_a_door(sound):
    """One loudspeaker, and so one clear direction."""
    return np.c_[np.roll(sound, 43), np.roll(sound, 40)] + np.random.default_rng(0).normal(0, 1e-4, (len(sound), 2))


def test_any_five_seconds_of_the_demos_driver_will_do(measure, demo_audio, demo_config):
    turns = [turn for turn in demo.read_script() if turn.who == "driver"]
    talk = np.concatenate([demo_audio[int(16000 * (t.start - 0.3)) : int(16000 * (t.end + 0.3))] for t in turns])
    found = [measure(talk[start : start + 80_000]).direction.delay_us for start in range(0, len(talk) - 80_000, 32_000)]
    assert found == pytest.approx([demo_config.microphones.delay_us] * 10, abs=20)


def test_a_reversed_pair_gives_the_same_delay_and_a_warning(measure, driver):
    good, reversed_ = measure(driver), measure(driver * [1, -1])
    assert reversed_.direction.delay_us == good.direction.delay_us
    assert good.warnings == [] and "polarity" in reversed_.warnings[0]


@pytest.mark.parametrize("seed", range(5))
def test_talk_from_both_doors_is_refused(measure, presenter, seed):
    doors = simulate_cabin(np.random.default_rng(seed)).response("doors")
    heard = np.transpose([np.convolve(presenter, response) for response in doors])
    with pytest.raises(DrivetoneError, match="radio"):
        measure(0.3 * heard / np.abs(heard).max())


def test_the_playback_is_removed_first(measure, driver, presenter, demo_config):
    radio = from_a_door(presenter)
    assert measure(radio).direction.delay_us == pytest.approx(187, abs=5)
    with pytest.raises(DrivetoneError):
        measure(np.c_[radio, presenter], WITH_REFERENCE)
    found = measure(np.c_[driver + radio, presenter], WITH_REFERENCE).direction
    assert found.delay_us == pytest.approx(demo_config.microphones.delay_us, abs=20)


def test_straight_ahead_is_believed_only_where_it_is_configured(measure, driver):
    ahead = driver[:, [0, 0]] + np.random.default_rng(0).normal(0, 1e-3, driver.shape)
    with pytest.raises(DrivetoneError, match="straight ahead"):
        measure(ahead)
    assert abs(measure(ahead, Config(microphones={"driver_delay_us": 0})).direction.delay_us) < 3


@pytest.fixture
def seat(lite_bundle, tmp_path):
    def seat(audio, **microphones):
        config = Config(state_dir=tmp_path, microphones=microphones, playback={"channels": [2]})
        return checks.seat(config, checked_pair(sample(audio), config), lite_bundle)

    return seat


@pytest.mark.parametrize(
    ("azimuth_deg", "verdict"),
    [(-43, "fits"), (-30, "fits"), (-15, "too far to follow"), (43, "either a passenger"), (None, "no direction")],
)
def test_doctor_compares_the_speech_with_the_configured_direction(seat, driver, azimuth_deg, verdict):
    finding = seat(driver, spacing_m=0.085, driver_azimuth_deg=azimuth_deg)
    assert verdict in finding.text and finding.is_warning == (verdict != "fits")


def test_doctor_prefers_the_saved_direction_and_ignores_the_playback(seat, driver, presenter, tmp_path):
    save_calibration(Config(state_dir=tmp_path), -170)
    assert not seat(np.c_[driver + from_a_door(presenter), presenter], driver_delay_us=170).is_warning


def test_doctor_says_what_it_cannot_know(seat, driver):
    assert "nothing shows which" in seat(np.r_[driver, driver[:, ::-1]], driver_delay_us=-170).text
    silence = np.random.default_rng(0).normal(0, 1e-3, driver.shape)
    assert "not checked" in seat(silence, driver_delay_us=-170).text
    assert "shared no sound" in checks.channels(Config(), checked_pair(sample(silence), Config())).text


def test_doctor_warns_of_a_reversed_pair(driver):
    finding = checks.channels(Config(), checked_pair(sample(driver * [-1, 1]), Config()))
    assert finding.is_warning and "polarity" in finding.text


def test_doctor_warns_of_dropouts(driver):
    choppy = driver * (np.arange(len(driver)) % 8000 >= 2400)[:, None]
    finding = checks.channels(Config(), checked_pair(sample(choppy), Config()))
    assert finding.is_warning and "keeps falling silent" in finding.text


def test_a_dc_offset_only_warns(measure, driver):
    found = measure(driver + 0.2)
    assert found.direction.delay_us == measure(driver).direction.delay_us and "DC offset" in found.warnings[0]
    finding = checks.channels(Config(), checked_pair(sample(driver + 0.2), Config()))
    assert finding.is_warning and "DC offset" in finding.text


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pair: np.c_[pair[:, 0], signal.lfilter([0.14], [1, -0.86], pair[:, 1])], "channel 1 has .* treble"),
        (lambda pair: pair * [1, 0.15], "channel 1 is .* weaker"),
        (through_vorbis, "lossy codec"),
        (lambda pair: np.c_[pair[:, 0], np.roll(pair[:, 1], 160)], "channel 1 comes 10 ms after channel 0"),
        (lambda pair: np.c_[np.roll(pair[:, 0], 512), pair[:, 1]], "channel 0 comes 32 ms after channel 1"),
    ],
)
def test_a_pair_that_cannot_place_a_voice_is_blamed_and_not_the_radio(measure, driver, spoil, cause):
    with pytest.raises(DrivetoneError, match=cause):
        measure(spoil(driver))
    with pytest.raises(DrivetoneError, match=cause):
        checks.channels(Config(), checked_pair(sample(spoil(driver)), Config()))


def test_a_spacing_that_the_delay_contradicts_is_not_believed(measure, seat, driver):
    wide = np.c_[driver[:, 0], np.roll(driver[:, 1], 16)]
    assert "spacing_m" in measure(wide, Config(microphones={"spacing_m": 0.06})).warnings[0]
    assert "too far" in seat(wide, spacing_m=0.06, driver_delay_us=-400).text


def test_doctor_calls_a_channel_late_when_the_daemon_would(driver, tmp_path):
    config = Config(state_dir=tmp_path, microphones={"spacing_m": 0.085, "driver_azimuth_deg": -43})
    late = sample(np.c_[driver[:, 0], np.roll(driver[:, 1], 24)])
    with pytest.raises(DrivetoneError, match=r"channel 1 comes 2 ms after.*spacing_m"):
        checks.channels(config, checks.heard(config, late))
    save_calibration(config, -1660)  # as for a wide pair
    assert not checks.channels(config, checks.heard(config, late)).is_warning


@pytest.mark.parametrize("risk", [None, "cabin audio could reach swap"])
def test_doctor_passes_on_the_risk_of_swap(monkeypatch, risk):
    monkeypatch.setattr(checks, "keep_out_of_swap", lambda: risk)
    assert checks.swap() == (risk or "cabin audio cannot reach swap", bool(risk))


@pytest.mark.parametrize(("command", "exit_code"), [("doctor", 0), ("calibrate", 1)])
def test_a_pause_keeps_the_microphone_shut(run_drivetone, repository, tmp_path, command, exit_code):
    (tmp_path / "card.json").write_text(json.dumps({"busy": True}))  # opening it would give another message
    (tmp_path / "car.yaml").write_text("bundle: lite\nstate_dir: .\n")
    save_paused(Config(state_dir=tmp_path), True)
    card = {"FAKE_CARD": str(tmp_path / "card.json"), "PYTHONPATH": str(repository / "tests/service/fake_portaudio")}
    done = run_drivetone(command, "--config", tmp_path / "car.yaml", env=os.environ | card)
    said = done.stdout + done.stderr
    assert done.returncode == exit_code and "nothing may listen" in said
    assert "devices" not in said and "starting now" not in said
