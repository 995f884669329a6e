import numpy as np
import pytest

from drivetone.dsp import BAND_COUNT, HOP_SAMPLES
from drivetone.dsp.gammatone import CENTRE_HZ
from drivetone.features.mel import BIN_HZ
from drivetone.separation.beamformer import beam_weights, spread_mask

FRAMES, BINS = 200, 12


def complex_noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def test_weights_solve_the_mvdr_equations():
    rng = np.random.default_rng(0)
    spectra = complex_noise(rng, 2, FRAMES, BINS) + complex_noise(rng, 2, 1, BINS) * complex_noise(rng, FRAMES, BINS)
    share = rng.random((FRAMES, BINS), np.float32)
    speech, noise = (np.einsum("tk,itk,jtk->kij", weight**2, spectra, spectra.conj()) for weight in (share, 1 - share))
    noise += 2e-3 * np.trace(noise, axis1=1, axis2=2)[:, None, None] * np.eye(2)
    ratio = np.linalg.solve(noise, speech)
    expected = ratio @ [0.5, 0.5] / np.trace(ratio, axis1=1, axis2=2)[:, None]
    np.testing.assert_allclose(beam_weights(spectra, share), expected.conj().T, atol=1e-4)


def test_the_driver_passes_undistorted_and_a_passenger_is_cancelled():
    rng = np.random.default_rng(1)
    driver_path = np.stack([np.ones(BINS), np.exp(1j * rng.uniform(0.5, 1.2, BINS))])
    passenger_path = driver_path.conj()
    share = np.repeat([[1], [0]], FRAMES // 2, axis=0) * np.ones(BINS)
    paths = driver_path[:, None] * share + passenger_path[:, None] * (1 - share)
    weights = beam_weights((paths * complex_noise(rng, FRAMES, BINS)).astype(np.complex64), share.astype(np.float32))
    np.testing.assert_allclose((weights * driver_path).sum(axis=0), driver_path.mean(axis=0), atol=1e-3)
    assert np.abs((weights * passenger_path).sum(axis=0)).max() < 0.03


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("gain", [0, 1])
def test_identical_or_silent_channels_pass_through(gain, share):
    spectra = np.repeat(gain * complex_noise(np.random.default_rng(2), 1, FRAMES, BINS), 2, axis=0)
    weights = beam_weights(spectra, np.full((FRAMES, BINS), share, np.float32))
    np.testing.assert_allclose((weights[:, None] * spectra).sum(axis=0), spectra[0], atol=1e-3)


def test_the_mask_keeps_its_place_in_time_and_frequency():
    hop_centres = (np.arange(40)[:, None] + 0.5) * HOP_SAMPLES
    spread = spread_mask((hop_centres + CENTRE_HZ * np.ones((1, BAND_COUNT))).astype(np.float32), 60)
    frame_centres = np.arange(60)[:, None] * 160 + 200
    np.testing.assert_allclose(spread, frame_centres + np.clip(BIN_HZ, CENTRE_HZ[0], CENTRE_HZ[-1]), rtol=1e-5)
