import numpy as np
import pyroomacoustics
import pytest
import soundfile
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone_export.corpora.library import Library
from drivetone_export.recipe import Recipe
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.drives import mixed_drive
from drivetone_export.scenes.manners import sung, whispered
from drivetone_export.scenes.noise import car_noise, diffuse_pair, harmonics, signal_sound
from drivetone_export.scenes.pitch import pitch_track
from drivetone_export.scenes.scene import Scene
from drivetone_export.scenes.sessions import session_drive
from drivetone_export.scenes.spectra import a_weighting_db, at_level, equalised, frame_powers
from drivetone_export.scenes.stretch import stretch
from drivetone_export.scenes.voices import raised, shifted, spoken

SECOND = SAMPLE_RATE_HZ


def tone(hz, length=SECOND):
    return np.sin(2 * np.pi * hz * np.arange(length) / SAMPLE_RATE_HZ).astype(np.float32)


def pitch_hz(audio):
    return np.abs(np.fft.rfft(audio * np.hanning(len(audio)), 4 * SECOND)).argmax() / 4


def level_db(audio):
    return 10 * np.log10(frame_powers(audio).mean())


def first_is_late_us(response):
    """By the direct sound alone."""
    direct = response[:, : np.flatnonzero(np.abs(response).max(axis=0) > 0.4 * np.abs(response).max())[0] + 14]
    return 1e6 * pyroomacoustics.experimental.tdoa(*direct, interp=16, fs=SAMPLE_RATE_HZ, phat=False)


