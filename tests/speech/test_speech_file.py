"""`replay --speech-out`."""

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from drivetone import Pipeline, SpeechTrack, demo
from drivetone.cli import main
from drivetone.sinks.speech_file import speech_file


def replay(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["replay", "--config", str(demo.CONFIG), *map(str, arguments)])
    return stop.value.code, capsys.readouterr().err


@pytest.mark.parametrize(("rate_hz", "name"), [(16_000, "out.wav"), (44_100, "out.FLAC")])
def test_it_is_mono_in_step_with_the_input_and_without_the_passenger(rate_hz, name, demo_audio, tmp_path, capsys):
    audio = demo_audio[:170_003]
    soundfile.write(tmp_path / "in.wav", soxr.resample(audio, 16_000, rate_hz), rate_hz)
    assert replay(capsys, tmp_path / "in.wav", "--speech-out", tmp_path / name)[0] == 0
    speech, speech_rate_hz = soundfile.read(tmp_path / name)
    assert (speech.shape, speech_rate_hz) == ((len(audio),), 16_000)
    assert signal.correlate(np.diff(speech), np.diff(audio[:, 0])).argmax() == len(audio) - 2

    driver, passenger = (slice(int(16_000 * t.start), int(16_000 * t.end)) for t in demo.read_script()[1:3])
    assert speech[passenger].std() < 0.25 * speech[driver].std()


def test_a_bad_request_loses_nothing(demo_audio, tmp_path, capsys):
    recording, earlier = tmp_path / "in.wav", tmp_path / "earlier.wav"
    soundfile.write(recording, demo_audio[:16_000], 16_000)
    earlier.write_bytes(b"earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        ((recording, "--speech-out", recording), "would overwrite"),
        ((recording, recording, "--speech-out", earlier), "for one recording"),
        ((recording, "--speech-out", tmp_path / "out.txt"), "name a .wav"),
        ((recording, "--speech-out", tmp_path / "absent" / "out.wav"), "No such file"),
        ((tmp_path / "absent.wav", "--speech-out", earlier), ""),
    ]:
        code, error = replay(capsys, *arguments)
        assert code == 1 and message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "driver.wav").touch(0o600)
    with speech_file(path) as file:
        file.write(np.zeros(160))
    assert (soundfile.info(path).frames, path.stat().st_mode & 0o777) == (160, 0o600)


@settings(max_examples=3)
@given(st.integers(300, 64_000))
def test_an_utterances_speech_does_not_depend_on_the_blocks(demo_audio, demo_config, lite_bundle, block_samples):
    def utterances(length):
        found, audio = [], demo_audio[:112_000]
        track = SpeechTrack(demo_config, on_utterance=lambda event, speech: found.append(speech))
        pipeline = Pipeline(demo_config, bundle=lite_bundle, speech=track)
        for at in range(0, len(audio), length):
            pipeline.process(audio[at : at + length])
        return found

    expected = utterances(64_000)
    assert len(expected) == 2
    for one, other in zip(utterances(block_samples), expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


@pytest.mark.parametrize("discard", [False, True])
def test_the_speech_keeps_to_the_events_clock_across_gaps(demo_audio, demo_config, lite_bundle, discard):
    pieces, talk = [], demo_audio[24_000:44_000]
    pipeline = Pipeline(demo_config, bundle=lite_bundle, speech=SpeechTrack(demo_config, on_audio=pieces.append))
    for length in (3000, 100, 600, 2047):
        pipeline.process(demo_audio[:length])
        pipeline.flush(discard=discard)
    start = round(16_000 * pipeline.consumed_s)
    pipeline.process(talk)
    pipeline.flush()
    speech = np.concatenate(pieces)[start:]
    assert len(speech) == len(talk)
    assert signal.correlate(np.diff(speech), np.diff(talk[:, 0])).argmax() == len(talk) - 2


def test_a_flushed_utterance_has_its_speech_to_the_end(demo_audio, demo_config, lite_bundle):
    pieces, found, length = [], [], 80 * 512
    track = SpeechTrack(demo_config, on_audio=pieces.append, on_utterance=lambda *both: found.append(both))
    pipeline = Pipeline(demo_config, bundle=lite_bundle, speech=track)
    pipeline.process(demo_audio[:length])
    pipeline.flush()
    ((event, speech),) = found
    np.testing.assert_array_equal(speech, np.concatenate(pieces)[round(16_000 * (event.start - 0.25)) : length])
