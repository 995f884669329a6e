"""`drivetone record`, beside the service and alone, and its files after a full disk or a sudden end."""

import os
import resource
import signal
import stat
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from service_parts import Rig, feed
from virtual_microphone import finals, wait_until

from drivetone import Config, DrivetoneError, Pipeline, load_config
from drivetone.capture.feed import Block
from drivetone.capture.file import blocks, open_recording
from drivetone.control.protocol import Audio
from drivetone.daemon.messages import Command, Wake
from drivetone.daemon.tap import Tap
from drivetone.drives.labels import DraftError, read_track
from drivetone.recording import files
from drivetone.recording.flac import FlacWriter
from drivetone.recording.takes import from_input, from_service
from drivetone.store.state import save_paused

NOISE = np.random.default_rng(0).integers(-3000, 3000, (16000 * 30, 2), np.int16)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "drives/zoë"


def saved(folder):
    """The one drive's path, and its samples, on which libsndfile and FFmpeg must agree."""
    (path,) = folder.glob("*.flac")
    assert sorted(file.suffix for file in folder.iterdir()) == [".flac", ".txt", ".yaml"]
    samples = soundfile.read(path, dtype="int32", always_2d=True)[0]
    with av.open(path) as container:
        decoded = np.concatenate([frame.to_ndarray().ravel() for frame in container.decode()])
    np.testing.assert_array_equal(decoded[: samples.size], samples.ravel())
    return path, samples


def as_pcm(samples):
    return (samples >> 16).astype("<i2").tobytes()


def spans(path):
    return [[float(cell) for cell in line.split("\t")[:2]] for line in path.read_text().splitlines()[1:]]


def test_beside_the_service_it_saves_what_the_service_hears(start, launch, connect, run_drivetone, pcm, folder):
    daemon, service = start(), connect()
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    recorder = launch("record", folder, microphones={})
    daemon.wait_for(reason="recording_started")
    assert service.ask("status")["status"]["recording"] is True
    with pytest.raises(DrivetoneError, match="under way"):
        service.ask("record")
    feed(daemon, pcm + bytes(64_000))
    daemon.wait_for(4, final=True)
    # The pause would drop what the recorder has not yet taken.
    wait_until(lambda: feed(daemon, bytes(16_000)) or [len(spans(path)) for path in folder.glob("*.txt")] == [2])
    service.ask("pause")
    feed(daemon, pcm)
    assert recorder.wait(120) == 1 and b"paused" in recorder.stderr.read()
    assert service.ask("status")["status"]["recording"] is False

    path, samples = saved(folder)
    assert as_pcm(samples).rstrip(b"\0") == pcm[: len(as_pcm(samples))].rstrip(b"\0")
    assert [stat.S_IMODE(file.stat().st_mode) for file in (folder, *folder.iterdir())] == [0o700] + [0o600] * 3
    with pytest.raises(DraftError):
        read_track(path.with_suffix(".txt"))
    replayed = finals(run_drivetone("replay", "--config", path.with_suffix(".yaml"), path).events)
    assert {event["attribution"] for event in replayed} == {"driver"}
    np.testing.assert_allclose(spans(path.with_suffix(".txt")), [[e["start"], e["end"]] for e in replayed], atol=0.2)


def test_on_a_microphone_the_service_outlives_the_recorder(start, launch, microphone, folder):
    microphone.plug()
    daemon = start(microphone.environment, input={"stall_s": 10})
    daemon.wait_for(reason="listening")
    recorder = launch("record", folder)
    wait_until(lambda: any(path.stat().st_size for path in folder.glob("*.flac")))
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(120) == 0 and recorder.stdout.read().decode() == f"{saved(folder)[0]}\n"
    daemon.wait_for(reason="recording_stopped")
    assert daemon.stop() == 0


