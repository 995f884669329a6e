import json
from dataclasses import replace

import numpy as np
import pytest

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import delay_us
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.papers.binaural import experiment
from drivetone_export.papers.binaural.bands import band_signals, frame_sums, levelled
from drivetone_export.papers.binaural.detector import Detector, fluctuations, train_detector
from drivetone_export.papers.binaural.localiser import Localiser, Source
from drivetone_export.papers.binaural.receivers import bare_pair, heard
from drivetone_export.papers.binaural.room import POSITIONS_M, room_response
from drivetone_export.papers.binaural.segregation import BY_BAND_GROUP, Segregator
from drivetone_export.papers.binaural.sounds import speech_shaped, training_noises, voice_of
from drivetone_export.papers.binaural.system import System, train
from drivetone_export.papers.model import load_model, save_model
from drivetone_export.papers.sampling import noise_for

PAIR = bare_pair(0.2)


@pytest.fixture(scope="module")
def corpus(shared_data):
    return read_manifest(shared_data / "speech/crema-d/manifest.csv")


@pytest.fixture(scope="module")
def clips(corpus):
    return [clip for clip in corpus if clip.speaker == "1001" and clip.emotion in ("angry", "neutral")][:8]


@pytest.fixture(scope="module")
def arrays(corpus, clips):
    # The quick detector has heard too few voices and noises to be relied on.
    voices, rng = [voice_of(clip) for clip in corpus[::200]], np.random.default_rng(0)
    detector = train_detector(voices, training_noises(voices, rng, quick=False)[:50], "floor", rng, quick=False)
    return train(clips, quick=True) | {"detector": detector}


@pytest.fixture(scope="module")
def system(arrays, tmp_path_factory):
    path = tmp_path_factory.mktemp("binaural") / "model.npz"
    save_model(path, "binaural", arrays)
    return load_model(path, "binaural")


def scene(clip, talker_deg, noise_deg):
    voice = voice_of(clip)
    noise = 0.1 * levelled(np.random.default_rng(0).standard_normal(len(voice)))
    return PAIR.in_the_open(voice, talker_deg), PAIR.in_the_open(noise, noise_deg)


def test_a_saved_system_knows_its_own_clips_and_their_words(system, clips):
    for clip in clips[:2]:
        audio = read_audio(clip.path)
        finding = system(audio[:, None])
        assert (finding.label, finding.details["words"]) == (clip.emotion, clip.text.lower())
        assert finding.details["segregation"] == "none: one channel"
        assert finding.details["units_turned_down"] == pytest.approx(0.05 * (clip.emotion != "neutral"), abs=0.005)
        assert np.corrcoef(finding.speech, audio)[0, 1] > 0.9


@pytest.mark.parametrize(("talker_deg", "noise_deg", "ear"), [(30, -60, 1), (-60, 30, 0), (0, 60, 0), (0, -60, 1)])
def test_the_talker_is_found_and_masked_in_the_better_ear(arrays, clips, talker_deg, noise_deg, ear):
    speech, noise = scene(clips[0], talker_deg, noise_deg)
    target = Segregator(arrays["localiser"], arrays["detector"], BY_BAND_GROUP)(speech + noise)
    assert (target.azimuth_deg, target.channel) == (talker_deg, ear)
    ideal = np.greater(*(frame_sums(band_signals(part[ear]) ** 2) for part in (speech, noise)))
    assert target.mask[ideal].mean() - target.mask[~ideal].mean() > 0.5


def test_the_peaks_of_a_talkers_echoes_are_placed_at_the_talker(arrays, clips):
    ears = levelled(heard(voice_of(clips[0]), room_response(PAIR, POSITIONS_M[0], -30, 1)))
    sources = Localiser(arrays["localiser"], BY_BAND_GROUP.votes_per_frame)(*map(band_signals, ears))
    assert len(sources) > 1 and {source.placed_deg for source in sources} == {-30}


def test_a_talkers_few_units_pass_for_speech_in_noise_5_db_louder(arrays, clips):
    detector, rng = Detector(arrays["detector"], "floor"), np.random.default_rng(0)
    voices = [voice_of(clip) for clip in clips]
    for voice in voices[:3]:
        speech, noise = band_signals(voice), band_signals(noise_for(voice, speech_shaped(voices, 64_000, rng), -5, rng))
        units, won = fluctuations(speech + noise), frame_sums(speech**2) > frame_sums(noise**2)
        assert detector(units, Source(0, 0.1, won, 0)) > 0 > detector(units, Source(60, 0.9, ~won, 60))


