from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone import DrivetoneError, EmotionEvent
from drivetone.config import Alerts
from drivetone.emotion.alerts import AlertPolicy

LABELS = ("angry", "fear", "happy", "neutral")
# One letter for each utterance: its label, scores, evidence for anger and for fear, length and reason.
UTTERANCES = {
    "A": ("angry", (1, 0, 0, 0), (5, 0), 2, None),
    "a": ("angry", (1, 0, 0, 0), (5, 0), 0.6, None),
    "U": ("angry", (0.996, 0, 0, 0.004), (5, 0), 2, None),
    "F": ("fear", (0, 1, 0, 0), (0, 5), 2, None),
    "P": ("angry", (0.9, 0, 0, 0.1), (5, 0), 2, None),
    "f": ("fear", (0.3, 0.6, 0, 0.1), (1.4, 3), 2, None),
    "H": ("happy", (0, 0, 1, 0), (-1, -1), 2, None),
    "n": ("neutral", (0.05, 0, 0, 0.95), (0, 0), 2, None),
    "~": ("uncertain", (0.35, 0, 0.3, 0.35), (1, 0), 2, "ambiguous"),
    "?": ("uncertain", (0.55, 0, 0.15, 0.3), (2.2, 0), 2, "ambiguous"),
    "c": ("neutral", (0.15, 0.1, 0.05, 0.7), (2.05, 0), 2, None),
    "h": ("uncertain", (0.4, 0, 0.6, 0), (1, 0), 2, "ambiguous"),
    "J": ("angry", (0.6, 0, 0.4, 0), (4, 0), 2, None),
    "x": ("uncertain", (0.9, 0, 0, 0.1), (5, 0), 2, "too_noisy"),
    "w": ("uncertain", (0.9, 0, 0, 0.1), (5, 0), 2, "whispered"),
    "o": ("uncertain", (0, 0, 0, 1), (0, 0), 2, "not_speech"),
}
SLOT_S = 4


def play(timeline, policy):
    """Each character takes four seconds; a dot is silence."""
    alerts = []
    for slot, letter in enumerate(timeline):
        at = slot * SLOT_S
        if letter == ".":
            alerts += policy.advance(at)
            continue
        label, scores, (anger, fear), length_s, reason = UTTERANCES[letter]
        scored = dict(zip(LABELS, scores, strict=True))
        event = EmotionEvent(at - length_s, at, at, True, label, max(scores), scored, "driver", 9, reason)
        alerts += policy.process(replace(event, evidence={"angry": anger, "fear": fear, "happy": 6 * scores[2] - 1}))
    return alerts


def story(timeline, **settings):
    alerts = play(timeline, AlertPolicy(Alerts(**settings), LABELS))
    return [f"{alert.reason or alert.label} {alert.at:g}" for alert in alerts]


@pytest.mark.parametrize(
    ("timeline", "expected"),
    [
        pytest.param("nnAnn", [], id="one outburst"),
        pytest.param("nAAAAA", ["angry 8"], id="raised once"),
        pytest.param("AnAA", ["angry 12"], id="a calm word sets it back"),
        pytest.param("AnnnAnnnAnnnA", [], id="scattered errors"),
        pytest.param("A........A", [], id="too far apart"),
        pytest.param("aa", [], id="too little speech"),
        pytest.param("aaa", ["angry 8"], id="short words add up"),
        pytest.param("xxxxA", [], id="noise is no evidence"),
        pytest.param("PPnn", [], id="two plain ones are not enough"),
        pytest.param("PPnP", ["angry 12"], id="three among four are"),
        pytest.param("??n", [], id="two likely ones are not enough"),
        pytest.param("???", ["angry 8"], id="three likely ones add up"),
        pytest.param("cccc", ["angry 12"], id="cold anger that lasts"),
        pytest.param("wwww", [], id="a whisper is no evidence"),
        pytest.param("cccnncccn", [], id="cold anger that does not"),
        pytest.param("hhhhhh", [], id="another emotion stays ahead"),
        pytest.param("JJJJ", [], id="loud joy is not anger"),
        pytest.param("JJJJnnPPP", ["angry 32"], id="loud joy gives anger no head start"),
        pytest.param("HHAA", ["angry 12"], id="joy does not hold unmistakable anger back"),
        pytest.param("ccch", [], id="the newest utterance must agree"),
        pytest.param("Acnn", [], id="an outburst does not count double"),
        pytest.param("AF", [], id="labels do not add up"),
        pytest.param("HHHH", [], id="happiness is no alert"),
        pytest.param("FFFF", [], id="fear is no alert by default"),
        pytest.param("AAnn", ["angry 4", "subsided 12"], id="subsides"),
        pytest.param("AAnAnAn", ["angry 4"], id="does not flap"),
        pytest.param("AA~~~~", ["angry 4"], id="doubt does not clear"),
        pytest.param("AAhh", ["angry 4", "subsided 12"], id="plain joy does"),
        pytest.param("AAoo", ["angry 4"], id="a cough does not clear"),
        pytest.param("AA.........", ["angry 4", "silence 34"], id="silence clears"),
        pytest.param("AAxxxxxxxxx", ["angry 4", "silence 34"], id="noise does not hold it"),
        pytest.param("AAnnAAAAA", ["angry 4", "subsided 12", "angry 32"], id="cool-down"),
        pytest.param("AA........AA", ["angry 4", "silence 34", "angry 44"], id="no cool-down after silence"),
        pytest.param("cccccccc", ["angry 12"], id="cold anger does not clear itself"),
    ],
)
def test_timelines(timeline, expected):
    assert story(timeline) == expected


