"""Sleeping through steady noise must save the work, and lose no utterance. A pipeline with `on_trace` never sleeps."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from drivetone import Pipeline, SpeechTrack
from drivetone.demo import read_script
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.separation.steadiness import SteadinessWatch

LENGTH, SPEECH_AT_S = 640 * STEP_SAMPLES, (0, 14.3)
TIMES_S = np.arange(LENGTH)[:, None] / SAMPLE_RATE_HZ


def road(seed=0):
    """At unit power, falling by 6 dB an octave above 400 Hz."""
    noise = signal.lfilter([1], [1, -0.85], np.random.default_rng(seed).normal(size=(LENGTH, 2)), axis=0)
    return (noise / noise.std()).astype(np.float32)


@pytest.fixture(scope="module")
def speech(demo_audio):
    """The demo's first sentence at unit power: from the first sample, and again after a long silence."""
    turn, audio = read_script()[0], np.zeros((LENGTH, 2), np.float32)
    sentence = demo_audio[round(turn.start * SAMPLE_RATE_HZ) : round(turn.end * SAMPLE_RATE_HZ)]
    for at_s in SPEECH_AT_S:
        audio[round(at_s * SAMPLE_RATE_HZ) :][: len(sentence)] = sentence / sentence.std()
    return audio


@pytest.fixture
def hear(lite_bundle, demo_config):
    """Gives the events, and the share of the steps that the mask network was given."""

    def run(audio, block=LENGTH, **stages):
        masked, events = [], []

        def mask(cues, state):
            masked.append(len(cues))
            return lite_bundle.networks["mask"](cues, state)

        bundle = replace(lite_bundle, networks=lite_bundle.networks | {"mask": mask})
        pipeline = Pipeline(demo_config, bundle=bundle, **stages)
        for start in range(0, len(audio), block):
            for event in pipeline.process(audio[start : start + block]):
                assert event.type != "emotion" or pipeline.fed_s - event.at < block / SAMPLE_RATE_HZ
                events.append(event)
        return events + pipeline.flush(), sum(masked) * STEP_SAMPLES / len(audio)

    return run


def edges(events):
    return [edge for event in events if event.type == "emotion" and event.final for edge in (event.start, event.end)]


NOISE_DB = {
    "as loud as the voice": 0 * TIMES_S,
    "far below it": 0 * TIMES_S - 30,
    "swelling and fading": 3 * np.sin(TIMES_S) - 6,
    "creeping up": np.minimum(1.5 * TIMES_S - 24, -3),
    "dying away": -1.5 * TIMES_S,
}


@pytest.mark.parametrize("noise", NOISE_DB)
@pytest.mark.parametrize("gain", [0.05, 0.0005])
def test_the_same_utterances_are_heard_with_less_work(hear, speech, noise, gain):
    audio = gain * (speech + road() * 10 ** (NOISE_DB[noise] / 20))
    (events, masked), (expected, all_masked) = hear(audio), hear(audio, on_trace=lambda _: None)
    assert edges(expected)[::2] == pytest.approx(SPEECH_AT_S, abs=0.3)
    assert edges(events) == pytest.approx(edges(expected), abs=0.1)
    assert masked < 0.8 < all_masked == 1


@pytest.mark.parametrize("block", [STEP_SAMPLES, 5000, 70_001])
def test_any_blocks_sleep_alike_and_no_event_waits(hear, speech, block):
    audio = 0.05 * (speech + 0.3 * road())
    (events, masked), (expected, whole_masked) = hear(audio, block), hear(audio)
    assert masked == whole_masked < 0.8
    assert [(e.start, e.end, e.at) for e in events] == [(e.start, e.end, e.at) for e in expected]
    for event, other in zip(events, expected, strict=True):
        assert event.scores == pytest.approx(other.scores, abs=0.02)


def test_a_microphone_that_dies_during_sleep_is_reported_and_the_other_is_used(hear, speech):
    audio = 0.05 * (speech + 0.3 * road())
    audio[9 * SAMPLE_RATE_HZ :, 1] = 0
    events, _ = hear(audio)
    assert [(e.reason, round(e.at)) for e in events if e.type == "health"] == [("channel_dead", 9)]
    assert (events[-1].attribution, events[-1].start) == ("unverified", pytest.approx(SPEECH_AT_S[1], abs=0.3))


def test_cleaned_speech_has_every_sample(hear, demo_config):
    pieces = []
    _, masked = hear(0.01 * road()[: 200 * STEP_SAMPLES], speech=SpeechTrack(demo_config, on_audio=pieces.append))
    assert (masked, sum(map(len, pieces))) == (1, 200 * STEP_SAMPLES)


def test_an_utterance_that_was_noticed_only_after_its_end_leaves_then(hear, speech, monkeypatch):
    def wakes_at_16_s(self, block):
        self.steps = getattr(self, "steps", 0) + len(block) // STEP_SAMPLES
        return np.where(np.arange(self.steps - len(block) // STEP_SAMPLES, self.steps) == 499, 0, 100)

    monkeypatch.setattr(SteadinessWatch, "process", wakes_at_16_s)
    word = np.roll(speech * ((TIMES_S > 14) & (TIMES_S < 15.1)), SAMPLE_RATE_HZ // 2, axis=0)
    events, _ = hear(0.05 * (word + 0.1 * road()))
    assert edges(events) == pytest.approx([14.8, 15.6], abs=0.15)
    assert {event.at for event in events} == {16}


def test_noise_and_silence_are_steady_and_a_restless_sound_never_becomes_so():
    beeps = signal.sawtooth(2 * np.pi * 700 * TIMES_S) * (TIMES_S % 0.4 < 0.1)
    for audio in (road(), 0 * road()):
        assert SteadinessWatch().process(audio)[-1] > 500
    assert SteadinessWatch().process((road() + 2 * beeps).astype(np.float32)).max() < 16
