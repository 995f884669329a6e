import librosa
import numpy as np
import pytest
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.features.mel import log_mel, mel_weights, spectrogram


@pytest.fixture(scope="module")
def speech(demo_audio):
    return demo_audio[SAMPLE_RATE_HZ : 4 * SAMPLE_RATE_HZ, 0].copy()


def frames_of(audio):
    return log_mel(np.abs(spectrogram(audio)) ** 2)


def test_weights_are_librosas():
    np.testing.assert_allclose(mel_weights().T, librosa.filters.mel(sr=SAMPLE_RATE_HZ, n_fft=400, n_mels=80), atol=1e-7)


def test_frames_are_whispers_at_a_fixed_level(speech):
    windows = np.array([speech[start : start + 400] for start in range(0, len(speech) - 399, 160)])
    power = np.abs(np.fft.rfft(windows * signal.get_window("hann", 400))) ** 2
    mel = power @ librosa.filters.mel(sr=SAMPLE_RATE_HZ, n_fft=400, n_mels=80).T
    expected = (np.log10(mel * 0.01 / mel[:, 8:].mean() + 1e-7) + 4) / 4
    np.testing.assert_allclose(frames_of(speech), expected, atol=1e-3)


@pytest.mark.parametrize("gain", [1e-4, 100])
def test_frames_do_not_depend_on_gain(speech, gain):
    np.testing.assert_allclose(frames_of(speech * np.float32(gain)), frames_of(speech), atol=1e-3)


def test_silence_gives_the_floor():
    frames = frames_of(np.zeros(1600, np.float32))
    assert frames.dtype == np.float32
    np.testing.assert_allclose(frames, -0.75, atol=1e-6)
