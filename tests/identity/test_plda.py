"""The PLDA: its score against the Gaussians that define it, its fit on made-up speakers, and its file."""

import shutil

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from drivetone.config import Config
from drivetone.errors import DrivetoneError
from drivetone.identity.card import PLDA_NAME, VOICE_FOLDER, read_card
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import embedding
from drivetone.identity.plda import Plda
from drivetone.identity.roster import Roster
from drivetone_export.models.voice.plda import fitted_plda
from drivetone_export.models.voice.trials import equal_error_rate

SIZE, LANGUAGE_AXES = 128, 4


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def speakers(rng, languages, each):
    """(speakers, drives, SIZE). A language moves all its speakers along a few strong axes."""
    voices = rng.normal(size=(languages, each, 1, SIZE))
    voices[..., :LANGUAGE_AXES] += rng.normal(0, 6, (languages, 1, 1, LANGUAGE_AXES))
    return unit(voices + rng.normal(size=(languages, each, 4, SIZE))).reshape(-1, 4, SIZE)


def test_the_score_is_the_log_likelihood_ratio_of_one_speaker_against_two():
    rng = np.random.default_rng(0)
    axes, between = rng.normal(size=(6, 4)), np.array([0.1, 0.7, 2, 15])
    voices, voice = rng.normal(size=(9, 6)), rng.normal(size=6)
    both = np.c_[voices @ axes, np.tile(voice @ axes, (9, 1))]
    one, two = (np.kron(shared, np.diag(between)) + np.eye(8) for shared in (np.ones((2, 2)), np.eye(2)))
    ratios = multivariate_normal(cov=one).logpdf(both) - multivariate_normal(cov=two).logpdf(both)
    scores = Plda(axes, between)(voices, voice)
    np.testing.assert_allclose(scores - scores[0], ratios - ratios[0], atol=1e-9)


def test_strangers_of_one_language_fool_a_cosine_more_than_the_fitted_plda():
    rng = np.random.default_rng(0)
    plda, new = fitted_plda(speakers(rng, 100, 4)), speakers(rng, 40, 2)

    def error_rate(score):
        same, strangers = (list(map(score, new[::2, 0], others[:, 1])) for others in (new[::2], new[1::2]))
        return equal_error_rate(np.array(same), np.array(strangers))

    assert error_rate(plda) < error_rate(np.dot) / 2


def test_the_fitted_score_has_a_cosines_range():
    known = speakers(np.random.default_rng(0), 100, 4)
    plda = fitted_plda(known)
    for others in (known, np.roll(known, 7, axis=0)):
        pairs = list(zip(known[:, 1], others[:, 2], strict=True))
        assert np.mean([plda(*pair) for pair in pairs]) == pytest.approx(np.mean([a @ b for a, b in pairs]), abs=0.05)


def test_a_damaged_plda_is_refused_in_one_line(tmp_path):
    folder = shutil.copytree(VOICE_FOLDER, tmp_path / "voice")
    (folder / PLDA_NAME).write_bytes(b"cut short")
    driver = Driver("Ana", read_card().model_id, embedding(np.ones(512, np.float32), True))
    with pytest.raises(DrivetoneError, match=r"plda\.npz does not match its checksum"):
        Roster(Config(identity={"model": folder}), [driver])


def test_speakers_who_would_turn_the_scores_upside_down_are_refused():
    """By the cosine, each one's first drive is more like the other's last than like their own."""
    rng = np.random.default_rng(0)
    cabin, voice = 9 * np.eye(8)[0], np.eye(8)[1]
    speakers = [[sign * (voice + side * cabin) + rng.normal(0, 0.01, 8) for side in (1, -1)] for sign in (1, -1)]
    with pytest.raises(DrivetoneError, match="not told apart"):
        fitted_plda(speakers)
