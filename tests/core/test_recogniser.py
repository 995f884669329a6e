"""The rules around the emotion networks, with scripted logits in their place."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from drivetone.config import Emotion
from drivetone.emotion.recogniser import Recogniser
from drivetone.emotion.scores import blend
from drivetone.inference.manifest import MANNER_GAIN, VOICE_SIZE, Calibration, Variation
from drivetone.separation.endpointing import Span
from drivetone.separation.utterance import Utterance

CALIBRATION = Calibration(
    weights={"stream": 1}, usual=(0, 0, 0), calm_logits=(0, 0, 0), calm_confidence=0.4, emotion_confidence=0.6
)
CENTRING = (np.eye(3) - 1 / 3).tolist()
SHIFTS = [[4, -4, 0], [0, 0, 0], [0, -4, 4]]
VARIATION = Variation(shifts=SHIFTS, within=CENTRING, between=CENTRING, same_voice=0.3, same_voice_after_pause=0.5)
# Angry, neutral, sad, no words, and a whisper.
ANGRY, TORN, FAINTLY_CALM = [4, 0, 0, -2, -2], [1, 0.8, -2, -2, -2], [0.8, 1, -2, -2, -2]
COUGH, MURMUR, WHISPER = [0, 0, 0, 2, -2], [4, 0, 0, 0, -2], [4, 0, 0, -2, 2]


@pytest.fixture
def recogniser(lite_bundle):
    layout = {"labels": ("angry", "neutral", "sad"), "variation": VARIATION}
    manifest = lite_bundle.manifest.model_copy(update=layout | {"final": CALIBRATION, "provisional": CALIBRATION})
    bundle = replace(lite_bundle, manifest=manifest, networks={"stream": lambda frames: [frames[:, 0]]})
    return lambda **settings: Recogniser(bundle, Emotion(**settings))


def utterance(logits, hops=125, final=True, snr_db=10, seat_known=True, voice=0, seat_doubt=0, start=100):
    span = Span(start, start + hops, start + hops + 20, final)
    outputs = np.r_[logits, np.eye(VOICE_SIZE)[voice]][None]
    return Utterance(span, seat_known, snr_db, 0, outputs.astype(np.float32), None, None, slice(0), 0.04, seat_doubt)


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
        (utterance(ANGRY, seat_doubt=0.4), "uncertain", "seat_in_doubt"),
        (utterance(ANGRY, hops=20, seat_doubt=0.4), "uncertain", "seat_in_doubt"),
        (utterance(MURMUR), "uncertain", "not_speech"),
        (utterance(WHISPER), "uncertain", "whispered"),
    ],
)
def test_doubt_is_named(recogniser, heard, label, reason):
    event = recogniser().judge(heard)
    assert (event.label, event.reason) == (label, reason)
    assert -1 <= event.valence <= 1
    assert -1 <= event.arousal <= 1


def test_a_doubtful_seat_holds_no_event_back_before_there_is_a_voice_to_compare(recogniser):
    assert recogniser().judge(utterance(ANGRY, seat_doubt=0.4, final=False)).top_label == "angry"


def test_a_talker_behind_a_silent_driver_never_becomes_the_drivers_voice(recogniser):
    judge = recogniser().judge
    assert {judge(utterance(ANGRY, seat_doubt=0.4, voice=1)).reason for _ in range(8)} == {"seat_in_doubt"}
    assert "seat_in_doubt" not in [judge(utterance(FAINTLY_CALM)).reason for _ in range(3)]
    assert judge(utterance(ANGRY, seat_doubt=0.4, voice=1)) is None


def test_speech_from_a_doubtful_seat_is_the_drivers_only_in_their_voice(recogniser):
    judge = recogniser().judge
    for _ in range(3):
        judge(utterance(FAINTLY_CALM))
    assert judge(utterance(ANGRY, seat_doubt=0.4, final=False)) is None
    assert judge(utterance(ANGRY, seat_doubt=0.4, voice=1)) is None
    assert judge(utterance(ANGRY, seat_doubt=0.4)).label == "angry"
    assert judge(utterance(ANGRY, voice=1)).top_label == "angry"


def test_a_promised_final_event_in_another_voice_from_a_doubtful_seat_is_uncertain(recogniser):
    taught = recogniser()
    for _ in range(3):
        taught.judge(utterance(FAINTLY_CALM))
    for voice, reason in ((1, "seat_in_doubt"), (0, None)):
        assert taught.judge(utterance(ANGRY, final=False, voice=voice))
        assert taught.judge(utterance(ANGRY, seat_doubt=0.4, voice=voice)).reason == reason
        assert taught.has_just_learnt == (reason is None)


@pytest.mark.parametrize("heard", [utterance(COUGH, start=900), utterance(ANGRY, seat_doubt=0.4, voice=1, start=900)])
def test_a_dropped_utterance_promises_nothing_of_the_next(recogniser, heard):
    judge = recogniser().judge
    for _ in range(3):
        judge(utterance(FAINTLY_CALM))
    assert judge(utterance(ANGRY, final=False))
    assert judge(heard) is None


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
    calibration = CALIBRATION.model_copy(update={"weights": {"stream": 0.5, "verdict": 2}, "usual": (0, -1, 0)})
    voices = 3 * np.eye(VOICE_SIZE)
    heard = blend(calibration, {"stream": np.r_[2, 0, 4, 0, 0, voices[0]], "verdict": np.r_[1, 0, 0, 1, 0, voices[1]]})
    assert heard.logits == pytest.approx([1, -1, 0])
    assert (heard.wordless, heard.whispered) == pytest.approx((expit(MANNER_GAIN * 2 / 2.5), 0.5))
    assert heard.voice == pytest.approx(voices[1] / 3)


@pytest.mark.parametrize(
    ("rumble_db", "snr_db", "is_excused"), [(20, 10, False), (-5, 10, True), (-5, 40, False), (np.inf, 10, False)]
)
def test_a_first_thin_voice_is_excused_only_if_the_road_sounds_thin_too(recogniser, rumble_db, snr_db, is_excused):
    thin = replace(utterance([1.4, -1.4, 0, -2, -2], snr_db=snr_db), rumble_db=rumble_db)
    assert (recogniser().judge(thin).scores["angry"] == pytest.approx(1 / 3, abs=1e-3)) == is_excused
