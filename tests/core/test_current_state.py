"""The one reducer of events."""

import pytest

from drivetone.current_state import CurrentState
from drivetone.events import AlertEvent, EmotionEvent, IdentityEvent, notice

NAMED = IdentityEvent(1, "Zoë", 0.6, "driver")


def after(*events):
    state = CurrentState()
    for event in events:
        state.apply(event)
    return state


@pytest.mark.parametrize(
    ("event", "name"),
    [
        (notice("identity", "degraded", "voiceprint_unusable"), "Zoë"),
        (notice("identity", "ok", "voiceprints_usable"), "Zoë"),
        (notice("input", "ok", "paused"), "Zoë"),
        (IdentityEvent(2, "unknown", 0.1, "driver"), "unknown"),
        (IdentityEvent(2, "Ann", 0.6, "unverified"), None),
        (notice("daemon", "ok", "new_driver"), None),
        (notice("clock", "ok", "suspended"), None),
        (notice("identity", "ok", "drivers_loaded"), None),
        (notice("identity", "degraded", "identity_failed"), None),
    ],
)
def test_a_name_stands_for_as_long_as_the_pipeline_holds_it(event, name):
    assert after(NAMED, event).driver_name == name


def test_each_components_latest_event_is_its_state():
    lost, slow = notice("input", "failed", "microphone_unplugged"), notice("cpu", "degraded", "cpu_slow")
    assert after(lost, slow) == CurrentState("no_input", faults={"input": lost, "cpu": slow})
    assert after(lost, slow, notice("input", "ok", "listening")) == CurrentState("active", faults={"cpu": slow})


def test_an_alert_stands_until_it_is_cleared():
    raised = AlertEvent("raised", "angry", 1)
    assert after(raised, NAMED).alert == raised
    assert after(raised, AlertEvent("cleared", "angry", 2, "paused")).alert is None


def said(arousal, reason=None):
    return EmotionEvent(0, 2, 2, True, "uncertain", 1, {"angry": 1}, "driver", 9, reason, arousal, -arousal)


@pytest.mark.parametrize("reason", ["not_speech", "whispered", "seat_in_doubt"])
def test_the_mood_is_only_of_the_drivers_own_voice(reason):
    assert after(said(0.1, "ambiguous"), said(0.9, reason)).mood_at(2)[:2] == pytest.approx((0.1, -0.1))


def test_the_mood_outlasts_a_first_naming_and_not_a_change_of_driver():
    assert after(said(0.9), NAMED).mood_at(2).arousal == pytest.approx(0.9)
    assert after(said(0.9), NAMED, IdentityEvent(2, "Ann", 0.6, "driver")).mood_at(2) is None
