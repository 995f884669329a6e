"""The driver's reference, on made-up logits with a known offset."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone.emotion.affect import Affect
from drivetone.emotion.reference import Departure, Reading, Reference, SavedReference
from drivetone.inference.manifest import VOICE_SIZE

ANA, BEN = np.eye(VOICE_SIZE)[:2]


class Driver:
    """Speaks to a reference in a voice of their own, with the variation that the bundle expects."""

    def __init__(self, manifest, offset=0, voice=ANA, liveliness=1, reference=None, seed=0):
        self.reference, self.affect = reference or Reference(manifest), Affect(manifest)
        self.shifts = dict(zip(manifest.labels, np.array(manifest.variation.shifts), strict=True))
        self.offset, self.voice = offset * self.shifts["angry"], voice
        self.rng, self.within = np.random.default_rng(seed), np.array(manifest.variation.within) * liveliness**2

    def reading(self, label="neutral", strength=1, noise_db=0, steady=False):
        noise = (
            0
            if steady
            else self.rng.multivariate_normal(0 * self.offset, self.within, method="eigh", check_valid="ignore")
        )
        logits = self.offset + strength * self.shifts[label] + noise
        return Reading(logits, logits, self.voice, noise_db, 0)

    def say(self, count, *arguments, **settings):
        for _ in range(count):
            self.reference.learn(self.reading(*arguments, **settings))
        return self

    def anger_in(self, *arguments, **settings):
        """How much of a full shift towards anger the reference finds in such an utterance."""
        departure, angry = (
            self.reference.compare(self.reading(*arguments, **settings, steady=True)),
            self.shifts["angry"],
        )
        return departure.logits @ angry / (angry @ angry)

    def evidence(self, *arguments, **settings):
        return self.affect.evidence(self.reference.compare(self.reading(*arguments, **settings, steady=True)), 2)[
            "angry"
        ]


@pytest.fixture(scope="module")
def manifest(default_bundle):
    return default_bundle.manifest


@pytest.mark.parametrize("offset", [-0.3, 0.3, 0.5])
def test_a_voice_that_always_sounds_angry_or_calm_is_learnt_within_a_few_utterances(manifest, offset):
    driver = Driver(manifest, offset)
    assert driver.anger_in() == pytest.approx(offset)
    assert abs(driver.say(6).anger_in()) < 0.15


@pytest.mark.parametrize(("calm", "angry"), [(3, 4), (8, 8), (5, 200)])
def test_anger_after_calm_speech_never_becomes_usual(manifest, calm, angry):
    assert Driver(manifest).say(calm).say(angry, "angry").anger_in("angry") > 0.75


@pytest.mark.parametrize("angry", [4, 8, 30])
def test_a_burst_of_anger_does_not_weaken_the_evidence_of_the_next(manifest, angry):
    calm, after_anger = (Driver(manifest).say(8, steady=True).say(n, "angry").say(3, steady=True) for n in (0, angry))
    assert after_anger.evidence("angry", 0.7) > 0.9 * calm.evidence("angry", 0.7)


def test_angry_sounds_among_calm_speech_count_as_the_voices_own_spread(manifest):
    steady, stray = Driver(manifest).say(8, steady=True), Driver(manifest).say(8, steady=True)
    for _ in range(4):
        steady.say(4, steady=True)
        stray.say(1, "angry").say(3, steady=True)
    assert stray.evidence("angry", 0.7) < 0.8 * steady.evidence("angry", 0.7)


def test_calm_speech_mends_a_reference_that_began_in_anger(manifest):
    assert Driver(manifest).say(6, "angry", 0.6).say(8).anger_in("angry") > 0.75


def test_the_same_departure_is_less_evidence_in_a_lively_voice_or_an_unknown_one(manifest):
    flat, lively = (Driver(manifest, liveliness=value).say(30).evidence("angry", 0.4) for value in (0.6, 1.6))
    assert flat > 1.4 * lively > 0
    assert flat > 2 * Driver(manifest).evidence("angry", 0.4) > 0


def test_loud_joy_is_still_evidence_for_joy_and_fear_only_adds_to_anger(manifest):
    def evidence(**logits):
        values = np.array([logits.get(label, 0.0) for label in manifest.labels])
        return Affect(manifest).evidence(Departure(values, np.ones(len(values)), 0), 2)

    assert evidence(angry=4, happy=3, neutral=-7)["happy"] > 1.5
    assert evidence(angry=4, happy=1, neutral=-5)["happy"] < 0
    assert evidence(angry=1, fear=0.5, disgust=0.5, neutral=-2)["angry"] > evidence(angry=1, neutral=-1)["angry"]
    assert evidence(fear=5, neutral=-5)["angry"] == 0


def test_a_short_word_is_less_evidence_than_a_sentence_that_departs_as_far(manifest):
    departure = Departure(4 * np.eye(6)[0], np.ones(6), 0)
    word, sentence, speech, longest = (Affect(manifest).evidence(departure, s)["angry"] for s in (0.5, 2, 3.5, 5.5))
    assert 0 < word < 0.8 * sentence and sentence < speech == longest


def test_an_angry_voice_that_is_a_little_unlike_its_owners_is_still_believed(manifest):
    ana, cosine = Driver(manifest).say(8, steady=True), manifest.variation.same_voice + 0.06
    strained = Driver(manifest, voice=cosine * ANA + np.sqrt(1 - cosine**2) * BEN, reference=ana.reference)
    assert strained.anger_in("angry", 0.5) == pytest.approx(0.5, abs=0.01)


def test_first_words_that_sound_afraid_rather_than_angry_are_judged_by_the_drivers_own_voice_alone(manifest):
    driver = Driver(manifest)
    driver.offset = driver.shifts["fear"] + 0.3 * driver.shifts["angry"]
    assert driver.say(2, steady=True).evidence() < 1


def test_an_outburst_from_the_first_word_stays_evidence_until_a_baseline_is_settled(manifest):
    first, fourth = (Driver(manifest).say(count, "angry", 0.7).evidence("angry", 0.7) for count in (0, 3))
    assert fourth >= first > 1.6
    assert Driver(manifest, 0.3).say(4).evidence() < 0.5 < Driver(manifest, 0.3).say(3).evidence()


def test_a_voice_may_rise_with_the_noise(manifest):
    driver = Driver(manifest).say(8)
    assert driver.evidence("angry", 0.3, noise_db=20) == pytest.approx(driver.evidence("angry", 0.3) - 0.9, abs=0.011)


@pytest.mark.parametrize("unmuted", [0, 7])
def test_a_mute_is_not_a_quiet_cabin(manifest, unmuted):
    driver = Driver(manifest).say(1, noise_db=-np.inf).say(unmuted)
    assert driver.evidence("angry", 0.3) == driver.evidence("angry", 0.3, noise_db=-np.inf) > 0


def test_another_voice_starts_a_new_reference_and_one_stray_utterance_does_not(manifest):
    ana = Driver(manifest, -0.2).say(20)
    ben = Driver(manifest, 0.3, BEN, reference=ana.reference)
    ben.say(1)
    assert abs(ana.say(2).anger_in()) < 0.1
    assert abs(ben.say(4).anger_in()) < 0.15


def test_a_voice_that_anger_strains_is_no_new_driver_and_an_angry_sounding_stranger_is(manifest):
    ana, cosine = Driver(manifest).say(8), manifest.variation.same_voice - 0.1
    strained = Driver(manifest, voice=cosine * ANA + np.sqrt(1 - cosine**2) * BEN, reference=ana.reference)
    assert strained.say(10, "angry").evidence("angry") > 3
    ben = Driver(manifest, 0.6, BEN, reference=Driver(manifest).say(8).reference)
    assert ben.say(6, steady=True).evidence() < 1


def test_less_is_believed_of_a_voice_that_is_not_the_drivers(manifest):
    ana = Driver(manifest).say(8, steady=True)
    assert ana.anger_in("angry", 0.5) == pytest.approx(0.5, abs=0.01)
    assert Driver(manifest, voice=BEN, reference=ana.reference).anger_in("angry", 0.5) == pytest.approx(0.225, abs=0.01)


def test_a_saved_reference_holds_only_the_utterances_added_to_it(manifest):
    driver = Driver(manifest, 0.1).say(5)
    first, second, saved = driver.reading(steady=True), driver.reading("sad", 0.1, steady=True), None
    for reading in (first, driver.reading("angry", steady=True), second, first._replace(voice=BEN)):
        driver.reference.learn(reading)
        saved = driver.reference.saved_with_latest(saved)
    assert saved.utterances == 2
    assert saved.difference == pytest.approx(np.tile((first.logits + second.logits) / 2, 2), abs=2e-4)
    tomorrow = Driver(manifest, 0.1)
    tomorrow.reference.start_from(saved)
    assert abs(tomorrow.anger_in()) < 0.05


@pytest.mark.parametrize("saved", [SavedReference((1.0,) * 5, 9), SavedReference((1.0,) * 6, -1)])
def test_a_damaged_saved_reference_is_passed_over(manifest, saved):
    driver = Driver(manifest)
    driver.reference.start_from(saved)
    assert driver.anger_in() == 0


def test_arousal_and_valence_are_zero_at_the_usual_voice_and_put_the_emotions_in_order(manifest):
    driver = Driver(manifest, 0.2).say(40, steady=True)
    places = {
        label: driver.affect.arousal_and_valence(driver.reference.compare(driver.reading(label, steady=True)))
        for label in manifest.labels
    }
    assert places["neutral"] == pytest.approx((0, 0), abs=0.05)
    assert min(places["angry"][0], places["happy"][0]) > 0.2 > -0.1 > places["sad"][0]
    assert places["happy"][1] > 0.2 > -0.1 > max(places["angry"][1], places["sad"][1])


@given(st.lists(st.lists(st.floats(-1e3, 1e3), min_size=6, max_size=6), max_size=50))
def test_any_logits_give_finite_values_in_range(manifest, rows):
    reference, affect = Reference(manifest), Affect(manifest)
    for row in np.array(rows).reshape(-1, 6):
        reading = Reading(row - row.mean(), row - row.mean(), ANA, 0, 0)
        departure = reference.compare(reading)
        assert np.isfinite(list(affect.evidence(departure, 2).values())).all()
        assert np.abs(affect.arousal_and_valence(departure)).max() <= 1
        reference.learn(reading)


def test_a_change_in_how_thin_the_road_sounds_is_no_change_in_a_known_voice(manifest):
    driver = Driver(manifest, 0.35)
    for _ in range(6):
        driver.reference.learn(driver.reading(steady=True)._replace(thinness=1))
    for thinness in (0, 1):
        departure = driver.reference.compare(driver.reading(steady=True)._replace(thinness=thinness))
        assert np.abs(departure.logits).max() < 0.3
