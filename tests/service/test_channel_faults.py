"""Bad microphones and bad samples, through the whole pipeline, on the demo's drive."""

import numpy as np
import pytest

from drivetone.config import Config
from drivetone.pipeline import Pipeline

FAULTS = {
    "channel_dead": lambda samples, rng: 0 * samples,
    "channel_dead:hiss": lambda samples, rng: rng.normal(0, 2e-5, len(samples)),
    "channel_dead:stuck": lambda samples, rng: 0 * samples + 0.4,
    "channel_dead:nan": lambda samples, rng: np.nan * samples,
    "channel_static": lambda samples, rng: rng.normal(0, 0.3, len(samples)),
    "channel_clipped": lambda samples, rng: np.clip(200 * samples, -1, 1),
}


@pytest.fixture
def pipeline(settings):
    return Pipeline(Config(**settings))


def reasons(events):
    return [event.reason for event in events if event.type == "health"]


def attributions(events):
    return [event.attribution for event in events if event.type == "emotion" and event.final]


@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_channel_carries_on_unverified_and_recovers(pipeline, speech, fault, channel):
    broken = speech.copy()
    broken[:, channel] = FAULTS[fault](speech[:, channel], np.random.default_rng(0))
    during = pipeline.process(broken)
    assert reasons(during) == [fault.partition(":")[0]]
    assert f"channel {channel} " in during[0].detail
    assert set(attributions(during)) == {"unverified"}
    assert not [event for event in during if event.type == "alert"]
    after = pipeline.process(speech)
    assert reasons(after) == ["ok"]
    assert attributions(after)[-1] == "driver"


def test_identical_channels_leave_the_seat_unknown(pipeline, speech):
    events = pipeline.process(speech[:, [0, 0]] * [1, 0.7])
    assert reasons(events) == ["identical_channels"]
    assert set(attributions(events)) == {"unverified"}


@pytest.mark.parametrize(
    ("level", "scale", "reason"), [(0, 0, "no_signal"), (0.3, 0, "no_signal"), (0, (1, 0), "channel_dead")]
)
def test_losing_the_signal_clears_the_alert(pipeline, speech, level, scale, reason):
    assert pipeline.process(speech)[-1].state == "raised"
    events = pipeline.process(level + speech * np.float32(scale))
    assert [event.reason for event in events if event.type == "alert"] == [reason]
    assert reasons(events) == [reason]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_impossible_samples_are_reported_and_poison_nothing(pipeline, speech, value):
    broken = speech.copy()
    broken[30_000:50_000:997] = value
    events = pipeline.process(broken)
    assert reasons(events) == ["invalid_samples", "ok"]
    assert attributions(events) == ["driver", "driver"]
    assert all(np.isfinite(list(event.scores.values())).all() for event in events if event.type == "emotion")


def test_a_dc_offset_is_reported_and_removed(pipeline, speech):
    def edges(events):
        return [
            time for event in events if event.type == "emotion" and event.final for time in (event.start, event.end)
        ]

    expected = edges(pipeline.process(speech))
    pipeline.reset()
    events = pipeline.process(speech + np.float32([0.3, -0.2]))
    assert reasons(events) == ["dc_offset"]
    assert attributions(events) == ["driver", "driver"]
    assert edges(events) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("channels", "gap_s", "every_s", "expected"),
    [
        ([0, 1], 0.13, 1, ["dropouts", "ok"]),
        ([0, 1], 1, 2, ["dropouts", "ok"]),
        ([0, 1], 0.05, 0.2, ["dropouts", "ok"]),
        ([0, 1], 0.04, 0.5, []),
        ([0, 1], 0.5, 3, []),
        ([0], 0.2, 0.5, ["dropouts", "ok"]),
        ([1], 0.05, 0.2, ["dropouts", "ok"]),
        ([1], 0.4, 0.8, ["channel_dead", "ok"]),
    ],
)
def test_input_that_keeps_dropping_out_is_reported_once_whatever_the_blocks(
    pipeline, demo_audio, channels, gap_s, every_s, expected
):
    times_s = np.arange(len(demo_audio)) / 16_000
    audio = demo_audio.copy()
    audio[:, channels] *= ((times_s % every_s >= gap_s) | (times_s > 20))[:, None]
    whole = [event for event in pipeline.process(audio) if event.type == "health"]
    assert reasons(whole) == expected
    pipeline.reset()
    pieces = [event for block in np.array_split(audio, 333) for event in pipeline.process(block)]
    assert [event for event in pieces if event.type == "health"] == whole


def test_a_gain_that_keeps_both_channels_clipping_is_reported_once_and_the_seat_stays_known(pipeline, demo_audio):
    events = pipeline.process(np.concatenate([np.clip(demo_audio * 30, -1, 1), demo_audio, demo_audio]))
    assert reasons(events) == ["overloaded", "ok"]
    assert set(attributions(events)) == {"driver"}


@pytest.mark.parametrize("gain", [0.01, 1, 4, (1, 0.5)])
def test_a_sound_pair_is_never_faulted(pipeline, demo_audio, gain):
    assert reasons(pipeline.process(np.clip(demo_audio * np.float32(gain), -1, 1))) == []


def test_swapped_channels_are_suspected_whatever_the_blocks_and_never_swapped_back(pipeline, speech):
    audio = np.concatenate([*[speech[:, ::-1]] * 15, speech])  # a minute of speech
    whole = pipeline.process(audio)
    assert reasons(whole) == ["channels_maybe_swapped", "driver_heard"]
    assert attributions(whole) == ["driver", "driver"]
    pipeline.reset()
    pieces = [event for block in np.array_split(audio, 777) for event in pipeline.process(block)]
    assert [(event.type, event.at) for event in pieces] == [(event.type, event.at) for event in whole]
