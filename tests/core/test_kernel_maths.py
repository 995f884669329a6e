"""The kernels' own transforms and logarithms, against NumPy's."""

import numpy as np
import pytest

from drivetone.dsp import fft
from drivetone.dsp.logarithms import exp, log


def test_the_forward_transform_is_numpys():
    frames = np.random.default_rng(0).standard_normal((2, fft.FRAME_SAMPLES), np.float32)
    fft.forward(frames, rows := np.empty((2, 2 * fft.BIN_COUNT), np.float32))
    np.testing.assert_allclose(rows, fft.as_rows(np.fft.rfft(frames.astype(float))), atol=3e-5)


@pytest.mark.parametrize("silent", [0, 1])
def test_a_silent_frame_takes_nothing_from_the_other(silent):
    frames = np.random.default_rng(0).standard_normal((2, fft.FRAME_SAMPLES), np.float32)
    frames[silent] = 0
    fft.forward(frames, rows := np.empty((2, 2 * fft.BIN_COUNT), np.float32))
    assert [row.any() for row in rows] == [silent != 0, silent != 1]


@pytest.mark.parametrize("length", [fft.FRAME_SAMPLES, fft.FRAME_SAMPLES // 2])
def test_the_inverse_is_numpys_for_any_spectrum(length):
    spectra = np.random.default_rng(0).normal(size=(2, 2 * fft.BIN_COUNT)).view(complex)
    fft.inverse(fft.as_rows(spectra), frames := np.empty((2, length), np.float32))
    np.testing.assert_allclose(frames, np.fft.irfft(spectra)[:, -length:], atol=1e-7)


def test_logarithms_hold_over_the_whole_range():
    powers = np.geomspace(2e-38, 1e37, 20_001, dtype=np.float32)
    logs = np.log(powers.astype(float))
    np.testing.assert_allclose(list(map(log, powers)), logs, rtol=2e-7, atol=2e-7)
    np.testing.assert_allclose(list(map(exp, logs.astype(np.float32))), powers, rtol=1e-5)
