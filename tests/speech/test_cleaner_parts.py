"""The cleaner's transform, beams and training, each against an independent answer."""

import numpy as np
import pytest
import torch

from drivetone.dsp import STEP_SAMPLES
from drivetone.dsp.fft import BIN_COUNT
from drivetone.enhancement.beams import BEAM_COUNT, DRIVER, PASSENGER, SOURCE_COUNT, TAP_COUNT, Beams
from drivetone.enhancement.cues import CUE_COUNT, GROUP_COUNT, GROUP_WIDTHS
from drivetone.enhancement.spectra import Analysis, Synthesis
from drivetone_export.models.enhancement.loss import speech_loss
from drivetone_export.models.enhancement.network import SpeechNetwork, blank_memories
from drivetone_export.models.enhancement.training import excerpts_loss, export_speech_network, heard
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Scene


@pytest.mark.parametrize("advance", [0, 5, 16])
def test_synthesis_undoes_analysis(advance):
    audio = np.random.default_rng(0).normal(size=(6 * STEP_SAMPLES, 2)).astype(np.float32)
    analysis, synthesis, lag = Analysis(), Synthesis(), STEP_SAMPLES - advance
    out = np.concatenate([synthesis.process(analysis.process(step)[0], advance) for step in np.split(audio, 6)])
    np.testing.assert_allclose(out[lag:], audio[:-lag, 0], atol=1e-5)


def test_the_groups_hold_every_bin():
    assert GROUP_WIDTHS.sum() == BIN_COUNT


def test_beams_part_two_sources_that_were_each_heard_alone():
    rng, beams = np.random.default_rng(0), Beams()

    def drawn(*shape):
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)

    paths, units = drawn(2, TAP_COUNT, BIN_COUNT), np.ones((SOURCE_COUNT, BIN_COUNT), np.float32)
    for source in (DRIVER, PASSENGER) * 20:
        spectra, weights = paths[source] * drawn(BIN_COUNT), np.zeros_like(units)
        weights[source] = 1
        beams.learn(spectra, spectra[0] * (source == DRIVER), weights, units)
    driver, passenger = beams.process(paths[DRIVER]), beams.process(paths[PASSENGER])
    assert driver.shape == (BEAM_COUNT, BIN_COUNT)
    for left_over in (driver[0] - paths[DRIVER, 0], passenger[0], driver[3], passenger[4]):
        assert np.mean(np.abs(left_over) ** 2) < 1e-4
    assert min(np.mean(np.abs(kept) ** 2) for kept in (driver[4], passenger[3])) > 0.5


def test_the_exported_network_frame_by_frame_equals_torch_on_the_whole(tmp_path):
    torch.manual_seed(0)
    network, cues = SpeechNetwork().eval(), torch.randn(1, CUE_COUNT, 9, GROUP_COUNT)
    torch.nn.init.normal_(network.head.weight, std=0.3)
    exported, expected = export_speech_network(network, tmp_path / "n.onnx"), network(cues, *blank_memories(1))[0]
    memories = [memory.contiguous().numpy() for memory in blank_memories(1)]
    for frame in range(9):
        output, *memories = exported(cues[:, :, frame : frame + 1].contiguous().numpy(), *memories)
        np.testing.assert_allclose(output[:, :, 0], expected[:, :, frame].detach(), atol=1e-4)


def test_the_loss_prefers_the_candidate_that_is_the_driver():
    spectra = torch.randn(1, 5, 2, 20, GROUP_COUNT, generator=torch.Generator().manual_seed(0))
    spectra[:, 2] = spectra[:, -1]
    choices = torch.eye(5)[:4, None, :, None, None].repeat(1, 1, 1, 20, GROUP_COUNT)
    choices[:, :, -1] = 0.5
    assert np.argmin([speech_loss(choice, spectra) for choice in choices]) == 2


def test_the_network_learns_from_a_drive_heard_through_it(demo_audio, lite_bundle, tmp_path):
    rng, network = np.random.default_rng(0), SpeechNetwork()
    scene = Scene(simulate_cabin(rng), rng)
    scene.say("driver", 4000, demo_audio[32_000:48_000, 0], 0, None)
    recording = scene.record(0.5 * car_noise(rng, 24_000, scene.cabin.spacing_m))
    example = heard(recording, lite_bundle.networks["mask"], export_speech_network(network, tmp_path / "n.onnx"), rng)
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-3), []
    for _ in range(10):
        optimiser.zero_grad()
        losses.append(excerpts_loss(network, [example]))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] - 0.2
