"""The speaker-identification paper's networks, statistics, experiment and system."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import soundfile
import torch
from scipy import stats
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from drivetone.errors import DrivetoneError
from drivetone_export.corpora.clip import Clip
from drivetone_export.papers.model import load_model, save_model
from drivetone_export.papers.speaker_id import experiment, statistics, system
from drivetone_export.papers.speaker_id.baselines import BASELINES, baseline_guesses, cepstra
from drivetone_export.papers.speaker_id.daemon_mask import ideal_gammatone_mask
from drivetone_export.papers.speaker_id.features import ideal_mask
from drivetone_export.papers.speaker_id.identification import INPUTS, Identification
from drivetone_export.papers.speaker_id.identifier import Identifier, spectrogram, train_identifier
from drivetone_export.papers.speaker_id.mask_comparison import GAMMATONE, WAVELET
from drivetone_export.papers.speaker_id.mixtures import training_mixtures
from drivetone_export.papers.speaker_id.protocols import (
    Fold,
    Protocol,
    actors_clips,
    other_speakers,
    protocols,
    segregator_mixtures,
)
from drivetone_export.papers.speaker_id.rbm import BandLayer, pretrain
from drivetone_export.papers.speaker_id.report import Outcome
from drivetone_export.papers.speaker_id.segregator import Segregator, train_segregator
from drivetone_export.papers.speaker_id.sizes import Sizes, sizes_for
from drivetone_export.papers.speaker_id.speech_vgg import SpeechVgg

PITCH_HZ = {"low": 110, "high": 290}
GIVEN_TIME = replace(sizes_for(quick=True), least_crops=480, vgg_width=4, vgg_epochs=3)


def hum(speaker, rng):
    """A second of syllables at about the speaker's pitch."""
    time_s, pitch_hz = np.arange(16000) / 16000, PITCH_HZ[speaker] * rng.uniform(0.95, 1.05)
    voice = sum(np.sin(2 * np.pi * n * pitch_hz * time_s) / n for n in range(1, 12))
    syllables = np.sin(np.pi * rng.uniform(3, 5) * time_s) ** 4
    return (0.1 * voice * syllables + rng.normal(0, 1e-4, 16000)).astype(np.float32)


def test_speech_vgg_at_full_width_has_the_published_size():
    with torch.device("meta"):
        network = SpeechVgg(24)
    counts = [sum(p.numel() for p in part.parameters()) for part in (network.body, network.head[:-1], network.head[-1])]
    assert counts == [14_713_536, 50_339_840, 24 * 4097]


