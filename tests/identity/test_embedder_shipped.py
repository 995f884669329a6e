"""The shipped voice network, on real voices that it never heard."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from drivetone.errors import DrivetoneError
from drivetone.identity.card import CARD_NAME, NETWORK_NAME, VOICE_FOLDER
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import Embedder, embedding
from drivetone.identity.matcher import Matcher, likeness
from drivetone.identity.plda import read_plda
from drivetone.inference.onnx import OnnxNetwork
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.models.voice.hearing import close_recording, heard
from drivetone_export.models.voice.sessions import sessions
from drivetone_export.models.voice.trials import Drives, Trials, single_utterances


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


@pytest.mark.parametrize("frames", [16, 17, 201, 570])
def test_an_utterance_of_any_length_gives_a_unit_vector(frames):
    network = OnnxNetwork(VOICE_FOLDER / NETWORK_NAME)
    for mel in (np.random.default_rng(0).normal(0, 0.3, (frames, 80)), np.full((frames, 80), -0.75)):
        assert np.linalg.norm(network(mel[None].astype(np.float32))) == pytest.approx(1, abs=1e-4)


def test_voiceprints_of_earlier_releases_still_fit(embedder):
    assert embedder.model_id == "83658bcfd4b83114"


def test_a_folder_of_format_1_keeps_its_model_and_its_plain_cosines(embedder, tmp_path):
    shutil.copyfile(VOICE_FOLDER / NETWORK_NAME, tmp_path / NETWORK_NAME)
    shutil.copyfile(Path(__file__).with_name("voice-0.3.0.json"), tmp_path / CARD_NAME)
    old = Embedder(tmp_path)
    assert old.model_id == embedder.model_id
    driver = Driver("Ana", old.model_id, embedding(np.array([1.0, 0]), True))
    match = Matcher(old.thresholds, [driver]).process(embedding(np.array([0.6, 0.8]), True), 2)
    assert (match.name, match.score) == ("Ana", pytest.approx(0.6))


@pytest.mark.parametrize(("release", "score"), [("0.4.0", 0.7725), ("0.5.0", 0.7086)])
def test_a_folder_of_format_2_or_3_keeps_its_model_and_its_scores(embedder, tmp_path, release, score):
    folder = shutil.copytree(VOICE_FOLDER, tmp_path / "voice")
    shutil.copyfile(Path(__file__).with_name(f"voice-{release}.json"), folder / CARD_NAME)
    old, (first, second) = Embedder(folder), np.random.default_rng(0).normal(size=(2, 512))
    assert old.model_id == embedder.model_id
    matcher = Matcher(old.thresholds, [Driver("Ana", "", embedding(first, True))], plda=read_plda(folder))
    match = matcher.process(embedding(first + second, False), 2, snr_db=3)
    assert (match.name, match.score) == ("Ana", pytest.approx(score, abs=1e-4))


def test_the_input_gain_does_not_change_who_it_is(embedder, lite_bundle, demo_audio):
    recording = close_recording([demo_audio[24_000:56_000, 0]])
    (loud,) = heard(recording, lite_bundle)[0]
    recording.audio[:] *= 0.1
    (soft,) = heard(recording, lite_bundle)[0]
    assert likeness(embedder(loud), embedder(soft)) > 0.95


def test_actors_are_recognised_on_other_words_than_they_enrolled_with(embedder, lite_bundle, shared_data):
    """Floors well under the benchmark's figures, since this is a small sample: they catch a broken model."""
    clips = read_manifest(shared_data / "speech/crema-d/manifest.csv")
    clips = [clip for clip in clips if clip.split == "test" and clip.emotion == "neutral"]
    rng = np.random.default_rng(0)
    trials = Trials(sessions(clips, lite_bundle, lambda utterance: embedder(utterance)[:-1], 0, rng))
    draws = list(trials.draws("file", False, "calm", 30, rng))
    single, named = single_utterances(draws), Drives(draws, embedder.thresholds, read_plda()).named()
    assert single["right"] > 0.7
    assert single["eer"] < 0.15
    assert named["right"] > 0.55
    assert named["wrong"] < 0.05
    assert named["strangers"] < 0.15


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (NETWORK_NAME, b"cut short", "checksum"),
        (NETWORK_NAME, None, "cannot read"),
        (CARD_NAME, None, "cannot read"),
        (CARD_NAME, b'{"format_version": 5}', "format_version"),
    ],
)
def test_a_damaged_model_is_refused_in_one_line(tmp_path, name, content, message):
    path = shutil.copytree(VOICE_FOLDER, tmp_path / "voice") / name
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(DrivetoneError, match=message):
        Embedder(path.parent)