def test_alone_it_saves_every_channel_and_the_geometry(launch, speech, settings, folder):
    six = np.round(np.c_[speech, speech[::-1], speech] * (1 << 23)).astype("<i4") << 8
    sections = {
        "microphones": settings["microphones"] | {"channels": [4, 5]},
        "input": {"source": "stdin", "channel_count": 6, "sample_format": "s32le"},
    }
    recorder = launch("record", folder, **sections)
    recorder.communicate(six.tobytes(), 120)
    path, samples = saved(folder)
    assert recorder.returncode == 0 and len(spans(path.with_suffix(".txt"))) == 2
    np.testing.assert_array_equal(samples, six)
    assert load_config(path.with_suffix(".yaml")) == Config(microphones=sections["microphones"])


def test_it_does_not_begin_while_paused(launch, settings, folder):
    save_paused(Config(**settings), True)
    recorder = launch("record", folder)
    assert b"paused" in recorder.communicate(timeout=120)[1] and recorder.returncode == 1
    assert not list(folder.iterdir())


def test_it_stops_at_the_stated_size(launch, folder):
    recorder = launch("record", folder, "--max-mb", 1)
    assert b"size limit" in recorder.communicate(NOISE.tobytes(), 120)[1] and recorder.returncode == 0
    assert 700_000 < saved(folder)[0].stat().st_size <= 1_000_000


@pytest.mark.parametrize("has_service", [False, True])
def test_the_utterance_that_a_limit_cuts_is_labelled(start, launch, connect, pcm, folder, has_service):
    daemon = start() if has_service else None
    if daemon:
        connect()
    recorder = launch("record", folder, "--seconds", 6)
    if daemon:
        daemon.wait_for(reason="recording_started")
        feed(daemon, pcm)
    recorder.communicate(b"" if daemon else pcm, 120)
    path, samples = saved(folder)
    assert (recorder.returncode, len(samples)) == (0, 96_000)
    np.testing.assert_allclose(spans(path.with_suffix(".txt")), [[1.5, 3.5], [4.4, 6]], atol=0.1)


def test_alone_it_warns_of_a_dead_channel(speech, demo_config, lite_bundle, caplog):
    list(from_input([Block(speech[:32_000] * [1, 0])], 16000, Pipeline(demo_config, bundle=lite_bundle)).items)
    assert len(caplog.messages) == 1 and "channel 1 is unusable" in caplog.text


def test_through_the_service_it_warns_of_a_standing_fault_and_a_new_one(start, connect, speech, caplog):
    daemon, pcm = start(microphones={}), np.round(speech[:32_000] * 32767).astype("<i2")
    feed(daemon, pcm.tobytes())
    daemon.wait_for(reason="no_geometry")
    take = from_service(connect())
    feed(daemon, (pcm * np.int16([1, 0])).tobytes())
    daemon.process.stdin.close()
    list(take.items)
    standing, new = caplog.messages
    assert "set microphones.spacing_m" in standing and "channel 1 is unusable" in new


def test_a_killed_recorder_leaves_readable_files(launch, pcm, folder):
    def is_synced():
        feed(SimpleNamespace(process=recorder), pcm[len(sent) % len(pcm) :][:4096])
        sent.extend(pcm[len(sent) % len(pcm) :][:4096])
        return any(len(spans(path)) >= 2 for path in folder.glob("*.txt"))

    recorder, sent = launch("record", folder), bytearray()
    wait_until(is_synced, 120)
    recorder.kill()
    recorder.wait()
    for draft in folder.glob(".*"):
        draft.unlink()
    _, samples = saved(folder)
    assert len(samples) > 32_000 and sent.startswith(as_pcm(samples))


@pytest.mark.parametrize("tail", [b"", bytes(9000)], ids=["cut", "zeroed"])
@pytest.mark.parametrize("channels", [2, 6])
def test_after_a_torn_write_drivetone_reads_all_that_was_synced(tmp_path, channels, tail):
    noise, path = NOISE.reshape(-1, channels)[:60_000], tmp_path / "a.flac"
    with path.open("w+b") as file:
        flac = FlacWriter(file.fileno(), 16000, channels)
        flac.write(noise[:40_000])
        flac.sync()
        synced = flac.stored_samples
        flac.write(noise[40_000:])
        (tmp_path / "torn.flac").write_bytes(path.read_bytes()[:-5000] + tail)
        flac.finish()
    pieces = []
    with open_recording(tmp_path / "torn.flac") as recording:
        pieces.extend(blocks(recording))
    heard = np.concatenate(pieces)
    assert len(heard) >= synced > 35_000
    np.testing.assert_array_equal(heard * 32768, noise[: len(heard)])


