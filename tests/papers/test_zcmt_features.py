from itertools import pairwise

import librosa
import numpy as np
import pytest
from scipy import signal

from drivetone_export.papers.zcmt.bank import CENTRES_HZ, EDGES_HZ, ERBS_HZ, RATE_HZ, bands_of
from drivetone_export.papers.zcmt.histogram import HOP_SAMPLES, histogram, periods, teager_energy
from drivetone_export.papers.zcmt.patterns import normalised, patterns_of, teo_frames


def tone(hz, amplitude=1000.0):
    return (amplitude * np.cos(2 * np.pi * hz / RATE_HZ * np.arange(RATE_HZ // 2) + 0.3)).astype(np.float32)


def tone_energy(hz, amplitude=1000.0):
    return (amplitude * np.sin(2 * np.pi * hz / RATE_HZ)) ** 2


def noise(seed, length=2000):
    return np.random.default_rng(seed).normal(0, 1000, length).astype(np.float32)


def test_the_bank_has_the_known_centres_and_widths():
    centres_hz = [200, 264, 340, 429, 534, 657, 802, 972, 1173, 1408, 1685, 2011, 2395, 2846, 3376, 4000]
    erbs_hz = [47, 54, 61, 70, 80, 93, 107, 125, 147, 172, 204, 242, 288, 345, 415, 502]
    np.testing.assert_allclose(CENTRES_HZ, centres_hz, atol=1)
    np.testing.assert_allclose(ERBS_HZ, erbs_hz, atol=1)


def test_each_filter_has_no_delay_and_is_two_erbs_wide():
    responses = bands_of(signal.unit_impulse(601, "mid", np.float32))
    np.testing.assert_allclose(responses, responses[:, ::-1], atol=1e-6)
    for response, centre_hz, erb_hz in zip(responses, CENTRES_HZ, ERBS_HZ, strict=True):
        hz = centre_hz + np.array([0, -erb_hz, erb_hz, erb_hz + 100])
        assert np.abs(signal.freqz(response, worN=hz, fs=RATE_HZ)[1]) == pytest.approx([1, 0.5, 0.5, 0], abs=0.07)


@pytest.mark.parametrize("hz", [200, 1234, 4000])
def test_teager_energy_of_a_tone(hz):
    assert teager_energy(tone(hz))[1:-1] == pytest.approx(tone_energy(hz), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_crossings_agree_with_librosa_and_peaks_lie_between_them(seed):
    x = noise(seed)
    after = np.flatnonzero(librosa.zero_crossings(x, pad=False) & (x >= 0))
    crossings, peaks = periods(x)
    exact = [np.interp(0, x[n - 1 : n + 1], [n - 1, n]) for n in after]
    assert crossings == pytest.approx(exact, abs=1 / 128 + 1e-6)
    assert not np.any(crossings * 64 % 1)
    assert list(peaks) == [a + np.abs(x[a:b]).argmax() for a, b in pairwise(after)]


@pytest.mark.parametrize("band", range(16))
def test_a_tone_votes_for_its_own_bin_once_a_period(band):
    hz = CENTRES_HZ[band]
    bands = np.zeros((16, RATE_HZ // 2), np.float32)
    bands[band] = tone(hz)
    counts = histogram(bands)[10:]
    assert counts[:, band].sum() > 0.9 * counts.sum()  # linear interpolation errs at under three samples a period
    votes = counts.sum(axis=1) / np.log1p(tone_energy(hz))
    assert votes == pytest.approx(votes.round(), abs=0.01)
    assert set(votes.round()) <= ({9, 10} if band < 15 else {7, 8, 9, 10})  # and can pass the top edge
    assert histogram(bands_of(tone(hz)))[10:-10].sum(axis=0).argmax() == band


@pytest.mark.parametrize("seed", range(3))
def test_the_histogram_is_the_sum_that_defines_it(seed):
    bands = bands_of(noise(seed))
    expected = np.zeros((bands.shape[1] // HOP_SAMPLES, 16))
    for band, centre_hz in zip(bands, CENTRES_HZ, strict=True):
        crossings, peaks = periods(band)
        weights = np.log1p(teager_energy(band)[peaks].clip(0))
        for frame in range(len(expected)):
            end = (frame + 1) * HOP_SAMPLES
            inside = (crossings[:-1] >= end - 10 * RATE_HZ / centre_hz) & (crossings[1:] <= end)
            expected[frame] += np.histogram(RATE_HZ / np.diff(crossings), EDGES_HZ, weights=inside * 1.0 * weights)[0]
    np.testing.assert_allclose(histogram(bands), expected, atol=1e-4)


def test_the_ablations_hear_between_the_windows_and_keep_a_vote_in_its_band():
    bands = np.zeros((16, RATE_HZ // 2), np.float32)
    bands[14] = tone(CENTRES_HZ[12])
    assert histogram(bands).sum(axis=0).argmax() == 12
    assert np.flatnonzero(histogram(bands, by_frequency=False).sum(axis=0)).tolist() == [14]
    steady = histogram(bands, least_window_samples=2 * HOP_SAMPLES)
    assert steady[5:].mean() == pytest.approx(histogram(bands)[5:].mean(), rel=0.2)
    bands[:, np.arange(bands.shape[1]) % HOP_SAMPLES > 50] = 0
    assert not histogram(bands).any() and histogram(bands, least_window_samples=2 * HOP_SAMPLES).any()


def test_a_bin_compressed_after_summing_holds_the_logarithm_of_ten_periods_energy():
    bands = np.zeros((16, RATE_HZ // 2), np.float32)
    bands[5] = tone(CENTRES_HZ[5])
    found = histogram(bands, sum_first=True)[10:, 5]
    assert found == pytest.approx(np.log1p(9.5 * tone_energy(CENTRES_HZ[5])), abs=0.06)


def test_the_teo_baseline_gives_a_tones_energy_in_its_band():
    frames = teo_frames(bands_of(tone(CENTRES_HZ[7])))[5:-5]
    assert set(frames.argmax(axis=1)) == {7}
    assert frames[:, 7] == pytest.approx(np.log1p(tone_energy(CENTRES_HZ[7])), abs=0.01)


@pytest.mark.parametrize("frame_count", [2, 64, 300])
def test_time_is_normalised_linearly(frame_count):
    ramp = np.outer(np.linspace(0, 7, frame_count), np.ones(16))
    assert normalised(ramp).reshape(64, 16)[:, 3] == pytest.approx(np.linspace(0, 1, 64))


@pytest.mark.parametrize("audio", [noise(0, 1600) / 4000, np.ones(1600), np.zeros(1600), noise(1, 40_000) / 1e12])
def test_any_audio_gives_whole_patterns(audio):
    patterns = patterns_of(audio.astype(np.float32))
    assert patterns.shape == (3, 1024)
    assert np.abs(patterns).max() <= 1
