"""The cleaned speech on a FIFO and a socket."""

import os
import socket

import numpy as np
import pytest
import soundfile
import soxr
import yaml
from service_parts import feed
from virtual_microphone import wait_until

from drivetone import Config, DrivetoneError, Pipeline, SpeechTrack
from drivetone.config import SpeechOut
from drivetone.daemon.speech_stream import SpeechStream
from drivetone.dsp import STEP_SAMPLES
from drivetone.sinks.speech_outlet import SpeechOutlet

OPENING_BYTES = 12  # the least that tells raw PCM from WAV
KINDS = pytest.mark.parametrize("kind", ["fifo", "socket"])


def connect(kind, path):
    """A blocking descriptor."""
    if kind == "fifo":
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(descriptor, True)
        return descriptor
    reader = socket.socket(socket.AF_UNIX)
    reader.connect(str(path))
    return reader.detach()


def counting(first, count):
    return np.arange(first, first + count) % 30_000 / 32768


@KINDS
def test_the_stream_is_the_replayed_speech_and_under_80_ms_late(
    kind, start, settings, pcm, short_folder, run_drivetone
):
    path, heard = short_folder / "speech", bytearray()
    daemon = start(speech_out={kind: str(path)})
    wait_until(lambda: path.exists() and path.stat().st_mode & 0o777 == 0o660 and daemon.process.poll() is None)
    feed(daemon, pcm[:OPENING_BYTES])
    daemon.wait_for(reason="listening")
    reader, step_bytes = connect(kind, path), 4 * STEP_SAMPLES
    for offset in range(OPENING_BYTES, len(pcm), step_bytes):
        feed(daemon, pcm[offset : offset + step_bytes])
        fed_s = min(len(pcm), offset + step_bytes) / 4 / 16_000
        while len(heard) / 2 / 16_000 < fed_s - 0.065:  # would wait for ever if more audio were needed first
            heard += os.read(reader, 65_536)
    daemon.process.stdin.close()
    while data := os.read(reader, 65_536):
        heard += data
    assert daemon.wait() == 0

    recording, config, cleaned = (short_folder / name for name in ("in.wav", "car.yaml", "out.wav"))
    soundfile.write(recording, np.frombuffer(pcm, "<i2").reshape(-1, 2), 16_000)
    config.write_text(yaml.safe_dump(settings))
    assert run_drivetone("replay", "--config", config, recording, "--speech-out", cleaned).returncode == 0
    replayed = soundfile.read(cleaned, dtype="int16")[0]
    assert np.abs(replayed).max() > 1000
    np.testing.assert_allclose(np.frombuffer(heard, "<i2"), replayed, atol=2)


def test_capture_at_48_khz_holds_no_speech_back(start, settings, speech, short_folder):
    path, heard = short_folder / "speech", bytearray()
    pcm = np.round(soxr.resample(speech[: 60 * STEP_SAMPLES], 16_000, 48_000) * 32767).astype("<i2").tobytes()
    daemon = start(speech_out={"socket": str(path)}, input=settings["input"] | {"sample_rate_hz": 48_000})
    wait_until(path.exists)
    feed(daemon, pcm[:OPENING_BYTES])
    daemon.wait_for(reason="listening")
    with socket.socket(fileno=connect("socket", path)) as reader:
        reader.settimeout(30)
        for steps, end in enumerate(range(12 * STEP_SAMPLES, len(pcm) + 1, 12 * STEP_SAMPLES), 1):
            feed(daemon, pcm[max(OPENING_BYTES, end - 12 * STEP_SAMPLES) : end])
            while len(heard) < 2 * (steps - 1) * STEP_SAMPLES:  # all but the cleaner's own step of lag
                heard += reader.recv(65_536)
    assert np.abs(np.frombuffer(heard, "<i2")).max() > 1000


def test_a_reader_that_stops_holds_nothing_up(start, pcm, short_folder):
    path = short_folder / "speech"
    os.mkfifo(path)
    reader, daemon = connect("fifo", path), start(speech_out={"fifo": str(path)})
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    assert daemon.wait_for(reason="speech_blocked")["status"] == "degraded"
    os.close(reader)
    feed(daemon, pcm)
    daemon.wait_for(4, final=True)
    assert daemon.stop() == 0


@KINDS
def test_a_slow_reader_loses_whole_samples_and_a_new_one_hears_nothing_old(kind, short_folder):
    outlet = SpeechOutlet(SpeechOut(**{kind: short_folder / "speech"}))
    outlet.write(counting(0, 1000))
    reader = connect(kind, short_folder / "speech")
    for first in range(1000, 201_000, 500):
        outlet.write(counting(first, 500))
    kept = 200_000 - outlet.dropped_samples
    assert 16_000 <= kept <= 64_000
    assert np.array_equal(np.frombuffer(os.read(reader, 1 << 20), "<i2") / 32768, counting(1000, kept))
    os.close(reader)
    outlet.write(counting(0, 500))
    reader = connect(kind, short_folder / "speech")
    outlet.write(np.array([2.0, -2.0]))
    assert np.frombuffer(os.read(reader, 1 << 20), "<i2").tolist() == [32767, -32768]
    os.close(reader)


@KINDS
def test_a_reader_that_comes_in_a_pause_hears_nothing_from_before_it(kind, short_folder):
    stream = SpeechStream(SpeechOut(**{kind: short_folder / "speech"}))
    reader = connect(kind, short_folder / "speech")
    stream.write(counting(0, 500))
    os.close(reader)
    stream.tick()
    reader = connect(kind, short_folder / "speech")
    for first in (500, 501):
        stream.write(counting(first, 1))
        stream.tick()
    assert np.frombuffer(os.read(reader, 1 << 20), "<i2").tolist() == [500, 501]
    os.close(reader)


@KINDS
def test_a_file_in_the_way_is_left_alone(kind, short_folder):
    (short_folder / "notes").write_text("keep")
    with pytest.raises(DrivetoneError, match="check speech_out"):
        SpeechOutlet(SpeechOut(**{kind: short_folder / "notes"}))
    assert (short_folder / "notes").read_text() == "keep"


def test_speech_is_never_stored_in_a_file_that_replaces_the_fifo(short_folder):
    path = short_folder / "speech"
    outlet = SpeechOutlet(SpeechOut(fifo=path))
    path.unlink()
    path.touch()
    outlet.write(counting(0, 500))
    assert path.read_bytes() == b""


def test_a_dead_socket_is_replaced_and_a_live_one_is_not(short_folder):
    settings = SpeechOut(socket=short_folder / "speech")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(settings.socket))
    first = SpeechOutlet(settings)
    with pytest.raises(DrivetoneError, match="in use"):
        SpeechOutlet(settings)
    assert first.dropped_samples == 0


def test_the_daemon_does_not_sleep_while_it_streams(lite_bundle):
    pipeline = Pipeline(bundle=lite_bundle)
    assert pipeline.slack_s > 0.1
    pipeline = Pipeline(bundle=lite_bundle, speech=SpeechTrack(Config(), live=True))
    assert pipeline.slack_s == STEP_SAMPLES / 16_000
