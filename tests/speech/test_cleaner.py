"""The speech cleaner, on the demo's voices in simulated cabins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from drivetone import demo
from drivetone.dsp import HOPS_PER_STEP, STEP_SAMPLES
from drivetone.enhancement.cleaner import LAG_SAMPLES, SpeechCleaner
from drivetone.enhancement.separator import Separator
from drivetone.separation.mask import OUTPUT_COUNT, Analyser, MaskEstimator
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.spectra import at_level

LENGTH = 400 * STEP_SAMPLES


def si_sdr_db(estimate, truth):
    target = truth * (estimate @ truth) / (truth @ truth)
    return 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2))


@pytest.fixture(scope="module")
def inputs(lite_bundle):
    def analysed(audio, delay_us, seat_known=True):
        analysis = Analyser(delay_us).process(np.ascontiguousarray(audio, np.float32), seat_known)
        return analysis.aligned, MaskEstimator(lite_bundle.networks["mask"]).process(analysis.cues)

    return analysed


@pytest.fixture(scope="module")
def clean(inputs):
    def cleaned(audio, delay_us, seat_known=True):
        return SpeechCleaner(delay_us).process(*inputs(audio, delay_us, seat_known), seat_known)[LAG_SAMPLES:]

    return cleaned


@pytest.fixture(scope="module")
def car(demo_audio):
    """The driver, the passenger and the road, equally loud at both microphones; and the driver's delay."""
    rng = np.random.default_rng(2)
    cabin, voices = simulate_cabin(rng), []
    for place in ("driver", "passenger"):
        lines = [
            demo_audio[int(16_000 * t.start) : int(16_000 * t.end), 0] for t in demo.read_script() if t.who == place
        ]
        voice = np.resize(np.concatenate([np.r_[np.zeros(8000), line] for line in lines]), LENGTH)
        voices.append(signal.fftconvolve(voice[None], cabin.response(place), axes=1)[:, :LENGTH])
    parts = [at_level(part, -30).T for part in (*voices, car_noise(rng, LENGTH, cabin.spacing_m))]
    return *parts, cabin.driver_delay_us


def gain_db(speech, audio, driver, delay_us):
    before = max(si_sdr_db(audio[:, channel], driver[:, channel]) for channel in (0, 1))
    return si_sdr_db(speech, driver[: len(speech), int(delay_us > 0)]) - before


def test_a_passenger_talking_over_the_driver_is_removed(car, clean):
    driver, passenger, road, delay_us = car
    audio = driver + passenger + 0.1 * road
    assert gain_db(clean(audio, delay_us), audio, driver, delay_us) > 6


def test_the_driver_alone_comes_through_at_their_own_level_up_to_8_khz(car, clean):
    driver, _, road, delay_us = car
    speech, truth = clean(driver + 0.01 * road, delay_us), driver[:-LAG_SAMPLES, int(delay_us > 0)]
    assert si_sdr_db(speech, truth) > 12  # one sample early or late fails this
    (hz, ours), (_, theirs) = (signal.welch(x, 16_000, nperseg=32) for x in (speech, truth))
    assert np.abs(10 * np.log10(ours / theirs))[hz > 0].max() < 4


@pytest.mark.parametrize("columns", [[0, 0], [0, 1]])
def test_the_road_is_removed_when_the_seat_is_unknown(car, clean, columns):
    driver, _, road, _ = car
    audio = (driver + road)[:, columns]
    assert gain_db(clean(audio, 0, False), audio, driver[:, columns], 0) > 3


@pytest.mark.parametrize("scale", [2.0**-10, 2.0**15])
def test_the_input_gain_does_not_matter(car, inputs, scale):
    driver, passenger, road, delay_us = car
    aligned, probabilities = inputs((driver + passenger + road)[: 60 * STEP_SAMPLES], delay_us)
    usual, scaled = (SpeechCleaner(delay_us).process(aligned * s, probabilities, True) / s for s in (1, scale))
    assert np.abs(scaled - usual).max() < 0.01 * usual.std()


@settings(max_examples=6)
@given(st.lists(st.integers(0, 40), max_size=5), st.booleans(), st.booleans())
def test_a_reset_cleaner_fed_any_split_equals_a_new_one(car, inputs, cuts, seat_known, seat_was_known):
    driver, passenger, road, delay_us = car
    aligned, probabilities = inputs((driver + passenger + road)[: 40 * STEP_SAMPLES], delay_us)
    used, cuts = SpeechCleaner(delay_us), np.array(sorted(cuts), int)
    used.process(aligned[::-1], probabilities, seat_was_known)
    used.reset()
    pieces = zip(np.split(aligned, cuts * STEP_SAMPLES), np.split(probabilities, cuts * HOPS_PER_STEP), strict=True)
    split = np.concatenate([used.process(*piece, seat_known) for piece in pieces])
    assert split.dtype == np.float32
    np.testing.assert_array_equal(split, SpeechCleaner(delay_us).process(aligned, probabilities, seat_known))


@pytest.mark.parametrize("probability", [0, 1])
def test_silence_stays_silent(probability):
    probabilities = np.full((20 * HOPS_PER_STEP, OUTPUT_COUNT), probability, np.float32)
    assert not SpeechCleaner(100).process(np.zeros((20 * STEP_SAMPLES, 2), np.float32), probabilities, True).any()


def test_it_recovers_from_silence_a_tone_a_dead_channel_and_a_blast(car, clean):
    driver, passenger, road, delay_us = car
    length = 50 * STEP_SAMPLES
    tone, noise = np.sin(0.2 * np.arange(length))[:, None], np.random.default_rng(0).normal(size=(length, 2))
    faults = np.concatenate([0 * noise, tone * [1, 1], noise * [1, 0], 2e4 * noise, 0 * noise])
    audio = driver + passenger + 0.1 * road
    speech = clean(np.concatenate([faults, audio, audio]), delay_us)
    assert np.isfinite(speech).all()
    assert gain_db(speech[len(faults) + LENGTH :], audio, driver, delay_us) > 6


def test_resting_while_nobody_speaks_saves_the_network_and_costs_no_quality(car, clean, monkeypatch):
    driver, _, road, delay_us = car
    driver = driver * (np.arange(LENGTH) // 64_000 % 2)[:, None]  # silent for the first and the third 4 s
    audio, calls, network = driver + 0.3 * road, [], Separator.process
    monkeypatch.setattr(Separator, "process", lambda *arguments: calls.append(0) or network(*arguments))
    rested_db = gain_db(clean(audio, delay_us), audio, driver, delay_us)
    assert len(calls) < 0.6 * LENGTH / STEP_SAMPLES
    monkeypatch.setattr("drivetone.enhancement.cleaner._SILENT_PROBABILITY", 0)
    assert rested_db == pytest.approx(gain_db(clean(audio, delay_us), audio, driver, delay_us), abs=0.3)
