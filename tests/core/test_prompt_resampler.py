"""The live stream's resampler, against tones worked out exactly."""

import numpy as np
import pytest

from drivetone.dsp.prompt_resampler import DELAY_S, PromptResampler


def tones(hz, rate_hz, count, late_s=0):
    return np.sin(2 * np.pi * np.outer(np.arange(count) / rate_hz - late_s, hz)).astype(np.float32)


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 22_050, 32_000, 44_100, 44_101, 48_000, 96_000, 384_000])
def test_the_band_comes_through_unchanged_and_4_ms_late(rate_hz):
    hz = [50, 1000, min(rate_hz, 16_000) / 2 - 500]
    out = PromptResampler(rate_hz, 3).process(tones(hz, rate_hz, rate_hz))
    np.testing.assert_allclose(out[128:], tones(hz, 16_000, 16_000, DELAY_S)[128:], atol=3e-3)


@pytest.mark.parametrize("rate_hz", [44_100, 48_000])
def test_nothing_folds_down_from_above_the_band(rate_hz):
    out = PromptResampler(rate_hz, 3).process(tones([8100, 12_000, 20_000], rate_hz, rate_hz))
    assert np.abs(out[128:]).max() < 10 ** (-65 / 20)


def test_every_block_is_answered_in_full():
    resampler, sizes = PromptResampler(44_100, 2), np.random.default_rng(0).integers(0, 300, 200)
    made = [len(resampler.process(np.zeros((size, 2), np.float32))) for size in sizes]
    np.testing.assert_array_equal(np.cumsum(made), np.ceil(np.cumsum(sizes) * 160 / 441))
