import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drivetone.emotion.baseline import Baseline

ANGRY, NEUTRAL, SAD = range(3)
USUAL = np.array([-1.0, 2, -1])
GRUFF = np.array([0.8, 0.5, -1.3])  # a calm voice that the network leans to call angry
FURIOUS = np.array([3.0, -1.5, -1.5])


def after(*utterances):
    baseline = Baseline(NEUTRAL, USUAL)
    for logits in utterances:
        baseline.learn(logits)
    return baseline


def test_a_usual_voice_is_left_alone():
    np.testing.assert_array_equal(after(*[USUAL] * 20).corrected(GRUFF), GRUFF)


def test_a_gruff_voice_comes_to_count_as_calm():
    assert after().corrected(GRUFF).argmax() == ANGRY
    assert after(GRUFF, GRUFF).corrected(GRUFF).argmax() == NEUTRAL


def test_an_hour_of_anger_teaches_nothing():
    np.testing.assert_array_equal(after(*[FURIOUS] * 1000).corrected(FURIOUS), FURIOUS)


def test_a_new_voice_replaces_the_old():
    np.testing.assert_allclose(after(*[GRUFF] * 500, *[USUAL] * 150).corrected(USUAL), USUAL, atol=0.05)


def test_reset_forgets():
    baseline = after(*[GRUFF] * 10)
    baseline.reset()
    baseline.learn(GRUFF)
    np.testing.assert_array_equal(baseline.corrected(GRUFF), after(GRUFF).corrected(GRUFF))


@given(st.lists(st.tuples(*[st.floats(-20, 20)] * 3), max_size=30))
def test_clear_anger_gets_through_whatever_was_learnt(history):
    corrected = after(*map(np.array, history)).corrected(FURIOUS)
    assert corrected[ANGRY] - corrected[NEUTRAL] > 3
