"""Shrinking the verdict network: it must follow the larger one on speech that it was not fitted to."""

import copy

import pytest
import torch

from drivetone.features.mel import log_mel, spectrogram
from drivetone_export.models.emotion.shrinking import shrunk
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.recipe import EncoderSchedule, Shape


@pytest.fixture(scope="module")
def utterances(demo_audio):
    """Of odd and even lengths."""
    mel = log_mel(abs(spectrogram(demo_audio[:, 0])) ** 2)
    return [mel[start : start + 90 + n % 7] for n, start in enumerate(range(0, len(mel) - 100, 50))]


@pytest.fixture
def larger():
    torch.manual_seed(0)
    network = VerdictNetwork(64, 3, (2,), 1).fold_norms()
    for weight in network.parameters():
        weight.data *= 5 if weight.ndim == 2 else 1
    return network


@torch.no_grad()
def means(network, utterances):
    """Each layer's mean output."""
    pooled = torch.cat([network.pooled(torch.from_numpy(mel[None])) for mel in utterances])
    return pooled.reshape(len(pooled), -1, 2, 64)[:, :, 0]


def test_a_network_that_is_small_enough_already_stays_as_it_is(larger, utterances):
    same = shrunk(larger, Shape(layers=3, halved_before=(2,), feed_width=256), utterances)
    torch.testing.assert_close(means(same, utterances), means(larger, utterances), atol=1e-3, rtol=1e-3)


def test_the_units_that_do_nothing_are_the_ones_to_go(larger, utterances):
    for layer in larger.layers:
        layer.shrink.weight.data[::2] = 0
    small = shrunk(larger, Shape(layers=3, halved_before=(2,), feed_width=128), utterances)
    assert [len(layer.expand.bias) for layer in small.layers] == [128] * 3
    torch.testing.assert_close(means(small, utterances), means(larger, utterances), atol=1e-3, rtol=1e-3)


def test_it_follows_the_larger_network_better_than_plain_cutting_does(larger, utterances):
    fitted, unseen = utterances[:-12], utterances[-10:]
    small, cut = shrunk(larger, Shape(layers=2, halved_before=(0,), feed_width=96), fitted), copy.deepcopy(larger)
    cut.layers, cut.halved_before = cut.layers[:2], (0,)
    for layer in cut.layers:
        layer.shrink.weight.data[96:] = 0
    wanted = means(larger, unseen)[:, :3]
    errors = [(means(network, unseen) - wanted).square().mean() for network in (small, cut)]
    assert errors[0] < 0.1 * errors[1]


@pytest.mark.parametrize(
    ("layers", "halved_before", "fits"),
    [(6, (0, 4), True), (2, (), True), (7, (0,), False), (4, (3,), False)],
)
def test_a_shape_can_only_take_away(layers, halved_before, fits):
    shape = Shape(layers=layers, halved_before=halved_before, feed_width=1)
    assert shape.fits_in(EncoderSchedule(epochs=0, layers=6, halved_before=(2,))) == fits
