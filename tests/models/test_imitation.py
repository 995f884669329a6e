"""The parts that let small encoders learn from a large one. test_training_runs.py runs the whole stage."""

from types import SimpleNamespace

import librosa
import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from drivetone.inference.manifest import VOICE_SIZE
from drivetone_export.models.emotion import imitation
from drivetone_export.models.emotion.examples import Lessons
from drivetone_export.models.emotion.hearing import Heard
from drivetone_export.models.emotion.teaching import summary
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import for_our_bands
from drivetone_export.recipe import Imitation, Schedule, load_recipe
from drivetone_export.training.optimiser import Optimiser
from drivetone_export.training.run import Run


@pytest.mark.parametrize("band_count", [80, 128])
def test_a_first_convolution_reads_our_bands_as_it_would_its_own(band_count):
    def smooth_spectrum(count):
        return torch.from_numpy(np.sin(librosa.mel_frequencies(count + 2, fmax=8000)[1:-1] / 1500)).float()

    kernel = torch.randn(6, band_count, 3, generator=torch.Generator().manual_seed(0))
    wanted = smooth_spectrum(band_count) @ kernel
    torch.testing.assert_close(smooth_spectrum(80) @ for_our_bands(kernel), wanted, atol=0.15, rtol=0)


def test_pooled_layers_are_those_blocks_of_the_whole():
    whole, some = (VerdictNetwork(64, 3, (), 1, layers).fold_norms() for layers in ((), (1, 3)))
    some.load_state_dict(whole.state_dict() | some.head.state_dict(prefix="head."))
    mel = torch.randn(2, 20, 80)
    assert torch.equal(some.pooled(mel), whole.pooled(mel).reshape(2, 4, -1)[:, [1, 3]].flatten(1))


def test_a_students_encoder_learns_to_show_what_the_teacher_says(monkeypatch, tmp_path, rng):
    """The teacher says whether two bands move together."""
    recipe = load_recipe("default").model_copy(update={"renderings": 2})
    run, mels, targets = Run(recipe, tmp_path, tmp_path), {}, {}
    for key in [("train", 0), ("train", 1), ("dev", 0), ("dev", 1)]:
        mels[key], signs = rng.normal(size=(400, 16, 80)).astype(np.float32), rng.choice([-1.0, 1.0], (400, 1))
        mels[key][..., 8:] = 0
        mels[key][..., 1] = signs * mels[key][..., 0]
        targets[key] = torch.from_numpy(signs).float()

    def rendering(run, split, number, roles):
        return [Heard({"verdict": mel}, None, 0, "spoken", True, 1, 0, 0) for mel in mels[split, number]]

    @torch.no_grad()
    def unseen_error(network):
        seen, unseen = (network.eval().pooled(torch.from_numpy(mels[key])) for key in [("train", 0), ("dev", 1)])
        reader = make_pipeline(StandardScaler(), Ridge(100)).fit(seen, targets["train", 0].ravel())
        return np.mean((reader.predict(unseen) - targets["dev", 1].ravel().numpy()) ** 2)

    run.library = lambda split: SimpleNamespace(recipe=recipe, labelled=[])
    monkeypatch.setattr(imitation, "rendering", rendering)
    monkeypatch.setattr(imitation, "teaching", lambda run, settings: lambda *key: targets[key])
    torch.manual_seed(0)
    network = VerdictNetwork(64, 0, (), 1).fold_norms()
    network.head, before = torch.nn.Identity(), unseen_error(network)
    schedule = {"epochs": 8, "learning_rate": 0.3, "head_rate_factor": 0.01}
    imitation.imitate(run, "verdict", network, Imitation(stream=schedule, verdict=schedule))
    assert unseen_error(network) < before / 3


def test_the_summary_follows_the_mood_and_not_the_speaker(rng):
    truth, sessions = rng.integers(2, size=800), np.repeat(np.arange(40), 20)
    mood = truth * rng.normal(2, 1, 800)
    features = rng.normal(size=(800, 30)) + np.outer(mood, np.arange(30) < 10)
    features[:, 10:] += 5 * rng.normal(size=(40, 1))[sessions]
    targets, ones = np.eye(2, dtype=np.float32)[truth], np.ones(800, np.float32)
    lessons = Lessons(targets, 0 * targets, ones, np.zeros((800, 2)), truth == 0, ones > 0, sessions, sessions)
    settings = Imitation(stream={"epochs": 1}, verdict={"epochs": 1}, axes=1)
    head = summary(features.astype(np.float32), lessons, settings, blocks=1)
    outputs = features @ head.weights + head.bias
    assert outputs.shape[1] == 2 + 2 + VOICE_SIZE + 1
    assert abs(np.corrcoef(outputs[:, -1], mood)[0, 1]) > 0.9
    assert outputs[:, :2].var(axis=0).sum() == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("muon", [False, True])
def test_a_scaled_rate_moves_large_and_small_matrices_by_the_same_share(muon):
    torch.manual_seed(0)
    network = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(2)))
    network[0].weight.data *= 30
    before = [layer.weight.detach().clone() for layer in network]
    optimiser = Optimiser(network, Schedule(epochs=1, learning_rate=0.01, weight_decay=0, scaled=True, muon=muon))
    optimiser.step(network(torch.randn(200, 32)).square().mean(), 1)
    pairs = zip(network, before, strict=True)
    large, small = (float((new.weight.data - old).norm() / old.norm()) for new, old in pairs)
    assert 0.001 < large < 0.011 and large == pytest.approx(small, rel=0.2)
