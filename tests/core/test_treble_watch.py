"""Faults that leave both channels alive, and spoil the treble by which a voice is placed."""

import numpy as np
import pytest
import soundfile
from scipy import signal

from drivetone import Config, HealthEvent, Microphones, Pipeline
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone_export.evaluation.staging import through_vorbis
from drivetone_export.scenes.noise import car_noise

MICROPHONES = {"spacing_m": 0.06, "driver_azimuth_deg": -30}


@pytest.fixture(scope="module")
def road():
    noise = car_noise(np.random.default_rng(0), 20 * SAMPLE_RATE_HZ, MICROPHONES["spacing_m"]).T
    return (0.3 * noise / np.abs(noise).max()).astype(np.float32)


def covered(audio, channel):
    out = audio.copy()
    out[:, channel] = signal.lfilter(*signal.butter(1, 400, fs=SAMPLE_RATE_HZ), audio[:, channel])
    return out


@pytest.fixture
def reports(lite_bundle):
    def of(audio, pieces=1, **microphones):
        pipeline = Pipeline(Config(microphones=Microphones(**MICROPHONES, **microphones)), bundle=lite_bundle)
        events = [event for block in np.array_split(audio, pieces) for event in pipeline.process(block)]
        return [event for event in events + pipeline.flush() if isinstance(event, HealthEvent)]

    return of


def test_replay_says_which_recording_a_codec_has_spoilt(road, run_drivetone, tmp_path):
    (config := tmp_path / "car.yaml").write_text(f"microphones: {MICROPHONES}")
    files = {tmp_path / "lossy.wav": through_vorbis(road), tmp_path / "plain.wav": road}
    for path, audio in files.items():
        soundfile.write(path, audio, SAMPLE_RATE_HZ)
    [event] = run_drivetone("replay", "--config", config, *files).events
    assert (event["status"], event["reason"], event["file"]) == (
        "degraded",
        "lossy_stereo",
        str(tmp_path / "lossy.wav"),
    )


@pytest.mark.parametrize("channel", [0, 1])
def test_a_covered_microphone_is_named_until_it_is_clear(road, reports, channel):
    audio = np.concatenate([covered(road, channel), road])
    fault, relief = reports(audio, channels=(1, 0))
    assert (fault.status, fault.reason) == ("degraded", "treble_uneven")
    assert fault.detail.startswith(f"channel {channel} has")
    assert (relief.status, relief.component) == ("ok", fault.component) and 20 < relief.at < 32
    assert reports(audio, pieces=701, channels=(1, 0)) == [fault, relief]


@pytest.mark.parametrize("channel", [0, 1])
def test_a_gain_that_would_hide_the_driver_is_named_until_it_is_mended(road, reports, channel):
    weak = road.copy()
    weak[:, channel] *= 0.2
    fault, relief = reports(np.concatenate([weak, road]))
    assert (fault.status, fault.reason, relief.status) == ("degraded", "gain_uneven", "ok")
    assert fault.detail.startswith(f"channel {channel} is 1")


def test_a_mute_does_not_end_a_fault(road, reports):
    audio = np.concatenate([road * [1, 0.2], 0 * road])
    assert [event.reason for event in reports(audio)] == ["gain_uneven", "no_signal"]


def test_a_mute_with_an_offset_is_no_other_fault(road, opening, reports):
    audio = np.concatenate([opening, np.full_like(road, (0.02, -0.003)), opening])
    assert [event.reason for event in reports(audio)] == ["no_signal", "ok"]


def test_slightly_unlike_gains_and_wind_on_one_capsule_are_no_fault(road, reports):
    wind = signal.sosfilt(
        signal.butter(4, 400, fs=SAMPLE_RATE_HZ, output="sos"), np.random.default_rng(1).normal(0, 0.9, len(road))
    )
    assert not reports(road * np.float32([1, 0.5]))
    assert not reports(road + np.outer(wind, [1, 0]))
