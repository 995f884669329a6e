"""PortAudio for real, through a PulseAudio null sink; and a fake card for what a sound server never does."""

import json
import signal
import time
from pathlib import Path

import pytest
import soundfile
import soxr
from virtual_microphone import RATE_HZ, agreement, finals, wait_until

from drivetone import demo

DEVICE = {"sample_rate_hz": RATE_HZ, "stall_s": 10}


def at_48_khz(audio, path):
    soundfile.write(path, soxr.resample(audio, 16000, RATE_HZ), RATE_HZ, "FLOAT")
    return path


def test_the_daemon_hears_what_replay_hears(start, microphone, demo_audio, run_drivetone, tmp_path):
    """Playback starts anywhere within a step of 32 ms, so a label may be the one that replay gives for any start."""
    audio = demo_audio[: round(16000 * (demo.read_script()[3].end + 0.8))]
    drives = [at_48_khz(audio[offset:], tmp_path / f"{offset}.wav") for offset in range(0, 512, 64)]
    replays = finals(run_drivetone("replay", "--config", demo.CONFIG, *drives).events)
    drive, replayed = drives[0], [event for event in replays if event["file"] == str(drives[0])]
    microphone.plug()
    daemon = start(microphone.environment, input=DEVICE, bundle="default")
    daemon.wait_for(reason="listening")
    microphone.play(drive).wait()
    daemon.wait_for(len(replayed), final=True)
    assert daemon.stop() == 0
    found = agreement(replayed, finals(daemon.events))
    assert len(found.pairs) == len(replayed) == len(finals(daemon.events)) >= 3
    for one, live in found.pairs:
        assert live["label"] in {other["label"] for other in replays if abs(other["end"] - one["end"]) < 0.2}
    assert found.worst_edge_s <= 0.1


def test_absent_at_boot_then_plugged_unplugged_and_replugged(start, microphone, speech, tmp_path):
    daemon = start(microphone.environment, input={"stall_s": 10}, alerts={"raise_utterances": 1})
    assert daemon.wait_for(reason="microphone_absent")["status"] == "failed"
    microphone.plug()
    daemon.wait_for(reason="listening")
    player = microphone.play(at_48_khz(speech, tmp_path / "speech.wav"))
    daemon.wait_for(state="raised")
    microphone.unplug()
    player.wait()
    assert daemon.wait_for(state="cleared")["reason"] == "microphone_unplugged"
    daemon.wait_for(type="health", reason="microphone_unplugged")
    microphone.plug()
    daemon.wait_for(2, reason="listening")
    player = microphone.play(tmp_path / "speech.wav")
    daemon.wait_for(2, state="raised")
    player.kill()
    assert daemon.stop() == 0
    times = [event["at"] for event in daemon.events]
    assert times == sorted(times)


def test_a_silent_stall_is_noticed_and_recovered(start, microphone):
    microphone.plug()
    daemon = start(microphone.environment, input={"stall_s": 1})
    daemon.wait_for(reason="listening")
    microphone.server.send_signal(signal.SIGSTOP)
    daemon.wait_for(reason="microphone_stalled")
    microphone.server.send_signal(signal.SIGCONT)
    daemon.wait_for(2, reason="listening")


def test_pause_closes_the_microphone(start, microphone, broker):
    def recordings():
        return microphone.pactl("list", "short", "source-outputs")

    microphone.plug()
    hmi = broker.start().subscribe()
    start(microphone.environment, input=DEVICE, mqtt=broker.settings)
    hmi.wait_for_status(state="active")
    assert recordings()
    hmi.command("pause")
    wait_until(lambda: not recordings())
    hmi.command("resume")
    wait_until(recordings)
    hmi.wait_for_status(state="active")


def test_the_first_resume_finds_a_microphone_that_came_during_the_pause(start, connect, microphone):
    daemon = start(microphone.environment, input=DEVICE, start_paused=True)
    daemon.wait_for(reason="paused")
    microphone.plug()
    connect().ask("resume")
    daemon.wait_for(reason="listening")
    assert [event["reason"] for event in daemon.find(component="input")] == ["paused", "listening"]


@pytest.fixture
def fake_card(tmp_path):
    def set_faults(**faults):
        (tmp_path / "draft").write_text(json.dumps(faults))
        (tmp_path / "draft").replace(tmp_path / "card")
        return {"PYTHONPATH": str(Path(__file__).parent / "fake_portaudio"), "FAKE_CARD": str(tmp_path / "card")}

    return set_faults


def test_a_busy_device_that_refuses_16_khz_is_opened_when_free(start, fake_card):
    daemon = start(fake_card(busy=True), input={})
    daemon.wait_for(reason="microphone_busy")
    fake_card(rates=[44100], channels=1)
    assert "44100 Hz" in daemon.wait_for(reason="rate_refused")["detail"]
    daemon.wait_for(reason="one_microphone")
    assert len(daemon.find(reason="microphone_busy")) == 1


def test_a_device_that_takes_no_rate_names_the_keys(start, fake_card):
    assert (
        "input.sample_rate_hz" in start(fake_card(rates=[]), input={}).wait_for(reason="microphone_refused")["detail"]
    )


def test_overruns_are_reported_once_and_a_hung_close_does_not_hold_up_the_exit(start, fake_card, broker):
    hmi = broker.start().subscribe()
    daemon = start(fake_card(overruns=True, close_s=3600), input={}, mqtt=broker.settings)
    hmi.wait_for_status(state="active")
    daemon.wait_for(reason="overflow")
    time.sleep(0.5)
    hmi.command("pause")
    hmi.wait_for_status(state="paused")
    assert daemon.stop() == 0
    assert len(daemon.find(reason="overflow")) == 1
