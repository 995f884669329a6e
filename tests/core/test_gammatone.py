import numpy as np
import pyfar
import pytest
from scipy import signal

from drivetone.dsp import BAND_COUNT, HOP_SAMPLES, SAMPLE_RATE_HZ
from drivetone.dsp.gammatone import CENTRE_HZ, GAINS, POLES, BandCovariance, WeightedBands, design
from drivetone.dsp.resynthesis import DELAY_SAMPLES, Resynthesiser

HOPS = 16
OPEN = np.ones((HOPS, BAND_COUNT), np.float32)
TIME_S = np.arange(HOPS * HOP_SAMPLES) / SAMPLE_RATE_HZ


def impulse_response(stage):
    """Gains rise from zero over the first hop, so the impulse comes after it."""
    impulse = np.zeros(HOPS * HOP_SAMPLES, np.float32)
    impulse[HOP_SAMPLES] = 1
    return stage.process(impulse, OPEN)[HOP_SAMPLES:]


def complex_bands(audio):
    sections = [np.tile([1, 0, 0, 1, -pole, 0], (4, 1)) for pole in POLES]
    return GAINS * np.stack([signal.sosfilt(band, audio.astype(complex)) for band in sections], axis=1)


def level_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float)))


def test_centres_are_even_in_erb_rate():
    erb_rate = 9.265 * np.log(1 + CENTRE_HZ / (24.7 * 9.265))
    assert CENTRE_HZ[[0, -1]] == pytest.approx([100, 7500])
    assert np.ptp(np.diff(erb_rate)) < 1e-9


def test_design_agrees_with_pyfar():
    bank = pyfar.dsp.filter.GammatoneBands([80, 7600], sampling_rate=SAMPLE_RATE_HZ)
    poles, gains = design(bank.frequencies)
    np.testing.assert_allclose(poles, bank.coefficients, rtol=1e-12)
    np.testing.assert_allclose(gains, bank.normalizations, rtol=1e-9)


@pytest.mark.parametrize("factor", [1, -1j], ids=["real", "imaginary"])
def test_impulse_response_is_the_closed_form(factor):
    heard = impulse_response(WeightedBands(np.full(BAND_COUNT, factor, complex)))
    n = np.arange(len(heard))[:, None]
    exact = (factor * GAINS * (n + 1) * (n + 2) * (n + 3) / 6 * POLES**n).real
    assert (np.abs(heard - exact).max(axis=0) < 1e-4 * np.abs(exact).max(axis=0)).all()


def test_passbands_agree_with_scipy():
    heard = impulse_response(WeightedBands(np.ones(BAND_COUNT, complex)))
    for centre_hz, response in zip(CENTRE_HZ[CENTRE_HZ < 5000], heard.T, strict=False):
        hz = centre_hz + np.linspace(-1, 1, 9) * 1.019 * (24.7 + centre_hz / 9.265)
        taps, _ = signal.gammatone(centre_hz, "fir", numtaps=4000, fs=SAMPLE_RATE_HZ)
        ours, theirs = (np.abs(signal.freqz(h, worN=hz, fs=SAMPLE_RATE_HZ)[1]) for h in (response, taps))
        np.testing.assert_allclose(20 * np.log10(ours / theirs), 0, atol=0.1)


def test_covariances_are_those_of_the_complex_bands():
    pair = np.random.default_rng(0).normal(0, 0.1, (HOPS * HOP_SAMPLES, 2)).astype(np.float32)
    a, b = (complex_bands(channel)[3::4].reshape(HOPS, -1, BAND_COUNT) for channel in pair.T)
    cross = a * b.conj()
    expected = np.stack([np.abs(a) ** 2, np.abs(b) ** 2, cross.real, cross.imag], axis=1).mean(axis=2)
    scale = expected[:, :2].mean(axis=(0, 1))
    np.testing.assert_allclose(BandCovariance().process(pair) / scale, expected / scale, atol=1e-3)


def test_silence_leaves_no_denormal_numbers_in_the_filters():
    bank, pair = BandCovariance(), np.zeros((400 * HOP_SAMPLES, 2), np.float32)
    pair[0] = 1
    bank.process(pair)
    states = np.abs(bank._work[: -4 * BAND_COUNT])
    assert states[states > 0].min() >= np.finfo(np.float32).tiny


def test_resynthesis_is_nearly_a_pure_delay():
    response = impulse_response(Resynthesiser())
    hz = np.geomspace(150, 7000, 500)
    spectrum = signal.freqz(response, worN=hz, fs=SAMPLE_RATE_HZ)[1]
    error = spectrum - np.exp(-2j * np.pi * hz * DELAY_SAMPLES / SAMPLE_RATE_HZ)
    assert np.abs(response).argmax() == DELAY_SAMPLES
    ripple_db = np.abs(20 * np.log10(np.abs(spectrum)))
    assert ripple_db[hz > 300].max() < 1
    assert ripple_db.max() < 1.5  # the lowest bands peak later than the delay allows
    assert level_db(np.abs(error[hz > 500])) < -20


def test_closed_bands_take_out_their_tone_and_leave_another():
    low, high = (np.sin(2 * np.pi * hz * TIME_S).astype(np.float32) for hz in (500, 4000))
    heard = Resynthesiser().process(low + high, OPEN * (CENTRE_HZ > 1500))
    settled = slice(4 * HOP_SAMPLES, None)
    amplitudes = np.abs(np.fft.rfft(heard[settled], norm="forward")) * 2
    at_low, at_high = np.interp([500, 4000], np.fft.rfftfreq(len(heard[settled]), 1 / SAMPLE_RATE_HZ), amplitudes)
    assert at_low < 0.01
    assert at_high == pytest.approx(1, abs=0.1)


def test_a_gain_changes_without_a_click():
    tone, gains = np.sin(2 * np.pi * 1000 * TIME_S).astype(np.float32), OPEN.copy()
    gains[HOPS // 2 :] = 0
    heard = Resynthesiser().process(tone, gains)[4 * HOP_SAMPLES :]
    splatter = signal.sosfilt(signal.butter(8, 3000, "high", fs=SAMPLE_RATE_HZ, output="sos"), heard)[200:]
    assert np.abs(splatter).max() < 0.03
    assert not heard[-4 * HOP_SAMPLES :].round(5).any()