@torch.no_grad()
def test_folding_the_norms_gives_the_published_layers_and_the_same_outputs():
    torch.manual_seed(0)
    trained, plain, inputs = SpeechVgg(3, 2, normalised=True), SpeechVgg(3, 2), torch.randn(4, 128, 128) + 1
    for _ in range(60):
        trained(inputs)
    expected = trained.eval()(inputs)
    trained.fold_norms()
    plain.load_state_dict(trained.state_dict())
    assert expected.std(dim=0).min() > 0.01
    torch.testing.assert_close(plain(inputs), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("gaussian", [True, False])
def test_an_rbm_learns_each_bands_own_patterns(gaussian):
    torch.manual_seed(0)
    patterns = (torch.rand(2, 4, 20) < 0.5).float()
    patterns = 2 * patterns - 1 if gaussian else patterns
    errors = pretrain(BandLayer(2, 20, 12), (patterns[:, torch.randint(4, (32,))] for _ in range(300)), gaussian)
    assert np.mean(errors[-10:]) < 0.2 * errors[0]


def test_a_small_segregator_finds_a_voice_in_noise():
    rng = np.random.default_rng(0)
    sizes = replace(sizes_for(quick=True), mixtures=24, noises=9, svm_units=800)
    mixtures = training_mixtures([hum(name, rng) for name in [*PITCH_HZ] * 4], sizes, rng)
    segregator = Segregator(train_segregator(mixtures, sizes, rng))
    voice, noise = hum("high", rng), rng.normal(0, 0.03, 16000).astype(np.float32)
    counts = statistics.mask_counts(ideal_mask(voice, noise), segregator.mask(voice + noise))
    assert np.subtract(*statistics.hit_and_false_alarm(counts)) > 60
    assert np.square(segregator(voice + noise) - voice).sum() < 0.5 * np.square(noise).sum()


@pytest.fixture(scope="module")
def pretrained():
    rng, speakers = np.random.default_rng(0), [*PITCH_HZ] * 6
    return train_identifier([spectrogram(hum(name, rng)) for name in speakers], speakers, GIVEN_TIME, rng)


def test_every_classifier_tells_two_plain_voices_apart(pretrained):
    rng, speakers = np.random.default_rng(0), [*PITCH_HZ] * 6
    train, test = ([hum(name, rng) for name in names] for names in (speakers, speakers[:4]))
    guesses = baseline_guesses([*map(cepstra, train)], np.array(speakers), [*map(cepstra, test)], 2)
    assert {name: guess.tolist() for name, guess in guesses.items()} == dict.fromkeys(BASELINES, speakers[:4])
    identifier = Identifier(pretrained)
    assert [identifier.speakers[identifier(audio).argmax()] for audio in test] == speakers[:4]


@pytest.mark.parametrize("seed", range(3))
def test_hit_less_false_alarm_is_twice_the_balanced_accuracy_less_one(seed):
    rng = np.random.default_rng(seed)
    ideal = rng.random(500) < rng.uniform(0.1, 0.9)
    estimated = ideal ^ (rng.random(500) < rng.random())
    hit, false_alarm = statistics.hit_and_false_alarm(statistics.mask_counts(ideal, estimated))
    assert hit - false_alarm == pytest.approx(200 * balanced_accuracy_score(ideal, estimated) - 100)
    assert np.isnan(statistics.hit_and_false_alarm(statistics.mask_counts(ideal | True, estimated))[1])


def test_the_statistics_match_scipy_and_worked_examples():
    first, second = np.random.default_rng(0).normal([[85], [80]], 6, (2, 24))
    assert statistics.students_t(first, second)[1:] == pytest.approx(tuple(stats.ttest_ind(first, second)))
    right = np.arange(10) < 8
    assert statistics.mcnemar_p(right, np.arange(10) < 3) == pytest.approx(2 / 2**5)
    assert statistics.mcnemar_p(right, right) == 1
    scores = statistics.precision_recall_f1(np.array([*"aabb"]), np.array([*"abbb"]))
    assert scores == pytest.approx([250 / 3, 75, 220 / 3])


def test_the_two_grids_line_up():
    rng = np.random.default_rng(0)
    voice = rng.standard_normal(16000, np.float32) * (np.arange(16000) // 2000 % 2).astype(np.float32)
    noise = 0.5 * rng.standard_normal(16000, np.float32)
    wavelet, gammatone = ideal_mask(voice, noise), ideal_gammatone_mask(voice, noise)
    assert (WAVELET.moved(wavelet, WAVELET, 100) == wavelet).all()
    assert (GAMMATONE.moved(gammatone, GAMMATONE, 64) == gammatone).all()
    agreement = [np.mean(GAMMATONE.moved(np.roll(gammatone, n, 1), WAVELET, 100) == wavelet) for n in (-1, 0, 1)]
    assert agreement[1] == max(agreement) > 0.85


@pytest.mark.parametrize(("full", "noisy_folds"), [(False, 1), (True, 10)])
def test_no_protocol_trains_on_what_it_tests(study, full, noisy_folds):
    whole = replace(study, quick=False, full=full)
    clean, noisy, new_sentence = protocols(whole, actors_clips(whole))
    assert len(noisy.folds) == noisy_folds
    assert (clean.trained_in_noise, noisy.trained_in_noise) == (False, True)
    assert (len(clean.folds), len(set(clean.test))) == (10, 1440)
    assert not any(set(fold.train) & set(fold.test) for fold in clean.folds)
    (fold,) = new_sentence.folds
    assert not {clip.text for clip in fold.test} & {clip.text for clip in fold.train}


def test_two_corporas_speakers_stay_apart_in_pretraining(study):
    clips = other_speakers(replace(study, quick=False), "train", Sizes().pretraining_clips)
    assert len({clip.speaker for clip in clips}) == 61 + 90


def test_the_segregator_trains_at_0_db(study):
    for voice, noise in segregator_mixtures(study):
        assert np.square(voice).sum() == pytest.approx(np.square(noise).sum(), rel=1e-3)


def test_the_quick_experiment_finds_voices_names_speakers_and_resumes(study, table, monkeypatch):
    experiment.run(study)
    scores, masks = table("speaker-id-identification"), table("speaker-id-masks")
    assert len(scores) == 3 * 4 * 2 * 3
    clean = [row for row in scores if row["Condition"] == "clean" and "new sentence" not in row["Protocol"]]
    for system_name in product(BASELINES, INPUTS):  # of two speakers; the quick SpeechVGG is too brief to learn
        assert min(row["Accuracy"] for row in clean if (row["Classifier"], row["Input"]) == system_name) > 60
    gains = [row for row in table("speaker-id-segregation") if row["Protocol"] == "trained clean"]
    assert np.mean([row["Gain"] for row in gains if row["Condition"] != "clean"]) > 10
    for mask in ("paper", "daemon"):  # a constant or random mask gets 0
        found = [row["HIT − FA"] for row in masks if (row["Noise"], row["Mask"]) == ("all", mask)]
        assert len(found) == 2 * 2 and min(found) > 20
    assert len(table("speaker-id-significance")) == 3 * 7 * 3
    assert len(list(study.out.glob("speaker-id-*.png"))) == 2

    monkeypatch.setattr("drivetone_export.papers.study.save_arrays", None)
    monkeypatch.setattr(type(study), "plot", lambda *_: None)
    experiment.run(study)
    assert table("speaker-id-identification") == scores


def test_a_pretrained_speech_vgg_learns_new_names_and_keeps_its_first_blocks(pretrained):
    rng, names = np.random.default_rng(1), {"low": "Zoe", "high": "Abe"}  # in the other alphabetical order
    pitches = [*PITCH_HZ] * 6
    train = [spectrogram(hum(pitch, rng)) for pitch in pitches]
    arrays = train_identifier(train, [names[pitch] for pitch in pitches], GIVEN_TIME, rng, pretrained)
    identifier = Identifier(arrays)
    assert [identifier.speakers[identifier(hum(pitch, rng)).argmax()] for pitch in names] == [*names.values()]
    kernels = [name for name, values in arrays.items() if values.ndim == 4]
    # Folding the norms rescales each filter, so their directions are compared.
    before, after = (
        [normalize(own[name].reshape(len(own[name]), -1)) for name in kernels] for own in (pretrained, arrays)
    )
    assert [np.allclose(*pair, atol=1e-5) for pair in zip(before, after, strict=True)] == [True] * 7 + [False] * 6


def test_speech_vgg_given_time_names_the_speakers_of_a_fold(study, pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr("drivetone_export.papers.speaker_id.identification.sizes_for", lambda _: GIVEN_TIME)
    rng, hums = np.random.default_rng(0), [Clip(tmp_path / f"{n}.wav", name) for n, name in enumerate([*PITCH_HZ] * 8)]
    for clip in hums:
        soundfile.write(clip.path, hum(clip.speaker, rng), 16000)
    protocol = Protocol("clean", [Fold("first", hums[4:], hums[:4])])
    outcome = Outcome(protocol, {"plain": Identification(study, hums, "plain", np.asarray, pretrained)(protocol)})
    assert outcome.right("SpeechVGG", "plain")[0].tolist() == [True] * 4


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("voices"), np.random.default_rng(0)
    made = [Clip(folder / f"{number}.wav", speaker) for number, speaker in enumerate([*PITCH_HZ] * 2)]
    for clip, length in zip(made, (1600, 16000, 16000, 7 * 16000), strict=True):
        soundfile.write(clip.path, np.resize(hum(clip.speaker, rng), length), 16000)
    return made


def test_a_trained_system_is_saved_loaded_and_applied(clips, tmp_path):
    arrays = system.train(clips, quick=True)
    save_model(tmp_path / "model.npz", "speaker-id", arrays)
    loaded, voice = load_model(tmp_path / "model.npz", "speaker-id"), hum("low", np.random.default_rng(1))
    for length, channels in ((1600, [1]), (16001, [1, 0.5]), (60 * 16000, [1e-3])):
        finding = loaded(np.resize(voice, length)[:, None] * np.float32(channels))
        scores = json.loads(json.dumps(finding.details, allow_nan=False))["scores"]
        assert scores.keys() == PITCH_HZ.keys() and sum(scores.values()) == pytest.approx(1, abs=1e-3)
        assert scores[finding.label] == max(scores.values())
        assert finding.speech.shape == (length,) and np.isfinite(finding.speech).all()
    assert loaded(voice[:, None]).details == system.System(arrays)(voice[:, None]).details
    assert loaded(np.stack([voice, -voice], axis=1)).speech.any()  # one microphone wired backwards

    arrays["mask.svms"][:, -1] = -1e9
    with pytest.raises(DrivetoneError, match="no voice"):
        system.System(arrays)(voice[:, None])


def test_a_corpus_that_cannot_do_is_refused(clips):
    cases = {"two speakers": clips[::2], "one recording": clips[:3], "no speaker": [replace(clips[0], speaker="")]}
    for message, corpus in cases.items():
        with pytest.raises(DrivetoneError, match=message):
            system.train(corpus, quick=True)