@pytest.fixture(scope="module")
def cabins():
    return [simulate_cabin(np.random.default_rng(seed)) for seed in range(16)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Each clip is half a second of silence, a second of buzz, and silence again."""
    folder = tmp_path_factory.mktemp("corpus")
    for hz in (110, 170, 230):
        soundfile.write(folder / f"{hz}.wav", np.pad(0.3 * np.sign(tone(hz)), SECOND // 2), SAMPLE_RATE_HZ)
    (folder / "list.csv").write_text("path,emotion\n110.wav,sad\n170.wav,\n230.wav,angry\n")
    corpora = [{"name": "buzz", "path": "list.csv"}]
    return Library(
        Recipe(corpora=corpora, start_from="lite", stream={"epochs": 1, "learning_rate": 1}), folder, "train"
    )


@pytest.mark.parametrize("spacing_m", [0.04, 0.2])
def test_diffuse_noise_has_the_coherence_of_a_diffuse_field(spacing_m):
    pair = diffuse_pair(np.random.default_rng(0).normal(size=(2, 20 * SECOND)), spacing_m)
    hz, cross = signal.csd(*pair, SAMPLE_RATE_HZ, detrend=False)
    powers = signal.welch(pair, SAMPLE_RATE_HZ, detrend=False)[1]
    angle = 2 * np.pi * hz[1:] * spacing_m / 343
    np.testing.assert_allclose((cross / np.sqrt(powers.prod(axis=0)))[1:], np.sin(angle) / angle, atol=0.07)
    np.testing.assert_allclose(powers[1] / powers[0], 1, atol=0.15)


def test_a_weighting_matches_the_standards_table():
    assert a_weighting_db(np.array([63.1, 100, 1000, 3981, 7943])) == pytest.approx([-26.2, -19.1, 0, 1, -1.1], abs=0.1)


def test_levels_are_a_weighted_powers():
    assert level_db(tone(1000)) == pytest.approx(-3.01, abs=0.05)
    assert level_db(tone(250)) == pytest.approx(-3.01 - 8.6, abs=0.2)
    assert np.mean(at_level(tone(1000), -20) ** 2) == pytest.approx(0.01, rel=0.02)


def test_equalising_shifts_no_phase():
    louder = equalised(tone(1000) + tone(4000), lambda hz: np.where(hz < 2000, 20, -80))
    np.testing.assert_allclose(louder[2000:-2000], 10 * tone(1000)[2000:-2000], atol=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_car_noise_is_mostly_rumble_at_a_known_level(seed):
    noise = car_noise(np.random.default_rng(seed), 3 * SECOND, 0.08)
    hz, power = signal.welch(noise[0], SAMPLE_RATE_HZ)
    assert noise.shape == (2, 3 * SECOND)
    assert level_db(noise) == pytest.approx(0, abs=0.01)
    assert power[hz < 500].mean() > 10 * power[hz > 4000].mean()


def test_signal_sounds_are_finite_and_audible():
    sounds = [signal_sound(np.random.default_rng(seed)) for seed in range(20)]
    assert all(np.isfinite(sound).all() and np.abs(sound).max() > 0.01 for sound in sounds)


def test_solafs_at_speed_one_returns_its_input():
    noise = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    np.testing.assert_array_equal(stretch(noise, 1), noise)


@pytest.mark.parametrize("speed", [0.5, 0.87, 1.3, 2])
def test_solafs_keeps_pitch_and_level(speed):
    stretched = stretch(tone(137), speed)
    assert len(stretched) == pytest.approx(SECOND / speed, abs=1)
    assert pitch_hz(stretched) == pytest.approx(137, abs=0.5)
    assert np.abs(signal.hilbert(stretched[:-1500]))[500:-500] == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("length", [0, 1, 319])
def test_solafs_takes_less_than_a_window(length):
    assert len(stretch(tone(200, length), 0.5)) == 2 * length


@pytest.mark.parametrize(("pitch", "speed"), [(1.25, 1), (0.8, 1.2), (1.1, 1.1)])
def test_pitch_and_speed_shift_separately(pitch, speed):
    voice = shifted(tone(200), pitch, speed)
    assert (pitch_hz(voice), len(voice)) == pytest.approx((200 * pitch, SECOND / speed), rel=0.005)


def test_a_raised_voice_is_higher_slower_and_louder():
    voice = raised(tone(200), 1)
    assert (pitch_hz(voice), len(voice), voice[:-1000].std()) == pytest.approx((224.5, SECOND / 0.92, 1.41), rel=0.02)


def test_a_clip_loses_its_outer_silence(library):
    assert len(spoken(library.speech[0], np.random.default_rng(0))) / SECOND == pytest.approx(1.06, abs=0.06)


def test_a_cabins_stated_direction_is_where_the_driver_is_heard(cabins):
    errors_us = [abs(first_is_late_us(cabin.response("driver")) - cabin.driver_delay_us) for cabin in cabins]
    assert np.median(errors_us) < 10
    assert np.percentile(errors_us, 85) < 40  # a roof a few centimetres away blurs some


def test_cabins_cover_both_driving_sides_and_all_spacings(cabins):
    assert {np.sign(cabin.driver_azimuth_deg) for cabin in cabins} == {-1, 1}
    assert min(cabin.spacing_m for cabin in cabins) < 0.05 < 0.16 < max(cabin.spacing_m for cabin in cabins)


@pytest.mark.parametrize("one_microphone", [False, True])
def test_only_the_driver_is_wanted_unless_the_seat_cannot_be_known(cabins, one_microphone):
    scene = Scene(cabins[0], np.random.default_rng(0), one_microphone)
    voice = np.random.default_rng(1).normal(size=SECOND // 2).astype(np.float32)
    scene.say("driver", 0, voice, 0, None)
    scene.say("passenger", SECOND, voice, 0, None)
    scene.play("driver", 2 * SECOND, voice, 0)
    recording = scene.record(np.zeros((2, 3 * SECOND + 400), np.float32))
    heard, wanted = ((x[: 3 * SECOND] ** 2).reshape(3, -1).sum(axis=1) for x in (recording.audio, recording.wanted))
    assert wanted / heard == pytest.approx([1, int(one_microphone), 0], abs=1e-3)
    assert np.array_equal(*recording.audio.T) == (recording.driver_delay_us is None) == one_microphone


@pytest.mark.parametrize("seed", range(4))
def test_drives_are_whole_steps_and_repeat_with_their_seed(library, seed):
    cabin = simulate_cabin(np.random.default_rng(seed), varied=True, wide=seed == 3)
    for draw in (
        lambda rng: mixed_drive(cabin, library, rng),
        lambda rng: session_drive(cabin, library.speech, library, rng, vary=True),
    ):
        first, second = (draw(np.random.default_rng(seed)) for _ in range(2))
        np.testing.assert_array_equal(first.audio, second.audio)
        assert len(first.audio) % STEP_SAMPLES == 0
        assert 0.04 < np.abs(first.audio).max() < 1
    assert [turn.clip for turn in first.turns if turn.place == "driver"] == library.speech


GLIDE_HZ = np.geomspace(110, 240, 2 * SECOND)
VOWEL = harmonics(GLIDE_HZ, 1 / np.arange(1, 20))


def test_pitch_follows_a_glide():
    pitch_hz, periodicity, _ = pitch_track(VOWEL)
    assert pitch_hz[2:-3] == pytest.approx(GLIDE_HZ[::256][2:-3], rel=0.03)
    assert np.median(periodicity) > 0.9


def test_a_whisper_has_no_pitch_and_a_song_holds_its_notes():
    rng = np.random.default_rng(0)
    assert np.median(pitch_track(whispered(VOWEL, rng))[1]) < 0.6
    song = sung(VOWEL, rng)
    assert len(song) > 1.3 * len(VOWEL)
    assert np.median(pitch_track(song)[1]) > 0.8