def test_settings_choose_labels_and_evidence():
    assert story("AAHH", labels=("happy",)) == ["happy 12"]
    assert story("AAAA", labels=()) == []
    assert story("AAAA", raise_utterances=3) == ["angry 8"]
    assert story("PPPP", raise_score=0.95) == []
    assert story("UU") == ["angry 4"]
    assert story("UU", raise_score=0.999) == []
    assert story("cccc", lasting_labels=()) == []


def test_sensitivity_sets_how_much_evidence_is_needed():
    assert [story("?" * 7, sensitivity=value) for value in (0, 0.5, 1)] == [[], ["angry 8"], ["angry 4"]]


def test_a_standing_alert_gives_way_to_a_stronger_one_and_does_not_flap():
    both = {"labels": ("angry", "fear")}
    assert story("AAFF", **both) == ["angry 4", "subsided 12", "fear 12"]
    assert story("AAfffAA", **both) == ["angry 4", "superseded 16", "fear 16", "subsided 24"]


def test_clear_gives_its_reason_and_forgets_the_evidence():
    policy = AlertPolicy(Alerts(), LABELS)
    play("AA", policy)
    assert [(alert.state, alert.reason) for alert in policy.clear(5, "shutdown")] == [("cleared", "shutdown")]
    assert policy.clear(5, "shutdown") == []
    assert play("..A", policy) == []


@pytest.mark.parametrize(("first", "second"), [("AAnn", "....AA"), ("A", ".A")])
def test_neither_a_cool_down_nor_evidence_passes_to_the_next_driver(first, second):
    same, changed = AlertPolicy(Alerts(), LABELS), AlertPolicy(Alerts(), LABELS)
    for policy in (same, changed):
        play(first, policy)
    changed.forget_driver()
    assert play(second, changed) == play(second, AlertPolicy(Alerts(), LABELS)) != play(second, same)


def test_a_label_that_the_bundle_lacks_is_refused():
    with pytest.raises(DrivetoneError, match="'furious'; choose from angry, fear"):
        AlertPolicy(Alerts(labels=("furious",)), LABELS)


@given(st.text([*UTTERANCES, ".", "A"], max_size=60))
def test_every_alert_is_cleared_once_and_in_order(timeline):
    alerts = play(timeline + "." * 9, AlertPolicy(Alerts(), LABELS))
    assert [alert.state for alert in alerts] == ["raised", "cleared"] * (len(alerts) // 2)
    assert [alert.label for alert in alerts[::2]] == [alert.label for alert in alerts[1::2]]
    assert [alert.at for alert in alerts] == sorted(alert.at for alert in alerts)


@pytest.mark.parametrize("count", [5, 10, 50])
def test_asking_for_many_utterances_leaves_room_for_them_unless_the_window_is_set(count):
    timeline = "A." * count
    assert story(timeline, raise_utterances=count) == [f"angry {2 * SLOT_S * (count - 1)}"]
    assert story(timeline, raise_utterances=count, window_s=30) == []
