"""The rules around the emotion networks, with scripted logits in their place."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from drivetone.config import Emotion
from drivetone.emotion.recogniser import Recogniser
from drivetone.emotion.scores import combine
from drivetone.inference.manifest import Calibration
from drivetone.separation.endpointing import Span
from drivetone.separation.utterance import Utterance

CALIBRATION = Calibration(weights={"stream": 1}, offsets=(0, 0, 0), calm_confidence=0.4, emotion_confidence=0.6)
# Angry, neutral, sad, and no words.
ANGRY, TORN, FAINTLY_CALM, COUGH, MURMUR = [4, 0, 0, -9], [1, 0.8, -2, -9], [0.8, 1, -2, -9], [0, 0, 0, 9], [4, 0, 0, 4]


@pytest.fixture
def recogniser(lite_bundle):
    layout = {"labels": ("angry", "neutral", "sad"), "calm_logits": (-1.0, 2.0, -1.0)}
    manifest = lite_bundle.manifest.model_copy(update=layout | {"final": CALIBRATION, "provisional": CALIBRATION})
    bundle = replace(lite_bundle, manifest=manifest, networks={"stream": lambda frames: [frames[:, 0]]})
    return lambda **settings: Recogniser(bundle, Emotion(**settings))


def utterance(logits, hops=125, final=True, snr_db=10, seat_known=True):
    span = Span(100, 100 + hops, 120 + hops, final)
    return Utterance(span, seat_known, snr_db, np.array([logits], np.float32), None, None, slice(0), 0.04)


def test_an_event_carries_times_scores_and_the_seat(recogniser):
    event = recogniser().judge(utterance(ANGRY))
    assert (event.start, event.end, event.at, event.final, event.attribution) == (1.6, 3.6, 3.92, True, "driver")
    assert list(event.scores.values()) == pytest.approx(softmax(ANGRY[:3]), abs=1e-4)
    assert (event.label, event.confidence, event.reason) == ("angry", event.scores["angry"], None)


@pytest.mark.parametrize(
    ("heard", "label", "reason"),
    [
        (utterance(TORN), "uncertain", "ambiguous"),
        (utterance(FAINTLY_CALM), "neutral", None),
        (utterance(ANGRY, hops=20), "uncertain", "too_short"),
        (utterance(ANGRY, snr_db=-10), "uncertain", "too_noisy"),
        (utterance(MURMUR), "uncertain", "not_speech"),
    ],
)
def test_doubt_is_named(recogniser, heard, label, reason):
    event = recogniser().judge(heard)
    assert (event.label, event.reason) == (label, reason)


def test_a_cough_is_no_event_unless_a_provisional_one_must_be_closed(recogniser):
    judge = recogniser().judge
    assert judge(utterance(COUGH)) is None
    assert not judge(utterance(ANGRY, final=False)).final
    assert judge(utterance(COUGH)).reason == "not_speech"
    assert judge(utterance(COUGH)) is None


@pytest.mark.parametrize(
    ("settings", "heard", "learns"),
    [
        ({}, utterance(TORN), True),
        ({"baseline": False}, utterance(TORN), False),
        ({}, utterance(TORN, final=False), False),
        ({}, utterance(TORN, snr_db=-10), False),
        ({}, utterance(TORN, seat_known=False), False),
        ({"trust_unverified": True}, utterance(TORN, seat_known=False), True),
    ],
)
def test_the_baseline_learns_only_from_the_drivers_clear_final_speech(recogniser, settings, heard, learns):
    taught = recogniser(**settings)
    taught.judge(heard)
    assert (taught.judge(utterance(TORN)) != recogniser().judge(utterance(TORN))) == learns


def test_networks_are_weighted_and_offset():
    calibration = CALIBRATION.model_copy(update={"weights": {"stream": 0.5, "verdict": 2}, "offsets": (0, 1, 0)})
    logits, wordless = combine(calibration, {"stream": np.array([2, 0, 4, 0]), "verdict": np.array([1, 0, 0, 1])})
    assert logits == pytest.approx([1, -1, 0])
    assert wordless == pytest.approx(softmax(np.array([3, 0, 2, 2]) / 2.5)[-1])
