import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import drivetone
from drivetone import Config, DrivetoneError, Microphones, Pipeline
from drivetone.config import Emotion
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.inference.manifest import VOICE_SIZE


@pytest.fixture
def pipeline(demo_config, lite_bundle):
    return Pipeline(demo_config, bundle=lite_bundle)


@pytest.fixture(scope="module")
def angry_bundle(lite_bundle):
    """The real mask, and an emotion network to which every voice is angry."""
    logits = np.array([[30 * (label == "angry") for label in lite_bundle.manifest.labels]], np.float32)
    logits = np.c_[logits, [[-9, -9]], np.ones((1, VOICE_SIZE))]
    return replace(lite_bundle, networks=lite_bundle.networks | {"stream": lambda _: [logits]})


def hear(pipeline, audio):
    return pipeline.process(audio) + pipeline.flush()


def finals(events):
    return [event for event in events if event.type == "emotion" and event.final]


def edges_s(events):
    return [edge for event in finals(events) for edge in (event.start, event.end)]


def alerts(events):
    return [(event.state, event.reason) for event in events if event.type == "alert"]


def test_public_names_resolve_and_others_do_not():
    assert all(hasattr(drivetone, name) for name in drivetone.__all__)
    assert not hasattr(drivetone, "Framer")


def test_help_imports_nothing_heavy():
    code = "import sys, drivetone.cli; print({'numba', 'numpy', 'onnxruntime', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_each_sentence_gets_provisional_events_and_one_final(pipeline, opening, opening_edges_s):
    events = hear(pipeline, opening)
    assert edges_s(events) == opening_edges_s
    emotions = [event for event in events if event.type == "emotion"]
    assert {event.start for event in emotions if not event.final} == {event.start for event in finals(events)}
    assert [event.at for event in events] == sorted(event.at for event in events)
    for event in emotions:
        assert event.start < event.end <= event.at
        assert sum(event.scores.values()) == pytest.approx(1, abs=1e-3)
        assert event.label in (*event.scores, "uncertain")
        assert event.attribution == "driver"


def test_at_is_the_audio_consumed_when_the_event_left(pipeline, opening):
    left = [
        (e.at, pipeline.consumed_s) for n in range(0, len(opening), 160) for e in pipeline.process(opening[n:][:160])
    ]
    assert left
    assert all(at == consumed_s for at, consumed_s in left)


def test_provisional_events_do_not_change_the_final_ones(pipeline, opening):
    expected = finals(hear(pipeline, opening))
    pipeline.reset()
    events = [
        event for event in pipeline.process(opening, provisional=False) + pipeline.flush() if event.type == "emotion"
    ]
    assert edges_s(events) == edges_s(expected)
    assert [event.scores for event in events] == [pytest.approx(event.scores, abs=0.02) for event in expected]


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda audio: (audio * 2**15).astype(np.int16), id="int16"),
        pytest.param(lambda audio: (audio * 2**31).astype(">i4"), id="big-endian int32"),
        pytest.param(lambda audio: np.asfortranarray(audio, np.float64), id="float64 by channel"),
        pytest.param(lambda audio: audio.tolist(), id="lists"),
        pytest.param(lambda audio: audio * 0.01, id="40 dB quieter"),
        pytest.param(lambda audio: audio + 0.2, id="with an offset"),
    ],
)
def test_any_kind_of_samples(pipeline, opening, opening_edges_s, convert):
    assert edges_s(hear(pipeline, convert(opening))) == opening_edges_s


def test_the_callers_block_is_left_alone(pipeline, opening):
    block = opening.copy()
    pipeline.process(block)
    np.testing.assert_array_equal(block, opening)


@pytest.mark.parametrize("block", [b"\0\0", "hello", np.zeros((4, 2, 2)), np.zeros((4, 0)), np.zeros(4, np.uint8), 0.5])
def test_a_block_that_is_not_audio_is_refused(pipeline, block):
    with pytest.raises(DrivetoneError, match=r"give \(samples, channels\)"):
        pipeline.process(block)


def test_a_block_with_a_row_for_each_channel_is_refused(pipeline, opening):
    with pytest.raises(DrivetoneError, match="transpose"):
        pipeline.process(opening.T)


def test_the_rate_may_be_a_float_as_sounddevice_gives_it(demo_config, lite_bundle, opening, opening_edges_s):
    pipeline = Pipeline(demo_config, 48_000.0, lite_bundle)
    assert edges_s(hear(pipeline, opening.repeat(3, axis=0))) == opening_edges_s


@pytest.mark.parametrize("rate_hz", [0, 16, 10**7])
def test_an_impossible_rate_is_refused(lite_bundle, rate_hz):
    with pytest.raises(DrivetoneError, match=f"sample rate is {rate_hz} Hz"):
        Pipeline(sample_rate_hz=rate_hz, bundle=lite_bundle)


def test_flush_ends_a_sentence_or_discards_it_and_the_clock_goes_on(pipeline, opening):
    cut_off = opening[: 94 * 512]  # 3.008 s, within the first sentence
    assert not finals(pipeline.process(cut_off))
    assert edges_s(pipeline.flush())[1] == pytest.approx(3, abs=0.15)
    again = pipeline.process(cut_off)
    assert not pipeline.flush(discard=True)
    assert again[-1].start == pytest.approx(4.5, abs=0.2)
    assert pipeline.consumed_s == 6.016


@pytest.mark.parametrize("mute", [slice(25_600), slice(32_000, 36_800)], ids=["into a sentence", "within one"])
def test_a_mute_is_not_taken_for_the_noise_level(demo_config, lite_bundle, opening, mute):
    audio, utterances = opening.copy(), []
    audio[mute] = 0
    hear(Pipeline(demo_config, bundle=lite_bundle, on_utterance=utterances.append), audio)
    assert [u.noise_db for u in utterances] == [-np.inf, pytest.approx(-38, abs=1)]


def test_an_alert_is_cleared_by_the_end_of_the_stream_or_by_silence(demo_config, angry_bundle, opening):
    pipeline = Pipeline(demo_config, bundle=angry_bundle)
    assert alerts(hear(pipeline, opening)) == [("raised", None), ("cleared", "end_of_stream")]
    road = np.resize(opening[:SAMPLE_RATE_HZ], (31 * SAMPLE_RATE_HZ, 2))
    assert alerts(hear(pipeline, np.concatenate([opening, road]))) == [("raised", None), ("cleared", "silence")]


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(
    ("reason", "channels"), [("one_microphone", 0), ("identical_channels", [0, 0]), ("no_geometry", [0, 1])]
)
def test_an_unknown_seat_is_never_guessed(angry_bundle, opening, reason, channels, trusted):
    microphones = Microphones(driver_delay_us=None if reason == "no_geometry" else -170)
    config = Config(microphones=microphones, emotion=Emotion(trust_unverified=trusted))
    events = hear(Pipeline(config, bundle=angry_bundle), opening[:, channels])
    assert [(event.status, event.reason) for event in events if event.type == "health"] == [("degraded", reason)]
    assert [event.attribution for event in finals(events)] == ["unverified"] * 2
    assert bool(alerts(events)) == trusted


def test_optional_parts_are_not_even_imported_when_off():
    script = """
import sys
from drivetone import Pipeline
from drivetone.cli import replay
from drivetone.daemon import service
Pipeline()
optional = {"drivetone.echo", "drivetone.enhancement.cleaner", "drivetone.identity.embedder", "faster_whisper", "rich"}
optional |= {"av"}
assert not optional & set(sys.modules), optional & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
