import numpy as np
import pytest
import torch
from scipy.special import expit
from torch.nn import functional

from drivetone.dsp import HOPS_PER_STEP
from drivetone.features.binaural import CUE_COUNT
from drivetone.separation.mask import OUTPUT_COUNT, STATE_SIZE
from drivetone_export.models.emotion.pncc_eca import Eca, PnccEca
from drivetone_export.models.emotion.whisper import Dense, Layer, WhisperClassifier, _neighbours
from drivetone_export.models.mask.network import MaskNetwork


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_pncc_eca_has_the_published_size():
    """LIGHT-SERNET's widths with a fourth path and ECA, which the paper rounds to 0.48 M."""
    assert sum(parameter.numel() for parameter in PnccEca(5).parameters()) == 479_882


def test_pncc_eca_pools_five_seconds_to_ten_by_eight():
    network, shapes = PnccEca(5).eval(), []
    for block in network.blocks:
        block.register_forward_hook(lambda _, __, output: shapes.append(tuple(output.shape[1:])))
    network(torch.randn(1, 309, 60))
    assert shapes == [(64, 78, 15), (96, 39, 8), (128, 20, 8), (160, 10, 8), (160, 10, 8), (320, 10, 8)]


@pytest.mark.parametrize(("channels", "size"), [(64, 3), (96, 3), (128, 5), (160, 5), (320, 5)])
def test_eca_scales_each_channel_by_its_neighbours_means(channels, size):
    eca, x = Eca(channels), torch.randn(channels, 4, 3)
    taps = eca.conv.weight.numpy().ravel()
    attention = expit(np.correlate(x.numpy().mean(axis=(1, 2)), taps, "same"))
    assert len(taps) == size
    np.testing.assert_allclose(eca(x[None])[0], x.numpy() * attention[:, None, None], atol=1e-6)


@pytest.mark.parametrize("frames", [16, 77])
def test_folding_the_norms_changes_no_output(frames):
    network, pncc = PnccEca(7), torch.randn(3, frames, 60)
    for _ in range(3):
        network(3 * pncc + 1)  # moves the norms' statistics off their starting values
    expected = network.eval()(pncc)
    torch.testing.assert_close(network.fold_norms()(pncc), expected)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())


def test_the_mask_is_causal_and_keeps_a_batch_apart():
    network, cues = MaskNetwork().eval(), torch.randn(6, 3, HOPS_PER_STEP * CUE_COUNT)
    whole, _ = network(cues, torch.zeros(1, 3, STATE_SIZE))
    assert whole.shape == (6, 3, HOPS_PER_STEP * OUTPUT_COUNT)
    state = torch.zeros(1, 1, STATE_SIZE)
    for step, expected in zip(cues[:, 1], whole[:, 1], strict=True):
        output, state = network(step[None, None], state)
        torch.testing.assert_close(output[0, 0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("frames", [10, 11])
def test_stacked_frames_make_a_convolution(stride, frames):
    dense, x = Dense(3 * 4, 5), torch.randn(2, frames, 4)
    kernel = dense.weight.reshape(3, 4, 5).permute(2, 1, 0)
    expected = functional.conv1d(x.transpose(1, 2), kernel, dense.bias, stride, padding=1).transpose(1, 2)
    torch.testing.assert_close(dense(_neighbours(x, stride)), expected)


def test_an_encoder_layer_is_torchs_own():
    ours = Layer(128).eval()
    theirs = torch.nn.TransformerEncoderLayer(128, 2, 512, 0, "gelu", batch_first=True, norm_first=True)
    attention = theirs.self_attn
    for dense, weight, bias in [
        (ours.query_key_value, attention.in_proj_weight, attention.in_proj_bias),
        (ours.merge, attention.out_proj.weight, attention.out_proj.bias),
        (ours.expand, theirs.linear1.weight, theirs.linear1.bias),
        (ours.shrink, theirs.linear2.weight, theirs.linear2.bias),
    ]:
        dense.weight.copy_(weight.T)
        dense.bias.copy_(bias)
    x = torch.randn(2, 9, 128)
    torch.testing.assert_close(ours(x), theirs(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize("frames", [16, 101, 600])
def test_the_encoder_takes_an_utterance_at_its_own_length(frames):
    network, mel = WhisperClassifier(64, 3, 7).eval(), torch.randn(2, frames, 80)
    logits = network(mel)
    assert logits.shape == (2, 7)
    torch.testing.assert_close(network(mel[1:]), logits[1:])