def test_two_channels_give_a_delay_whatever_the_gain(system, clips):
    audio = sum(scene(clips[0], -30, 60)).T
    loud, quiet = system(audio), system(audio / 1024)
    assert (loud.details["segregation"], loud.details["delay_us"]) == ("binaural", round(delay_us(0.2, -30)))
    assert loud.details == quiet.details
    np.testing.assert_allclose(loud.speech, 1024 * quiet.speech, atol=1e-6)


@pytest.mark.parametrize(("gains", "channel"), [((1, 1), 0), ((0, 1), 1), ((1, 0), 0)])
def test_copied_and_dead_channels_are_heard_as_one(system, clips, gains, channel):
    details = system(voice_of(clips[0])[8000:16000, None] * np.float32(gains)).details
    assert (details["segregation"], details["channel"], details["delay_us"]) == ("none: one channel", channel, None)


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("sounding", [slice(None), slice(800, 801), slice(-3, None)])
def test_the_shortest_audio_gives_finite_results(system, channels, sounding):
    audio = np.zeros((SAMPLE_RATE_HZ // 10 + 7, channels), np.float32)
    audio[sounding] = np.random.default_rng(0).uniform(-1, 1, audio[sounding].shape)
    finding = system(audio)
    json.dumps(finding.details, allow_nan=False)
    assert finding.speech.shape == audio.shape[:1]
    assert np.isfinite(finding.speech).all()


def test_a_corpus_without_neutral_or_transcripts_still_names_emotions(arrays, clips):
    bare = arrays | {"labels": np.array(["cross", "level"]), "sentences": np.array([], str)}
    finding = System(bare)(voice_of(clips[0])[:, None])
    assert (finding.label, finding.details["words"], finding.details["units_turned_down"]) == ("cross", None, 0)


def test_a_corpus_with_one_emotion_is_refused(clips):
    with pytest.raises(DrivetoneError, match="fewer than two emotions"):
        train([replace(clips[0], emotion=""), clips[1]])


def test_an_emotion_with_too_little_speech_is_refused(clips):
    with pytest.raises(DrivetoneError, match=r"'angry' has under 3\.2 s"):
        train(clips[:2])


def test_no_protocol_trains_on_what_it_tests(study):
    berlin, known, unseen = experiment.protocols(study)
    assert (len(berlin.test), len(known.test), len(unseen.test)) == (152, 300, 300)
    for protocol in (berlin, known):
        assert not set(protocol.train) & set(protocol.test)
        assert {clip.speaker for clip in protocol.train} == {clip.speaker for clip in protocol.test}
    assert not {clip.speaker for clip in unseen.train} & {clip.speaker for clip in unseen.test}


def test_the_quick_experiment_finds_the_talker_the_emotion_and_the_words(study, table):
    experiment.run(study)
    clean = {row["Clean speech, %"]: row for row in table("binaural-clean")}
    assert clean["Emotion, PNCC"]["EMO-DB known"] > 80  # of two emotions
    for title in ("plain", "resynthesis with no mask", "PNCC, α 0.5"):
        assert clean[f"Word errors, {title}"]["CREMA-D known"] < 50
    loud, faint = table("binaural-by-snr")
    assert (loud["SNR, dB"], faint["SNR, dB"]) == (-5, 30)
    assert (faint["Talker found"], faint["Emotion, binaural"]) == (100, 100)
    assert faint["Word errors, binaural"] < 50
    assert loud["Talker found"] >= 50
    assert min(loud["Emotion, binaural"], loud["Emotion, ideal mask"]) > loud["Emotion, monaural"]
    found = {row["Segregator"]: row["Talker found"] for row in table("binaural-segregators") if row["SNR, dB"] == -5}
    assert found["binaural"] > found["whole frames"]
    assert [row["Directions"] for row in table("binaural-recordings")] == [1, 1, 1]
    assert (study.out / "binaural-by-snr.png").stat().st_size > 10_000