def test_a_disk_that_takes_no_more_leaves_whole_frames(tmp_path):
    drive, limits = files.DriveFiles(tmp_path, "a", {}, Audio(NOISE, 16000)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            drive.add_audio(Audio(NOISE, 16000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(OSError, match="too large"):
        drive.close()
    samples = saved(tmp_path)[1]
    assert len(samples) == drive.length_s * 16000 > 250_000 and NOISE.tobytes().startswith(as_pcm(samples))


def test_it_leaves_room_on_the_disk(tmp_path, monkeypatch):
    drive = files.DriveFiles(tmp_path, "a", {}, Audio(NOISE, 16000))
    monkeypatch.setattr(files, "RESERVE_BYTES", 10**18)
    with pytest.raises(OSError, match="disk is full"):
        wait_until(lambda: drive.add_audio(Audio(NOISE[:8000], 16000)))
    drive.close()
    assert len(saved(tmp_path)[1]) >= 32_000
    with pytest.raises(DrivetoneError, match="disk is full"):
        files.prepare_folder(tmp_path)


def test_nothing_is_overwritten_and_odd_samples_are_bounded(tmp_path):
    (tmp_path / "a.txt").write_text("corrected")
    audio = Audio(np.array([[np.nan], [np.inf], [-2], [1], [0.5]], np.float32), 44100)
    drive = files.DriveFiles(tmp_path, "a", {}, audio)
    drive.add_audio(audio)
    with pytest.raises(DrivetoneError, match="another rate"):
        drive.add_audio(audio._replace(sample_rate_hz=48000))
    drive.close()
    assert (tmp_path / "a.txt").read_text() == "corrected"
    steps = soundfile.read(tmp_path / "a-2.flac", dtype="int32")[0] >> 8
    assert steps.tolist() == [0, 2**23 - 1, -(2**23), 2**23 - 1, 2**22]
    with pytest.raises(DrivetoneError, match="FLAC holds 8"):
        files.DriveFiles(tmp_path, "b", {}, Audio(np.zeros((9, 9)), 16000))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_files_belong_to_the_folders_owner(tmp_path, folder):
    os.chown(tmp_path, 1234, 1234)
    files.prepare_folder(folder)
    drive = files.DriveFiles(folder, "a", {}, Audio(NOISE, 16000))
    drive.add_audio(Audio(NOISE[:99], 16000))
    drive.close()
    assert [path.stat().st_uid for path in tmp_path.rglob("*")] == [1234] * 5


def test_a_tap_that_is_not_read_ends_instead_of_growing():
    tap = Tap()
    for _ in range(100):
        tap.put_audio(Audio(NOISE, 16000), 0)
    assert tap.end_reason == "too_slow" and len(list(tap.items(bool))) == 9


def test_a_recorder_that_stops_reading_is_no_longer_shown_as_recording(settings, speech, monkeypatch):
    monkeypatch.setattr("drivetone.daemon.tap._MOST_WAITING_BYTES", 10_000)
    rig = Rig(Config(**settings))

    def script():
        tap = rig.loop.open_tap(is_recording=True)
        yield from rig.play(speech[:8192])
        yield Wake.TICK
        assert tap.end_reason == "too_slow" and not rig.state.is_recording
        rig.loop.open_tap(is_recording=True)

    rig.run(script())


@pytest.mark.parametrize(("command", "frames"), [("pause", 0), ("new_driver", 8192)])
def test_only_a_pause_drops_the_audio_that_waits_for_a_recorder(settings, speech, command, frames):
    rig = Rig(Config(**settings))

    def script():
        tap = rig.loop.open_tap(is_recording=True)
        yield from rig.play(speech[:8192])
        yield Command(command)
        assert sum(len(audio.samples) for audio in tap.items(bool)) == frames

    rig.run(script())
