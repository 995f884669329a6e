"""What the shipped bundles must do with voices they were not trained on, in simulated cabins."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from drivetone import AlertEvent, Config, EmotionEvent, Microphones, Pipeline, load_config
from drivetone.inference.bundle import bundle_folder
from drivetone_export.corpora.clip import read_audio
from drivetone_export.evaluation.figures import ALL_CONDITIONS, summary
from drivetone_export.evaluation.trials import drive_events, run_trial, simulated_drives
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Scene, samples
from drivetone_export.scenes.script import Line, lay_out
from drivetone_export.scenes.spectra import amplitude
from drivetone_export.scenes.voices import raised, spoken

NEGATIVE = {"angry", "disgust", "fear", "sad"}


def drive(voices, rng, snr_db=10, place="driver"):
    scene = Scene(simulate_cabin(rng), rng)
    length = lay_out(scene, [Line(voice, place=place) for voice in voices], rng, 1.5).length
    return scene.record(car_noise(rng, length, scene.cabin.spacing_m) * amplitude(-snr_db))


def finals(events):
    return [event for event in events if isinstance(event, EmotionEvent) and event.final]


def heard_from(delay_us, pair, bundle):
    pipeline = Pipeline(Config(microphones=Microphones(driver_delay_us=delay_us)), bundle=bundle)
    return finals(pipeline.process(pair) + pipeline.flush())


def raised_alerts(events):
    return [event for event in events if isinstance(event, AlertEvent) and event.state == "raised"]


def by_speaker(library, corpus, emotion):
    clips = [clip for clip in library.speech if (clip.corpus, clip.emotion) == (corpus, emotion)]
    return [[clip for clip in clips if clip.speaker == name] for name in sorted({clip.speaker for clip in clips})]


@pytest.mark.parametrize(("name", "most_bytes"), [("default", 25e6), ("lite", 2e6)])
@pytest.mark.parametrize("runtime", ["onnx", "tflite"])
def test_bundles_fit_their_size(name, most_bytes, runtime):
    assert 0 < sum(path.stat().st_size for path in bundle_folder(name).glob(f"*.{runtime}")) < most_bytes


@pytest.fixture(scope="module")
def road_trials(dev_library, default_bundle, lite_bundle):
    """Each bundle's trials, by its name. A drive is simulated once, for both."""
    trials = {"default": [], "lite": []}
    for simulated in simulated_drives(dev_library, ALL_CONDITIONS, 24):
        for name, bundle in (("default", default_bundle), ("lite", lite_bundle)):
            trials[name].append(run_trial(simulated, bundle, Config()))
    return trials


@pytest.mark.parametrize(("name", "least_recall"), [("default", 60), ("lite", 50)])
def test_strangers_on_the_road(name, least_recall, road_trials):
    figures = summary(road_trials[name], "neutral")
    assert figures["recall_road"] >= least_recall
    assert figures["driver_heard_road"] >= 96
    assert figures["others_taken_for_driver"] <= 4
    assert figures["delay_p95_ms"] <= 400


def test_a_voice_raised_over_noise_is_not_anger(default_bundle, dev_library, rng):
    events = []
    for clips in by_speaker(dev_library, "speechocean", ""):
        events += drive_events(drive([raised(spoken(clip, rng), 1) for clip in clips[:8]], rng, 5), default_bundle)
    labels = [event.label for event in finals(events)]
    assert len(labels) >= 44
    assert "angry" not in labels
    assert not raised_alerts(events)


@pytest.mark.parametrize("bundle", ["default_bundle", "lite_bundle"])
def test_input_gain_changes_no_label(bundle, dev_library, rng, request):
    recording = drive([spoken(clips[0], rng) for clips in by_speaker(dev_library, "speechocean", "")], rng)
    labels, plain = {}, np.round(recording.audio * 0.25 / np.abs(recording.audio).max() * 32767)
    # Three times is exact in 16 bits. Rounding anew is noise, which can move a score across a threshold.
    for gain_db, gain in ((0, 1), (-30, amplitude(-30)), (10, 3)):
        pcm = np.round(plain * gain).astype(np.int16)
        events = drive_events(replace(recording, audio=pcm), request.getfixturevalue(bundle))
        labels[gain_db] = [event.label for event in finals(events)]
    assert len(labels[0]) >= 6
    assert labels[10] == labels[0]
    assert not NEGATIVE & {*labels[0], *labels[-30]}


