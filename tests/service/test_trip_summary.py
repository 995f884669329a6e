"""The trip's totals and the status's smoothed pair, on scripted events."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from service_parts import Rig

from drivetone import AlertEvent, Config, EmotionEvent
from drivetone.current_state import CurrentState
from drivetone.daemon.messages import Command
from drivetone.daemon.status import Vitals, status
from drivetone.daemon.trip import Trip
from drivetone.events import notice
from drivetone.sinks.lines import readable_line


def said(start, length_s, label="angry", arousal=0.0, attribution="driver", reason=None, final=True):
    end = start + length_s
    return EmotionEvent(start, end, end, final, label, 1, {label: 1}, attribution, 9, reason, arousal, -arousal)


@pytest.mark.parametrize("reason", ["whispered", "seat_in_doubt"])
def test_a_whisper_or_a_doubtful_seat_gives_the_trip_no_arousal(reason):
    trip = Trip(0)
    trip.count_event(said(1, 2, "uncertain", 0.7, reason=reason))
    assert trip.summary(10, "request").arousal_over_time == [None]


def test_only_the_drivers_words_are_summed():
    trip = Trip(100)
    trip.count_event(said(110, 1, "neutral", -0.4))
    trip.count_event(said(120, 3, "angry", 0.8))
    trip.count_event(said(230, 4, "uncertain", 0.1, reason="ambiguous"))
    for others in ({"final": False}, {"attribution": "unverified"}, {"reason": "not_speech"}):
        trip.count_event(said(170, 2, **others))
    trip.count_event(AlertEvent("raised", "angry", 123))
    trip.count_event(AlertEvent("cleared", "angry", 153, "silence"))
    summary = trip.summary(285, "request")
    assert (summary.utterances, summary.shares) == (3, {"angry": 0.375, "neutral": 0.125, "uncertain": 0.5})
    assert readable_line(summary.to_dict()).endswith(
        "trip of 3 min: 8 s of speech (angry 38%, neutral 12%, uncertain 50%); alerts: 1 angry; "
        "arousal every 1 min: +0.5 . +0.1 ."
    )


@given(st.lists(st.tuples(st.integers(0, 200_000), st.integers(1, 5), st.floats(-1, 1)), max_size=30))
def test_a_trip_of_any_length_has_at_most_60_means(utterances):
    trip = Trip(0)
    for start, length_s, arousal in sorted(utterances):
        trip.count_event(said(start, length_s, arousal=arousal))
    summary = trip.summary(max(utterances, default=[0])[0] + 5, "request")
    assert len(summary.arousal_over_time) <= 60
    for step, mean in enumerate(summary.arousal_over_time):
        within = [utterance for utterance in utterances if utterance[0] // summary.arousal_step_s == step]
        expected = sum(s * a for _, s, a in within) / sum(s for _, s, _ in within) if within else None
        assert mean == pytest.approx(expected, abs=0.0051)


@pytest.mark.parametrize("is_asked", [True, False])
def test_a_new_driver_begins_a_new_trip(settings, speech, is_asked):
    rig = Rig(Config(**settings, trip_summary=is_asked))

    def script():
        yield from rig.play(speech)
        yield Command("new_driver")

    rig.run(script())
    summaries = [(event["reason"], event["utterances"]) for event in rig.find(type="summary")]
    assert summaries == ([("new_driver", 2), ("shutdown", 0)] if is_asked else [])


def test_the_status_has_a_smoothed_pair_only_if_asked_and_while_it_is_fresh():
    def pair(now_s, is_asked=True):
        fields = status(state, "run", Vitals("lite", "", None, now_s, is_asked))
        return fields.get("arousal"), fields.get("valence")

    state = CurrentState()
    state.apply(said(0, 2, arousal=0.8))
    state.apply(said(3, 2, arousal=-1, attribution="unverified"))
    assert pair(5) == (0.8, -0.8) and pair(5, is_asked=False) == pair(63) == (None, None)
    state.apply(said(6, 2, arousal=0))
    assert pair(8)[0] == pytest.approx(0.8 * math.exp(-0.2) / (1 + math.exp(-0.2)), abs=0.005)
    state.apply(notice("input", "ok", "paused"))
    assert pair(8) == (None, None)
