"""The echo canceller, on synthetic speech through random echo paths whose true echo is known."""

import numpy as np
import pytest
import soxr
from scipy.signal import fftconvolve

from drivetone.config import Config, Microphones, Playback
from drivetone.demo import read_script
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.dsp.fft import as_rows
from drivetone.echo.canceller import EchoCanceller
from drivetone.echo.volume import volume_ratio
from drivetone.pipeline import Pipeline

LENGTH = 256 * STEP_SAMPLES
DRIVER_LAG = 2  # samples by which the second microphone hears the driver later


def seconds(start, end=None):
    return slice(int(start * SAMPLE_RATE_HZ), end and int(end * SAMPLE_RATE_HZ))


def level_db(audio):
    """Of the sample-to-sample change, in which rumble counts for little."""
    return 10 * np.log10(np.mean(np.diff(audio, axis=0) ** 2) + 1e-30)


@pytest.fixture(scope="module")
def voices(demo_audio):
    """The demo's synthetic speech without its pauses, and the same backwards at another pitch."""
    turns = [turn for turn in read_script() if turn.text]
    speech = np.concatenate([demo_audio[seconds(turn.start, turn.end), 0] for turn in turns]).astype(float)
    speech *= 0.05 / speech.std()
    return np.resize(speech, LENGTH), np.resize(soxr.resample(speech[::-1], 1.2, 1), LENGTH)


def echo_of(sound, delay_ms, seed=0):
    """Through a direct path from the driver's direction, and a tail that dies in 80 ms."""
    paths = np.random.default_rng(seed).normal(0, 0.06, (1280, 2)) * np.geomspace(1, 1e-3, 1280)[:, None]
    paths[0, 0] = paths[DRIVER_LAG, 1] = 1
    return fftconvolve(np.pad(sound, (delay_ms * 16, 0))[:, None], paths, axes=0)[: len(sound)]


def driver_of(sound):
    return np.stack([sound, 0.7 * np.roll(sound, DRIVER_LAG)], axis=1)


def hiss(seed=1):
    return np.random.default_rng(seed).normal(0, 1e-4, (LENGTH, 2))


def as_input(microphones, reference):
    return microphones.astype(np.float32), reference.astype(np.float32).reshape(len(reference), -1)


def cancel(microphones, reference):
    microphones, reference = as_input(microphones, reference)
    return EchoCanceller(reference.shape[1]).process(microphones, reference)


def removed_db(echo, out, span):
    return level_db(echo[span]) - level_db(out[span])


@pytest.mark.parametrize("delay_ms", [0, 16, 77, 200])
def test_echo_at_any_delay_is_gone_within_a_second(voices, delay_ms):
    echo = echo_of(voices[0], delay_ms)
    out = cancel(echo + hiss(), voices[0])
    assert removed_db(echo, out, seconds(1, 2)) > 20
    assert removed_db(echo, out, seconds(4)) > 25


def test_stereo_playback_needs_both_channels(voices):
    echo = echo_of(voices[0], 40) + echo_of(voices[1], 41, seed=2)
    assert removed_db(echo, cancel(echo + hiss(), np.stack(voices, axis=1)), seconds(3)) > 20
    assert removed_db(echo, cancel(echo + hiss(), voices[0]), seconds(3)) < 10


def test_one_programme_on_both_channels_is_the_same_as_mono(voices):
    heard = echo_of(voices[0], 40) + hiss()
    np.testing.assert_allclose(cancel(heard, np.stack([voices[0]] * 2, axis=1)), cancel(heard, voices[0]), atol=1e-6)


def test_stereo_after_one_programme_on_both_channels_makes_no_blast(voices):
    played = np.stack(voices, axis=1)
    played[seconds(0, 4), 1] = played[seconds(0, 4), 0]
    echo = echo_of(played[:, 0], 30) + echo_of(played[:, 1], 30, seed=2)
    out = cancel(echo + hiss(), played)
    assert np.abs(out).max() < 2 * np.abs(echo).max()
    assert removed_db(echo, out, seconds(6)) > 15