@pytest.mark.parametrize("bundle", ["default_bundle", "lite_bundle"])
@pytest.mark.parametrize("kind", ["coughing", "laughing", "person_sneeze"])
def test_coughs_and_laughs_get_no_negative_label(bundle, kind, held_out_library, rng, request):
    sounds = [read_audio(clip.path) for clip in held_out_library.sounds if clip.kind == kind]
    assert len(sounds) == 8
    events = drive_events(drive(sounds, rng), request.getfixturevalue(bundle))
    assert not NEGATIVE & {event.label for event in events if isinstance(event, EmotionEvent)}


def test_anger_alerts_and_plain_anger_never_becomes_normal(default_bundle, dev_library, rng):
    plain = []
    speakers = zip(*(by_speaker(dev_library, "crema-d", label) for label in ("neutral", "angry")), strict=True)
    for calm, angry in speakers:
        events = drive_events(drive([spoken(clip, rng) for clip in calm[:4] + angry[-8:] * 3], rng), default_bundle)
        heard, alerts = finals(events)[4:], raised_alerts(events)
        assert alerts[0].label == "angry"
        assert heard[0].at < alerts[0].at <= heard[7].at
        first, last = (np.mean([event.scores["angry"] for event in part]) for part in (heard[:8], heard[-8:]))
        plain += [last - first] if first >= 0.5 else []  # milder anger does in part become the usual voice
    assert len(plain) >= 4
    assert min(plain) >= -0.12


@pytest.mark.parametrize("bundle", ["default_bundle", "lite_bundle"])
def test_whispering_raises_no_alert(bundle, shared_data, request):
    case = shared_data.parent / "cases/whispered"
    audio, rate_hz = soundfile.read(case.with_suffix(".flac"), dtype="float32")
    pipeline = Pipeline(load_config(case.with_suffix(".yaml")), rate_hz, request.getfixturevalue(bundle))
    events = pipeline.process(audio) + pipeline.flush()
    assert finals(events)
    assert not raised_alerts(events)
    assert not NEGATIVE & {event.label for event in finals(events)}


def test_an_angry_passenger_raises_no_alert(default_bundle, dev_library, rng):
    for clips in by_speaker(dev_library, "crema-d", "angry"):
        recording = drive([spoken(clip, rng) for clip in clips[:6]], rng, place="passenger")
        assert not finals(drive_events(recording, default_bundle))


@pytest.mark.parametrize(
    ("name", "delay_us"),
    [
        pytest.param(
            "pair_8cm_75deg.flac",
            215,
            marks=pytest.mark.xfail(
                strict=True, reason="a known limit: in a room this live, the mirror side hears part"
            ),
        ),
        ("respeaker/a180e20_50cm_1b6ede00.flac", 120),
        ("respeaker/a180e20_250cm_1bd20000.flac", 120),
    ],
)
def test_real_microphones_tell_the_two_sides_apart(name, delay_us, lite_bundle, shared_data):
    audio, rate_hz = soundfile.read(shared_data / "recordings" / name, dtype="float32")
    pair = soxr.resample(audio[:, :2], rate_hz, 16_000)
    spectra = np.fft.rfft(pair, axis=0)
    cross = spectra[:, 0] * spectra[:, 1].conj()
    correlation = np.fft.irfft(cross / (np.abs(cross) + 1e-12))
    side = 1 if correlation[1:6].max() > correlation[-5:].max() else -1  # whether the first channel is later
    assert sum(event.end - event.start for event in heard_from(side * delay_us, pair, lite_bundle)) >= 2
    assert not heard_from(-side * delay_us, pair, lite_bundle)


@pytest.mark.parametrize("room", ["booth_0_1", "booth_0_3", "office_0_1"])
def test_measured_responses_tell_the_two_sides_apart(room, lite_bundle, dev_library, shared_data, rng):
    response, rate_hz = soundfile.read(shared_data / f"responses/air/air_binaural_{room}.flac")
    voices = [np.pad(spoken(clips[0], rng), samples(1)) for clips in by_speaker(dev_library, "crema-d", "neutral")]
    pair = signal.fftconvolve(np.concatenate(voices)[:, None], soxr.resample(response, rate_hz, 16_000), axes=0)
    pair = pair / pair.std() * 0.03 + rng.normal(0, 0.003, pair.shape)
    pair[:, 1] = np.roll(pair[:, 1], 4)  # the source was straight ahead: move it 250 µs towards the first channel
    assert len(heard_from(-250, pair, lite_bundle)) == len(voices)
    assert not heard_from(250, pair, lite_bundle)
