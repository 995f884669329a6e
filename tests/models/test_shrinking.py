"""Cheaper networks must follow the larger ones on speech that they were not fitted to."""

import itertools

import numpy as np
import pytest
import torch

from drivetone.features.mel import log_mel, spectrogram
from drivetone_export.models.emotion.approximation import Usage, factors, pruned, ranks_within
from drivetone_export.models.emotion.shrinking import shrunk
from drivetone_export.models.emotion.stream import StreamNetwork
from drivetone_export.models.emotion.thinning import thinned
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.models.emotion.whisper import Dense
from drivetone_export.recipe import Shape

WIDTH = 128
FEATURES = 2 * 3 * WIDTH


@pytest.fixture(scope="module")
def utterances(demo_audio):
    """Of odd and even lengths."""
    mel = log_mel(abs(spectrogram(demo_audio[:, 0])) ** 2)
    return [mel[start : start + 90 + n % 7] for n, start in enumerate(range(0, len(mel) - 100, 50))]


@pytest.fixture
def larger():
    torch.manual_seed(0)
    network = VerdictNetwork(WIDTH, 2, (1,), 1).fold_norms()
    for weight in network.parameters():
        weight.data *= 5 if weight.ndim == 2 else 1
    return network


@torch.no_grad()
def pooled(network, utterances):
    return torch.cat([network.pooled(torch.from_numpy(frames[None])) for frames in utterances])


def error(cheap, larger, utterances, direction=None):
    """As a share of how much the utterances differ."""
    found, wanted = (pooled(network, utterances) for network in (cheap, larger))
    if direction is not None:
        found, wanted = found @ direction, wanted @ direction
    return float((found - wanted).std(dim=0).mean() / wanted.std(dim=0).mean())


def any_directions(count):
    return np.random.default_rng(0).standard_normal((count, FEATURES))


def multiply_adds(network, mel):
    counts = []
    for name, part in network.named_modules():
        if isinstance(part, Dense) and name != "head":
            part.register_forward_hook(lambda part, _, output: counts.append(output.shape[1] * part.weight.numel()))
    pooled(network, [mel])
    return sum(counts)


def test_a_network_that_is_small_enough_already_stays_as_it_is(larger, utterances):
    same = shrunk(
        larger, Shape(million_multiply_adds=99, first_width=WIDTH), utterances, any_directions(len(utterances))
    )
    assert error(same, larger, utterances) < 1e-3


@pytest.mark.parametrize("millions", [10, 15])
def test_it_spends_its_budget_and_no_more(larger, utterances, millions):
    shape = Shape(million_multiply_adds=millions, first_width=64)
    small = shrunk(larger, shape, utterances, any_directions(len(utterances)))
    assert 0.9 * millions < multiply_adds(small, np.zeros((100, 80), np.float32)) / 1e6 <= millions


def test_it_keeps_the_direction_that_is_probed_better_than_others(larger, utterances):
    fitted, unseen, shape = utterances[:-12], utterances[-10:], Shape(million_multiply_adds=10, first_width=96)
    direction = torch.randn(FEATURES) * (torch.arange(FEATURES) // WIDTH == 4)  # the last layer's mean
    aimed = shrunk(larger, shape, fitted, np.tile(direction.numpy(), (len(fitted), 1)))
    blind = shrunk(larger, shape, fitted, any_directions(len(fitted)))
    assert error(aimed, larger, unseen, direction) < 0.7 * error(blind, larger, unseen, direction)


def test_a_channel_that_others_can_stand_in_for_is_the_one_to_go():
    torch.manual_seed(0)
    rows, matrix = torch.randn(4000, 6), torch.randn(6, 3)
    rows[:, 4:] = rows[:, :2] + rows[:, 2:4]
    usage = Usage(rows.mean(dim=0), rows.T.cov(), torch.eye(3))
    channels, weights, _ = pruned(matrix, torch.zeros(3), usage, torch.arange(6).reshape(1, 3, 2), 2)
    assert (rows[:, channels.flatten()] @ weights - rows @ matrix).std() < 0.03 * (rows @ matrix).std()


def test_no_other_ranks_of_the_same_cost_lose_less():
    torch.manual_seed(0)
    usages = [Usage(torch.zeros(256), torch.diag(0.96 ** torch.arange(256)), k * torch.eye(256)) for k in (1, 3)]
    layers = [factors(torch.randn(256, 256), usage) for usage in usages]
    ranks = ranks_within(160 * 512, layers, (1, 1))

    def loss(ranks):
        return sum(float(layer.losses[rank:].sum()) for layer, rank in zip(layers, ranks, strict=True))

    others = [pair for pair in itertools.product(range(32, 128, 16), repeat=2) if sum(pair) <= sum(ranks)]
    assert (sum(ranks), loss(ranks)) == (160, min(map(loss, others)))
    assert ranks[0] < ranks[1]


def test_thinned_paths_lose_only_their_copies():
    torch.manual_seed(0)
    larger = StreamNetwork(1, path_width=8).fold_norms()
    for path in larger.paths:
        path.conv.weight.data[4:], path.conv.bias.data[4:] = path.conv.weight[:4], path.conv.bias[:4]
    rng = np.random.default_rng(0)
    utterances = [rng.normal(0, rng.uniform(1, 3), (40 + n, 60)).astype(np.float32) for n in range(40)]
    thin = thinned(larger, 4, utterances[:30])
    assert [path.conv.out_channels for path in thin.paths] == [4] * 4
    assert error(thin, larger, utterances[30:]) < 0.05
