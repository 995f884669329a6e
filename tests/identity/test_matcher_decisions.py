"""The matcher on made-up embeddings: each voice is a direction, and each utterance strays from it."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone.identity.card import Foreignness, Normalisation, Thresholds
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import embedding
from drivetone.identity.matcher import Embedded, Matcher, voiceprint
from drivetone.identity.normalisation import consistency

VOICES = np.eye(64, dtype=np.float32)
NAMES = ["anna", "ben", *map(str, range(30))]
IN_THE_CAR = [Driver(name, "", embedding(voice, True)) for name, voice in zip(NAMES, VOICES, strict=False)]
ANNA, BEN, STRANGER, ANOTHER, MOOD = VOICES[[0, 1, 40, 41, 63]]
THRESHOLDS = Thresholds(
    name=(0.5,) * 6, per_doubling=0.02, elsewhere=0.1, early=0.2, hold=0.1, same_voice=0.3, change=0.4
)
NORMALISATION = Normalisation(usual_consistency=0.4, usual_likeness=0.2, consistency_weight=0.3, others_weight=0.4)


def matcher(count=2):
    return Matcher(THRESHOLDS, IN_THE_CAR[:count])


def like(voice, cosine, rest=MOOD):
    return cosine * voice + np.float32(np.sqrt(1 - cosine**2)) * rest


def drive(utterances, listener=None, seat_known=True):
    listener = listener or matcher()
    return [listener.process(embedding(utterance, seat_known), 2.0) for utterance in utterances]


def names(matches):
    return [match.name if match else "..." for match in matches]


def changes(matches):
    return [index for index, match in enumerate(matches) if match and match.changed]


def test_a_voiceprint_leans_to_the_longer_utterance():
    result = voiceprint([Embedded(embedding(ANNA, False), 2.0), Embedded(embedding(BEN, True), 0.5)])
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, embedding((2 * ANNA + BEN) / np.sqrt(5), False), atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 32])
def test_a_clear_voice_is_named_at_once(count):
    assert drive([like(ANNA, 0.9)], matcher(count)) == [("anna", pytest.approx(0.9), False, True)]


def test_a_fair_likeness_and_a_stranger_wait_for_the_third_utterance():
    assert names(drive([like(ANNA, 0.6)] * 3)) == ["...", "...", "anna"]
    assert names(drive([STRANGER] * 3)) == ["...", "...", None]


def test_utterances_that_each_fall_short_add_up():
    assert names(drive([like(ANNA, 0.4, rest) for rest in VOICES[50:53]]))[-1] == "anna"


def test_more_enrolled_drivers_ask_for_a_better_likeness():
    utterances = [like(ANNA, 0.55)] * 3
    assert [names(drive(utterances, matcher(count)))[-1] for count in (1, 32)] == ["anna", None]


def test_less_likeness_is_asked_of_a_voice_heard_on_other_microphones():
    utterances = [like(ANNA, 0.47)] * 3
    assert [names(drive(utterances, seat_known=known))[-1] for known in (True, False)] == [None, "anna"]


def test_more_likeness_is_asked_only_when_neither_voice_came_through_the_cabin():
    thresholds = THRESHOLDS.model_copy(update={"close": 0.15, "elsewhere": 0})
    scores = [
        drive([like(ANNA, 0.6)] * 3, Matcher(thresholds, [Driver("anna", "", embedding(ANNA, enrolled))]), heard)[
            -1
        ].score
        for enrolled in (False, True)
        for heard in (False, True)
    ]
    assert scores == pytest.approx([0.45, 0.6, 0.6, 0.6])


@pytest.mark.parametrize(
    ("ratios_db", "name", "score"),
    [((10, 10, 10), "anna", 0.55), ((20, 20, 20), None, 0.45), ((0, 4, 8), "anna", 0.61), ((-30, 90, 5), "anna", 0.55)],
)
def test_more_likeness_is_asked_in_a_quiet_cabin_and_less_in_a_loud_one(ratios_db, name, score):
    listener = Matcher(THRESHOLDS.model_copy(update={"per_db": 0.01}), IN_THE_CAR[:2])
    matches = [listener.process(embedding(like(ANNA, 0.55), True), 2, snr_db) for snr_db in ratios_db]
    assert matches[-1][:2] == (name, pytest.approx(score))


def test_more_is_asked_only_of_a_voiceprint_that_is_foreign_to_the_model():
    foreign = Foreignness(axis=(0.3 * ANNA + 0.05 * BEN).tolist(), allowance=0.1)
    thresholds = THRESHOLDS.model_copy(update={"foreign": foreign})
    anna, ben = (drive([like(voice, 0.6)] * 3, Matcher(thresholds, IN_THE_CAR[:2]))[-1] for voice in (ANNA, BEN))
    assert (anna[:2], ben[:2]) == ((None, pytest.approx(0.4)), ("ben", pytest.approx(0.6)))


def test_a_name_holds_through_a_mood_in_which_it_would_not_have_been_given():
    angry = [like(ANNA, 0.45)] * 20
    assert set(names(drive(angry))) == {"...", None}
    matches = drive([ANNA] * 3 + angry)
    assert set(names(matches)) == {"anna"}
    assert not changes(matches)


@pytest.mark.parametrize("passenger", [BEN, STRANGER])
@pytest.mark.parametrize("before", [1, 2, 3, 6])
def test_two_utterances_of_a_passenger_change_nothing(passenger, before):
    matches = drive([ANNA] * before + [passenger] * 2 + [ANNA] * 3 + [passenger] + [ANNA])
    assert set(names(matches)) == {"anna"}
    assert not changes(matches)


@pytest.mark.parametrize("before", [3, 20])
@pytest.mark.parametrize(
    ("first", "then", "name"),
    [(ANNA, BEN, "ben"), (ANNA, STRANGER, None), (STRANGER, BEN, "ben"), (STRANGER, ANOTHER, None)],
)
def test_another_driver_is_reported_once_at_their_third_utterance(before, first, then, name):
    matches = drive([first] * before + [then] * 10)
    assert changes(matches) == [before + 2]
    assert set(names(matches[before + 2 :])) == {name}


@pytest.mark.parametrize("other", [BEN, STRANGER])
def test_speech_under_a_name_that_is_only_held_is_not_surely_that_drivers(other):
    matches = drive([ANNA] * 3 + [other] * 2)
    assert names(matches) == ["anna"] * 5
    assert [match.surely_theirs for match in matches] == [True] * 3 + [False] * 2


def test_a_passenger_who_speaks_just_as_the_name_is_given_is_not_surely_the_driver():
    last = drive([like(ANNA, 0.7)] * 2 + [STRANGER])[-1]
    assert (last.name, last.surely_theirs) == ("anna", False)


def test_a_driver_who_said_one_thing_is_replaced_as_quickly():
    matches = drive([ANNA] + [BEN] * 5)
    assert names(matches) == ["anna"] * 3 + ["ben"] * 3
    assert changes(matches) == [3]


def test_recognising_a_driver_late_is_no_change_of_driver():
    matches = drive([like(ANNA, 0.4)] * 3 + [like(ANNA, 0.8)] * 4)
    assert (names(matches)[2], names(matches)[-1], changes(matches)) == (None, "anna", [])


@given(st.integers(1, 32), st.lists(st.tuples(st.sampled_from([0, 1, 40]), st.floats(0, 1)), min_size=3, max_size=30))
def test_any_drive_is_decided_by_the_third_utterance_and_reset_forgets_it(count, script):
    utterances, listener = [like(VOICES[voice], cosine) for voice, cosine in script], matcher(count)
    matches = drive(utterances, listener)
    assert None not in matches[2:]
    for earlier, later in pairwise(matches):
        if earlier and earlier.name:
            assert later.changed == (later.name != earlier.name)
    listener.reset()
    assert drive(utterances, listener) == matches


def test_leniency_lowers_the_likeness_that_a_name_needs():
    lenient = Matcher(THRESHOLDS, IN_THE_CAR[:1], leniency=0.1)
    assert names(drive([like(ANNA, 0.45)] * 3, matcher(1)))[-1] is None
    assert names(drive([like(ANNA, 0.45)] * 3, lenient))[-1] == "anna"


def test_consistency_is_the_weighted_mean_cosine_of_all_pairs():
    embeddings = [embedding(voice, True) for voice in np.random.default_rng(0).normal(0.5, 1, (4, 64))]
    seconds = [0.5, 1, 2, 3]
    pairs = list(combinations(range(4), 2))
    cosines = [embeddings[a][:-1] @ embeddings[b][:-1] for a, b in pairs]
    wanted = np.average(cosines, weights=[np.sqrt(seconds[a] * seconds[b]) for a, b in pairs])
    assert consistency([own.weighted for own in map(Embedded, embeddings, seconds)]) == pytest.approx(wanted)


def test_a_language_that_all_voices_share_does_not_name_a_stranger():
    words = iter(VOICES[10:60])

    def speech(voice, utterances):
        return [np.sqrt(0.36) * MOOD + np.sqrt(0.24) * voice + np.sqrt(0.4) * next(words) for _ in range(utterances)]

    drivers = [
        Driver(name, "", voiceprint(Embedded(embedding(utterance, True), 2) for utterance in speech(voice, 6)))
        for name, voice in zip(NAMES[:4], VOICES, strict=False)
    ]
    plain = THRESHOLDS.model_copy(update={"name": (0.45,) * 6})
    normalised = plain.model_copy(update={"normalisation": NORMALISATION})
    anna, stranger = speech(ANNA, 3), speech(VOICES[9], 3)
    assert drive(stranger, Matcher(plain, drivers))[-1].name is not None
    assert [drive(own, Matcher(normalised, drivers))[-1].name for own in (anna, stranger)] == ["anna", None]


def test_a_driver_who_repeats_one_phrase_is_still_named():
    listener = Matcher(THRESHOLDS.model_copy(update={"normalisation": NORMALISATION}), IN_THE_CAR[:1])
    assert names(drive([like(ANNA, 0.55)] * 3, listener))[-1] == "anna"
