"""Following the driver's head, on bursts of noise with a known delay."""

import numpy as np
import pytest

from drivetone.config import Microphones
from drivetone.dsp import BAND_COUNT, HOP_S, HOPS_PER_STEP, SAMPLE_RATE_HZ
from drivetone.health.seat import SeatWatch
from drivetone.inference.manifest import FrontEndSettings
from drivetone.separation.front_end import FrontEnd
from drivetone.separation.mask import DRIVER_SPEAKS, OUTPUT_COUNT, Analyser
from drivetone.separation.trace import Trace
from drivetone.separation.tracking import Tracker

LENGTH = 32_768


def syllables_from(delay_us, echo=0.0):
    """Syllables that reach the first microphone `delay_us` later than the second."""
    rng = np.random.default_rng(0)
    gate = (np.arange(LENGTH) // 2048) % 2
    spectrum = np.fft.rfft(rng.normal(size=LENGTH) * gate)
    lags = np.exp(-2e-6j * np.pi * delay_us * np.fft.rfftfreq(LENGTH, 1 / SAMPLE_RATE_HZ))
    pair = np.fft.irfft([spectrum * lags, spectrum]).T + rng.normal(size=(LENGTH, 2)) * (0.01 + echo * gate[:, None])
    return np.ascontiguousarray(pair, np.float32)


def votes_from(delay_us, configured_us, echo=0.0):
    return Analyser(configured_us).process(syllables_from(delay_us, echo)).votes


def tracked_us(configured_us, *utterances):
    tracker = Tracker(configured_us)
    for delay_us, echo in utterances:
        votes = votes_from(delay_us, configured_us, echo)
        tracker.learn(votes, np.ones((len(votes), BAND_COUNT), np.float32))
    return tracker.seat.late_us


@pytest.mark.parametrize(("configured_us", "true_us"), [(-100, -155), (100, 55), (-250, -170), (1000, 1200)])
def test_the_belief_moves_to_where_the_driver_speaks(configured_us, true_us):
    assert tracked_us(configured_us) == abs(configured_us)
    found_us = tracked_us(configured_us, *[(true_us, 0)] * 4)
    assert found_us == pytest.approx(abs(true_us), abs=0.15 * abs(true_us - configured_us))


def test_it_never_crosses_to_the_other_side():
    assert tracked_us(-150, *[(150, 0)] * 8) >= 50


def test_of_two_talkers_on_the_drivers_side_the_nearer_holds_it():
    assert tracked_us(200, (220, 0.2), (90, 1.5), (90, 1.5), (90, 1.5)) > 190


@pytest.mark.parametrize(("doubt", "followed_us"), [(0.05, 125), (0.2, 200)])
def test_speech_that_may_be_from_the_seat_behind_moves_nothing(doubt, followed_us):
    def mask(cues, state):
        outputs = np.ones((len(cues) * HOPS_PER_STEP, OUTPUT_COUNT), np.float32)
        outputs[:, DRIVER_SPEAKS:] = 1 - doubt, 0, doubt
        return outputs, state

    front_end = FrontEnd(mask, FrontEndSettings(), 200)
    utterances = front_end.process(np.tile(syllables_from(120), (10, 1)))
    assert sum(utterance.span.final for utterance in utterances) == 3
    assert front_end.driver_delay_us == pytest.approx(followed_us, abs=10)


def events_of(*talks, delay_us=0):
    """Each talk is what the mask says of the driver, the passenger and any other seat, and for how many seconds."""
    microphones = Microphones(spacing_m=0.15, driver_azimuth_deg=-30)
    watch, votes, events = SeatWatch(microphones), votes_from(delay_us, microphones.delay_us), []
    for speaking, seconds in talks:
        probabilities = np.zeros((round(seconds / HOP_S), OUTPUT_COUNT), np.float32)
        probabilities[:, DRIVER_SPEAKS:] = speaking
        own = np.resize(votes, (len(probabilities), *votes.shape[1:]))
        events += watch.process(Trace(0, None, None, None, probabilities, True, own))
    return events


DRIVER, PASSENGER, BEHIND = (1, 0, 0), (0, 1, 1), (0, 0, 1)


@pytest.mark.parametrize(
    ("talk", "delay_us", "reason", "words"),
    [(PASSENGER, 219, "channels_maybe_swapped", "from 30 degrees"), (BEHIND, 0, "driver_not_heard", "from 0 degrees")],
)
def test_speech_that_is_never_the_drivers_is_reported_with_its_direction(talk, delay_us, reason, words):
    assert not events_of((talk, 25), delay_us=delay_us)
    doubt, relief = events_of((talk, 35), (DRIVER, 3), delay_us=delay_us)
    assert (doubt.reason, doubt.status, relief.reason) == (reason, "degraded", "driver_heard")
    assert doubt.metrics == pytest.approx({"expected_delay_us": -219, "heard_delay_us": delay_us}, abs=8)
    assert words in doubt.detail


def test_once_the_driver_has_been_heard_a_passenger_may_talk_for_an_hour_and_other_seats_for_minutes():
    assert not events_of((DRIVER, 3), (PASSENGER, 3600), (BEHIND, 280))
    assert [event.reason for event in events_of((DRIVER, 3), (BEHIND, 310))] == ["driver_not_heard"]


@pytest.mark.parametrize("contested", [(0.4, 0, 0.6), (0.85, 0, 0.7)])
def test_a_driver_whose_seat_is_mostly_contested_is_reported_although_some_words_get_through(contested):
    assert [event.reason for event in events_of(*[(contested, 4), (DRIVER, 0.8)] * 50)] == ["driver_not_heard"]
    assert not events_of(*[(contested, 2), (DRIVER, 2)] * 200)


def test_a_driver_who_is_talked_over_by_the_passenger_is_heard():
    assert not events_of(((1, 1, 1), 400))


def test_a_little_speech_taken_for_the_driver_does_not_lift_the_suspicion():
    assert [event.status for event in events_of(*[(PASSENGER, 10), (DRIVER, 0.3)] * 50)] == ["degraded"]
