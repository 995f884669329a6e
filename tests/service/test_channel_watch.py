"""Reversed, deaf and late microphones, and the good pairs that most resemble them."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from drivetone import Config, Microphones, Pipeline
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.features.binaural import delay_us
from drivetone.health.channels import ChannelWatch, Condition
from drivetone.health.low_band import BIN_COUNT, COSINE, FIRST_POWER, LOW_SAMPLES, SINE, LowBandAnalyser
from drivetone.setup.hearing import checked_pair
from drivetone.setup.sample import Sample
from drivetone.store.calibration import calibrated
from drivetone_export.scenes.noise import car_noise

STEPS = 220  # 7 s, which hold two of the demo driver's utterances
LENGTH = STEPS * STEP_SAMPLES
TIME_S = np.arange(LENGTH) / SAMPLE_RATE_HZ
SPACINGS_M = [0.04, 0.2, 0.5, 0.9]


def coloured(rng, slope):
    gains = np.maximum(np.fft.rfftfreq(LENGTH, 1 / SAMPLE_RATE_HZ), 30) ** slope
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(LENGTH)) * gains)


NOISES = {
    "white": lambda rng: coloured(rng, 0),
    "pink": lambda rng: coloured(rng, -0.5),
    "brown": lambda rng: coloured(rng, -1),
    "hum": lambda rng: signal.sawtooth(2 * np.pi * 50 * TIME_S) + rng.normal(0, 0.01, LENGTH),
    "whine": lambda rng: np.sin(2 * np.pi * (300 * TIME_S - 100 * np.cos(TIME_S))) + rng.normal(0, 0.01, LENGTH),
    "crackle": lambda rng: rng.standard_normal(LENGTH) * (0.03 + np.repeat(rng.random(LENGTH // 160) < 0.05, 160)),
}


@pytest.fixture(scope="module")
def drive(demo_audio):
    return demo_audio[:LENGTH]


def arriving(sound, late_us):
    turn = np.exp(-2e-6j * np.pi * late_us * np.fft.rfftfreq(LENGTH, 1 / SAMPLE_RATE_HZ))
    return np.stack([np.fft.irfft(np.fft.rfft(sound) * turn), sound], axis=1)


def road(spacing_m, level):
    noise = car_noise(np.random.default_rng(1), LENGTH, spacing_m).T
    return noise * level / noise.std()


def with_own_noise(pair):
    return np.ascontiguousarray(pair + np.random.default_rng(2).normal(0, 1e-4, pair.shape), np.float32)


def conditions(pair, spacing_m=None):
    watch = ChannelWatch(Microphones(spacing_m=spacing_m, driver_azimuth_deg=spacing_m and 35))
    return [stretch.condition for stretch in watch.process(with_own_noise(pair))]


def test_the_low_band_is_what_numpy_finds(drive):
    audio, cells = LowBandAnalyser().process(drive.copy())
    spectra = np.fft.rfft(audio * signal.get_window("hann", LOW_SAMPLES))[..., 1 : BIN_COUNT + 1]
    np.testing.assert_allclose(cells[:, FIRST_POWER], np.abs(2 * spectra[:, 0]) ** 2, rtol=0.02, atol=1e-9)
    phases = np.exp(1j * np.angle(spectra[:, 0] * spectra[:, 1].conj()))
    np.testing.assert_allclose(cells[:, COSINE] + 1j * cells[:, SINE], phases, atol=0.02)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
def test_a_reversed_microphone_is_reported_and_costs_no_utterance(settings, drive, signs):
    def heard(audio):
        events = Pipeline(Config(**settings)).process(np.concatenate([audio, audio[:8000]]))
        return [e for e in events if e.type == "health"], [e for e in events if e.type == "emotion" and e.final]

    (health,), finals = heard(drive * np.float32(signs))
    assert (health.reason, health.status) == ("reversed_polarity", "degraded") and health.at < 4
    assert [event.attribution for event in finals] == ["driver", "driver"]
    assert [event.end for event in finals] == pytest.approx([event.end for event in heard(drive)[1]], abs=0.1)


@pytest.mark.parametrize("spacing_m", SPACINGS_M)
@pytest.mark.parametrize("sound", ["voice", "road"])
def test_either_a_voice_or_the_road_shows_the_polarity(drive, spacing_m, sound):
    pair = arriving(drive[:, 0], delay_us(spacing_m, 35)) if sound == "voice" else road(spacing_m, 0.03)
    assert conditions(pair, spacing_m) == [Condition.GOOD]
    assert conditions(pair * [1, -1], spacing_m)[-1] is Condition.REVERSED


def test_a_spacing_that_the_calibration_contradicts_does_not_hide_a_reversal(drive):
    late_us = delay_us(0.7, 35)
    pair = with_own_noise(arriving(drive[:, 0], late_us) * [1, -1])
    watch = ChannelWatch(Microphones(spacing_m=0.06, driver_delay_us=late_us))
    assert watch.process(pair)[-1].condition is Condition.REVERSED


def test_mended_wiring_is_left_alone_again(drive):
    pair = np.concatenate([drive * [1, -1], drive])
    last = ChannelWatch(Microphones()).process(with_own_noise(pair))[-1]
    assert last.condition is Condition.GOOD and last.audio[:, 1] @ pair[-len(last.audio) :, 1] > 0


@pytest.mark.parametrize("spacing_m", SPACINGS_M)
@pytest.mark.parametrize("sound", ["silence", "wind", "engine tone in antiphase"])
def test_a_good_pair_that_shares_little_is_not_blamed(spacing_m, sound):
    rng = np.random.default_rng(3)
    gusts = [coloured(rng, -1) * np.exp(np.interp(TIME_S, range(8), rng.normal(0, 1, 8))) for _ in range(2)]
    pair = {
        "silence": np.zeros((LENGTH, 2)),
        "wind": 0.02 * np.transpose(gusts) / np.std(gusts),
        "engine tone in antiphase": road(spacing_m, 0.01) + 0.1 * np.sin(2 * np.pi * 110 * TIME_S)[:, None] * [1, -1],
    }[sound]
    assert conditions(pair, spacing_m) == [Condition.GOOD]


@pytest.mark.parametrize("spacing_m", SPACINGS_M[1:])
def test_loudspeakers_in_antiphase_do_not_flip_a_good_pair(drive, spacing_m):
    late_us = delay_us(spacing_m, 60)
    near, far = arriving(drive[:, 0], late_us) * [0.5, 1], arriving(drive[:, 0], late_us)[:, ::-1] * [1, 0.5]
    assert conditions(near - 0.8 * far, spacing_m) == [Condition.GOOD]


@pytest.mark.parametrize("levels", [(0.001, 0.001), (0.2, 0.01)])
def test_two_deaf_channels_are_reported_after_five_minutes_and_until_they_hear(drive, levels):
    watch, rng = ChannelWatch(Microphones()), np.random.default_rng(4)
    found = [watch.process(with_own_noise(rng.normal(0, levels, (LENGTH, 2))))[-1].condition for _ in range(44)]
    assert found == [Condition.GOOD] * 42 + [Condition.ISOLATED] * 2
    assert watch.process(drive.copy())[-1].condition is Condition.GOOD


@pytest.mark.parametrize("spacing_m", [0.04, 0.9])
def test_a_faint_rumble_is_shared_sound_enough(spacing_m):
    watch, rng, rumble = ChannelWatch(Microphones()), np.random.default_rng(4), road(spacing_m, 0.0003)
    laps = (with_own_noise(rumble + rng.normal(0, 0.001, rumble.shape)) for _ in range(44))
    assert {stretch.condition for lap in laps for stretch in watch.process(lap)} == {Condition.GOOD}


def test_a_real_pair_is_flipped_only_when_reversed(shared_data):
    pair, _ = soundfile.read(shared_data / "recordings/pair_8cm_75deg.flac")
    pair = pair[: len(pair) // STEP_SAMPLES * STEP_SAMPLES]
    assert conditions(pair) == [Condition.GOOD]
    assert conditions(pair * [1, -1])[-1] is Condition.REVERSED


@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize(("open_s", "every_s"), [(0.2, 0.3), (0.4, 0.8), (1, 2), (2, 2.5)])
def test_a_loose_wire_is_reported_and_the_good_microphone_is_not_blamed(demo_audio, open_s, every_s, channel):
    pair = demo_audio[: len(demo_audio) // STEP_SAMPLES * STEP_SAMPLES].copy()
    pair[:, channel] *= np.arange(len(pair)) / SAMPLE_RATE_HZ % every_s >= open_s
    found = conditions(pair)
    assert found[-1] is not Condition.GOOD
    assert 1 - channel not in {condition.faulty_channel for condition in found}


@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize("level", [1e-3, 0.2])
@pytest.mark.parametrize("noise", NOISES)
def test_the_channel_that_misses_the_voice_is_named(drive, noise, level, channel):
    pair, fault = drive.copy(), NOISES[noise](np.random.default_rng(0))
    pair[:, channel] = np.clip(level * fault / fault.std(), -1, 1)
    assert [found.faulty_channel for found in conditions(pair) if found is not Condition.GOOD] == [channel]


def with_late_channel(pair, channel, late_ms):
    late = pair.copy()
    late[:, channel] = np.roll(pair[:, channel], round(late_ms * SAMPLE_RATE_HZ / 1000))
    return late


@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize("late_ms", [2, 10, 100])
def test_a_late_channel_is_named_and_no_seat_is_guessed(settings, drive, channel, late_ms):
    events = Pipeline(Config(**settings)).process(with_late_channel(np.tile(drive, (2, 1)), channel, late_ms))
    fault = [event for event in events if event.type == "health"][-1]
    assert (fault.reason, fault.status) == ("channel_late", "degraded") and fault.at < 4
    assert f"channel {channel} comes {late_ms} ms after channel {1 - channel}" in fault.detail
    assert {event.attribution for event in events if event.type == "emotion" and event.at > 4} == {"unverified"}


def test_a_channel_that_slips_in_mid_drive_is_named_until_it_is_in_step_again():
    good = np.tile(road(0.06, 0.03), (2, 1))
    pair = np.concatenate([good, with_late_channel(good, 1, 10), good])
    assert conditions(pair, 0.06) == [Condition.GOOD, Condition.SECOND_LATE, Condition.GOOD]


def test_clicks_that_strike_each_microphone_at_other_times_are_no_lateness():
    rng, pair = np.random.default_rng(4), np.zeros((LENGTH, 2))
    for start in range(4000, LENGTH - 8192, 8192):
        pair[start, 0] = pair[start + rng.integers(100, 1500), 1] = 0.5
    assert "channel_late" not in [found.reason for found in conditions(pair, 0.06)]


def test_two_clocks_that_drift_apart_still_show():
    pair = road(0.06, 0.03)
    pair[:, 0] = np.interp(TIME_S * (1 - 2e-4) - 0.005, TIME_S, pair[:, 0])
    assert conditions(pair, 0.06)[-1] is Condition.FIRST_LATE


def test_a_wide_pairs_delay_is_lateness_only_if_the_spacing_denies_it(drive):
    pair = arriving(drive[:, 0], delay_us(0.9, 60))
    assert conditions(pair, 0.9) == conditions(pair) == [Condition.GOOD]
    assert conditions(pair, 0.06)[-1] is Condition.FIRST_LATE
    sample, config = Sample("wide", with_own_noise(pair), SAMPLE_RATE_HZ), Config(microphones={"spacing_m": 0.06})
    assert checked_pair(sample, config, allows_any_pair=True).fault is None


def test_a_microphone_in_a_tones_node_is_not_dead():
    tone = 0.3 * np.sin(2 * np.pi * 1200 * TIME_S) * (TIME_S > 3)
    assert conditions(road(0.06, 0.01) + np.outer(tone, [0.01, 1]), 0.06) == [Condition.GOOD]


def test_a_gain_so_high_that_it_clips_is_not_reported_anew_in_each_lull():
    pair = road(0.06, 0.03) * np.where(TIME_S % 4 < 2, 1, 0.1)[:, None] * [1, 40]
    assert conditions(np.clip(pair, -0.99, 0.99), 0.06) == [Condition.GOOD, Condition.SECOND_CLIPPED]


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 5 * STEPS), max_size=20))
def test_faults_come_and_go_at_the_same_step_after_a_reset_and_in_any_blocks(drive, cuts):
    hiss = np.random.default_rng(0).normal(0, 0.01, LENGTH)
    late = with_late_channel(drive, 0, 5)
    pair = with_own_noise(np.concatenate([drive * [1, -1], np.c_[drive[:, 0], hiss], drive, late, late]))

    def run(watch, edges):
        stretches = [s for a, b in pairwise(edges) for s in watch.process(pair[a * STEP_SAMPLES : b * STEP_SAMPLES])]
        steps = [s.condition for s in stretches for _ in range(len(s.audio) // STEP_SAMPLES)]
        return steps, np.concatenate([s.audio for s in stretches])

    used = ChannelWatch(Microphones())
    run(used, [0, 2 * STEPS - 3])
    used.reset()
    whole, split = run(ChannelWatch(Microphones()), [0, 5 * STEPS]), run(used, [0, *sorted(cuts), 5 * STEPS])
    assert set(whole[0]) == {Condition.GOOD, Condition.REVERSED, Condition.SECOND_STATIC, Condition.FIRST_LATE}
    assert split[0] == whole[0] and np.array_equal(split[1], whole[1])


def test_a_damaged_calibration_does_not_ask_for_keys_that_are_set(settings, drive, tmp_path):
    (tmp_path / "calibration.json").write_text("{")
    config = calibrated(Config(**settings | {"state_dir": tmp_path}))
    events = [event for event in Pipeline(config).process(drive * np.float32([1, -1])) if event.type == "health"]
    assert [event.reason for event in events] == ["no_geometry", "reversed_polarity"]
    assert all("is damaged" in event.detail and "spacing_m" not in event.detail for event in events)