def test_a_driver_who_talks_over_it_keeps_their_waveform_and_their_cues(voices):
    driver, late = driver_of(voices[1]), seconds(5)
    driver[seconds(0, 4)] = 0
    out = cancel(driver + echo_of(voices[0], 120) + hiss(), voices[0])
    assert level_db(driver[late]) - level_db((out - driver)[late]) > 12
    gains = [np.dot(out[late, side], driver[late, side]) / np.sum(driver[late, side] ** 2) for side in range(2)]
    assert abs(20 * np.log10(gains[0] / gains[1])) < 0.2
    assert np.argmax([np.dot(np.roll(out[late, 0], lag), out[late, 1]) for lag in range(-8, 9)]) - 8 == DRIVER_LAG


def test_it_converges_while_the_driver_talks(voices):
    driver, echo = driver_of(voices[1]), echo_of(voices[0], 60)
    driver[seconds(6)] = 0
    assert removed_db(echo, cancel(driver + echo + hiss(), voices[0]), seconds(6.3, 7.3)) > 15


@pytest.mark.parametrize("gain", [0.2, 4])
def test_a_volume_change_is_followed_at_once(voices, gain):
    echo = echo_of(voices[0], 60)
    echo[seconds(4)] *= gain
    assert removed_db(echo, cancel(echo + hiss(), voices[0]), seconds(4.1, 4.6)) > 20


def test_a_prediction_far_under_the_error_is_no_reason_to_turn_the_paths_up():
    spectra = as_rows(np.fft.rfft(np.random.default_rng(0).normal(size=(2, 1024))))
    assert volume_ratio(2 * spectra, spectra) == pytest.approx(3)
    assert volume_ratio(spectra, 1e-6 * spectra) == 1


@pytest.mark.parametrize(("before_ms", "after_ms"), [(20, 180), (150, 30), (60, 61)])
def test_a_jump_in_delay_is_followed(voices, before_ms, after_ms):
    echo = echo_of(voices[0], before_ms)
    echo[seconds(4)] = echo_of(voices[0], after_ms)[seconds(4)]
    assert removed_db(echo, cancel(echo + hiss(), voices[0]), seconds(4.5, 5.5)) > 18


def test_a_muted_amplifier_leaves_no_ghost_and_spares_the_driver(voices):
    heard, driver = echo_of(voices[0], 60), driver_of(voices[1])
    heard[seconds(4)] = 0
    heard[seconds(6)] = driver[seconds(6)]
    out = cancel(heard + hiss(), voices[0])
    assert level_db(out[seconds(4.2, 6)]) < level_db(hiss()) + 6
    assert level_db(driver[seconds(6)]) - level_db((out - driver)[seconds(6)]) > 25


@pytest.mark.parametrize("value", [0, 1 / 32768, np.nan])
def test_a_silent_reference_changes_no_sample(voices, value):
    heard = (driver_of(voices[1]) + hiss()).astype(np.float32)
    np.testing.assert_array_equal(cancel(heard, value * np.sign(hiss(2)[:, 0])), heard)


@pytest.mark.parametrize("kind", ["speech", "noise", "tone", "constant"])
def test_an_unrelated_reference_leaves_the_driver_alone(voices, kind):
    """Even one who is talking as it starts, when the canceller is quickest to suspect an echo."""
    tone = 0.5 * np.sin(np.arange(LENGTH) * 0.2)
    reference = {"speech": voices[0], "noise": 1000 * hiss(5)[:, 0], "tone": tone, "constant": np.ones(LENGTH)}[kind]
    heard = (driver_of(voices[1]) + hiss()).astype(np.float32)
    assert removed_db(heard, cancel(heard, reference) - heard, seconds(2)) > 20


