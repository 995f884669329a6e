"""Each rewrite gives what the graph gave before it."""

import numpy as np
import onnx
import pytest
import torch

from drivetone.inference.onnx import OnnxNetwork
from drivetone_export.models.emotion.stream import StreamNetwork
from drivetone_export.models.emotion.verdict import VerdictNetwork
from drivetone_export.packaging import onnx_export


def frames(length, width):
    return np.random.default_rng(length).normal(0, 1, (length, width)).astype(np.float32)


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_pooling_by_convolution_gives_the_pooling_kernels_result_at_odd_and_even_lengths(tmp_path, monkeypatch):
    network = StreamNetwork(1).fold_norms()
    network.head = torch.nn.Identity()
    full, rewritten, plain = (tmp_path / f"{name}.onnx" for name in ("full", "rewritten", "plain"))
    onnx_export.export_classifier(network, frames(40, 60), full)
    onnx_export.quantise_convolutions(full, rewritten, [frames(40, 60)])
    monkeypatch.setattr(onnx_export, "pool_by_convolution", lambda graph: None)
    onnx_export.quantise_convolutions(full, plain, [frames(40, 60)])
    assert operators(plain).count("AveragePool") - operators(rewritten).count("AveragePool") == 4
    found, expected = OnnxNetwork(rewritten), OnnxNetwork(plain)
    for length in (16, 17, 18, 35, 64):
        ours, theirs = (own(frames(length, 60)[None])[0] for own in (found, expected))
        assert np.abs(ours - theirs).mean() < 0.01 * theirs.mean()  # a tie may be rounded the other way


def test_means_by_product_are_torchs(tmp_path):
    network = VerdictNetwork(64, 1, (0,), 1).fold_norms()
    network.head = torch.nn.Identity()
    onnx_export.export_classifier(network, frames(40, 80), path := tmp_path / "verdict.onnx")
    assert "ReduceMean" not in operators(path)
    for length in (16, 17, 301):
        mel = frames(length, 80)[None]
        np.testing.assert_allclose(OnnxNetwork(path)(mel)[0], network(torch.from_numpy(mel)).detach(), atol=1e-5)
