"""`calibrate`'s measurement, on real recordings, simulated cabins and exact delays."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from drivetone.errors import DrivetoneError
from drivetone.setup.direction import find_direction, speech_hops
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Scene

LENGTH = 6 * 16000


@pytest.fixture(scope="module")
def measure(default_bundle):
    def measure(pair):
        pair = np.ascontiguousarray(pair, np.float32)
        return find_direction(pair, speech_hops(pair, default_bundle.networks["mask"])).delay_us

    return measure


@pytest.fixture(scope="module")
def voice(demo_turns):
    return demo_turns("driver", 2)[:, 0]


def delayed(signal, delay_us):
    turn = np.exp(-2e-6j * np.pi * delay_us * np.fft.rfftfreq(len(signal), 1 / 16000))
    return np.fft.irfft(np.fft.rfft(signal) * turn, len(signal))


@settings(max_examples=15)
@given(delay_us=st.floats(-2620, 2620), gain_db=st.floats(-30, 0))
def test_an_exact_delay_is_found_whatever_the_gain(measure, voice, delay_us, gain_db):
    pair = np.stack([delayed(voice, delay_us), 0.7 * voice], axis=1) * 10 ** (gain_db / 20)
    assert measure(pair) == pytest.approx(delay_us, abs=3)


def test_louder_steady_noise_from_another_direction_has_no_vote(measure, voice):
    hiss = np.random.default_rng(0).standard_normal(len(voice))
    rumble = np.fft.irfft(np.fft.rfft(hiss) / (1 + np.fft.rfftfreq(len(hiss), 1 / 16000) / 60) ** 1.5, len(hiss))
    rumble *= 3 * voice.std() / rumble.std()
    pair = np.stack([delayed(voice, -100) + delayed(rumble, 150), voice + rumble], axis=1)
    assert measure(pair) == pytest.approx(-100, abs=15)


def test_two_talkers_in_turn_are_refused(measure, voice):
    half = len(voice) // 2
    first = np.concatenate([delayed(voice, -100)[:half], delayed(voice, 100)[half:]])
    with pytest.raises(DrivetoneError, match="no single clear direction"):
        measure(np.stack([first, voice], axis=1))


def test_a_quieter_voice_under_the_talkers_is_refused(measure, voice, demo_turns):
    other = 0.4 * np.resize(demo_turns("passenger", 2)[:, 0], len(voice))
    with pytest.raises(DrivetoneError, match="no single clear direction"):
        measure(np.stack([delayed(voice, 125) + delayed(other, -125), voice + other], axis=1))


def test_two_loudspeakers_are_refused_when_one_is_3_db_louder(measure, voice):
    further = 0.7 * delayed(voice, 812.5)
    with pytest.raises(DrivetoneError, match="several places at once"):
        measure(np.stack([delayed(voice, 125) + delayed(further, -250), voice + further], axis=1))


@pytest.mark.parametrize(("delay_us", "gain", "later_us"), [(40, 0.6, 330), (60, 0.8, 150)])
def test_two_doors_are_refused_by_a_narrow_pair_to_which_they_look_pure(measure, voice, delay_us, gain, later_us):
    further = gain * delayed(voice, later_us)
    with pytest.raises(DrivetoneError, match="several places at once"):
        measure(np.stack([delayed(voice, delay_us) + delayed(further, -delay_us), voice + further], axis=1))


def test_a_scattered_echo_does_not_move_the_direction(measure, voice):
    tail = np.random.default_rng(0).standard_normal(100)
    echo = np.convolve(voice, np.r_[np.zeros(20), tail / np.linalg.norm(tail)])[: len(voice)]
    assert measure(np.stack([delayed(voice, -100) + echo, voice], axis=1)) == pytest.approx(-100, abs=5)


def test_one_voice_from_two_places_is_refused(measure, voice):
    with pytest.raises(DrivetoneError, match="turn off the radio"):
        measure(np.stack([delayed(voice, -200) + delayed(voice, 300), voice], axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_a_simulated_cabin_gives_the_drivers_delay_over_car_noise(measure, voice, seed):
    rng = np.random.default_rng(seed)
    cabin = simulate_cabin(rng)
    scene = Scene(cabin, rng)
    scene.say("driver", 0, voice, 10, None)
    heard = scene.record(car_noise(rng, LENGTH, cabin.spacing_m)).audio
    assert measure(heard) == pytest.approx(cabin.driver_delay_us, abs=20, rel=0.15)


@pytest.mark.parametrize("seed", range(10))
def test_car_noise_alone_is_refused(measure, seed):
    with pytest.raises(DrivetoneError, match="keep talking"):
        measure(0.01 * car_noise(np.random.default_rng(seed), LENGTH, 0.06).T)


def test_a_real_8_cm_pair(measure, shared_data):
    pair, _ = soundfile.read(shared_data / "recordings/pair_8cm_75deg.flac")
    assert measure(pair) == pytest.approx(215, abs=10)
    assert measure(pair[:, ::-1]) == pytest.approx(-215, abs=10)


def test_each_pair_of_a_real_square_array_agrees_with_its_geometry(measure, shared_data):
    corners_m = 0.02285 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    towards_talker = np.cos(np.radians(20)) * np.array([-1, 0])
    paths = sorted(shared_data.glob("recordings/respeaker/a180e20_[0-9]*.flac"))
    assert len(paths) == 4
    for path in paths:
        audio, _ = soundfile.read(path)
        for first, second in [(0, 1), (0, 2), (0, 3), (1, 3)]:
            expected_us = (corners_m[second] - corners_m[first]) @ towards_talker / 343e-6
            assert measure(audio[:, [first, second]]) == pytest.approx(expected_us, abs=10)