def test_microphones_pass_unchanged_again_after_the_playback_stops(voices):
    played = np.where(np.arange(LENGTH) < 3 * SAMPLE_RATE_HZ, voices[0], 0)
    heard = (driver_of(voices[1]) + echo_of(played, 200) + hiss()).astype(np.float32)
    np.testing.assert_array_equal(cancel(heard, played)[seconds(3.5)], heard[seconds(3.5)])


@pytest.mark.parametrize(("input_gain", "reference_gain"), [(2**-10, 8), (8, 2**-6)])
def test_gains_do_not_matter(voices, input_gain, reference_gain):
    heard = echo_of(voices[0], 90) + 0.5 * driver_of(voices[1]) + hiss()
    scaled = cancel(input_gain * heard, reference_gain * voices[0]) / input_gain
    np.testing.assert_allclose(scaled, cancel(heard, voices[0]), atol=1e-5)


def test_the_loudest_reference_against_muted_microphones_does_not_overflow(voices):
    echo = echo_of(voices[0], 30)
    microphones, reference = echo + hiss(), voices[0].copy()
    microphones[seconds(0, 1)] = 0
    reference[seconds(0, 0.5)] = 1e5 * (-1) ** np.arange(SAMPLE_RATE_HZ // 2)
    assert np.isfinite(out := cancel(microphones, reference)).all()
    assert removed_db(echo, out, seconds(6)) > 15


def test_bad_samples_and_digital_silence_do_no_lasting_harm(voices):
    echo, reference = echo_of(voices[0], 50), voices[0].copy()
    reference[[20_000, 21_000, 22_000]] = np.nan, np.inf, 1e30
    heard = echo + hiss()
    heard[seconds(2, 3)] = 0
    out = cancel(heard, reference)
    assert np.abs(out).max() < 2 * np.abs(heard).max()
    assert removed_db(echo, out, seconds(5)) > 20


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_broken_playback_channel_counts_as_silent_and_spares_the_other(voices, channel, bad):
    echo, played = echo_of(voices[0], 50), np.stack([voices[0]] * 2, axis=1)
    played[:, channel] = bad
    assert removed_db(echo, cancel(echo + hiss(), played), seconds(4)) > 25


@pytest.mark.parametrize("reference_count", [1, 2])
def test_any_split_and_a_reset_give_the_same_output(voices, reference_count):
    played = np.stack(voices, axis=1)[:, :reference_count].copy()
    played[seconds(2, 3)] = 0
    echo = echo_of(played.sum(axis=1), 30)
    echo[seconds(7.9)] = 0  # so that it is reset in the middle of a search
    microphones, reference = as_input(echo + hiss(), played)
    untouched, canceller = microphones.copy(), EchoCanceller(reference_count)
    whole = canceller.process(microphones, reference)
    canceller.reset()
    cuts = STEP_SAMPLES * np.sort(np.random.default_rng(reference_count).integers(0, 257, 120))  # some are empty
    pieces = map(canceller.process, np.split(microphones, cuts), np.split(reference, cuts))
    np.testing.assert_array_equal(np.concatenate(list(pieces)), whole)
    np.testing.assert_array_equal(microphones, untouched)
    assert whole.dtype == np.float32


def test_the_pipeline_hears_the_driver_and_not_a_loudspeaker_in_the_same_direction(voices, lite_bundle):
    driver = driver_of(voices[1][::-1])
    driver[seconds(0, 6)] = 0
    audio = np.hstack(as_input(echo_of(voices[0], 100) + driver + 10 * hiss(), voices[0]))
    microphones = Microphones(driver_delay_us=-DRIVER_LAG * 62.5)

    def spoken(playback):
        pipeline = Pipeline(Config(microphones=microphones, playback=playback), bundle=lite_bundle)
        events = pipeline.process(audio) + pipeline.flush()
        return [(event.start, event.end) for event in events if event.type == "emotion" and event.final]

    assert sum(min(end, 6) - start for start, end in spoken(None) if start < 6) > 3
    with_reference = spoken(Playback(channels=(2,)))
    assert with_reference and all(start > 5.8 for start, _ in with_reference)
