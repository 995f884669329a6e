"""`drivetone monitor`: what it knows against the demo's script, its screen, and the command on a terminal."""

import io
import json
import os
import pty
import signal
import subprocess
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from rich.console import Console
from virtual_microphone import DRIVETONE, VirtualMicrophone

from drivetone import demo
from drivetone.capture.feed import Block
from drivetone.config import Config, Microphones, Playback
from drivetone.events import EmotionEvent, HealthEvent, IdentityEvent
from drivetone.view.bearings import Compass
from drivetone.view.screen import screen, status_line
from drivetone.view.sources import Source, pace_watched, recorded
from drivetone.view.watcher import Watcher

HIDE_CURSOR, SHOW_CURSOR = b"\x1b[?25l", b"\x1b[?25h"


def watching(config, bundle, name="drive"):
    return Watcher(config, bundle, name, 16000)


def shown(watcher, width=80, height=24):
    console = Console(file=io.StringIO(), width=width, height=height, force_terminal=True, color_system=None)
    console.print(screen(watcher, console))
    return console.file.getvalue()


def test_it_follows_the_demos_script(demo_audio, demo_config, default_bundle):
    watcher, moments, alerted = watching(demo_config, default_bundle), [], False
    for start in range(0, len(demo_audio), 2048):
        watcher.feed(Block(demo_audio[start : start + 2048]))
        moments.append((watcher.pipeline.consumed_s, watcher.speaker, watcher.direction))
        alerted |= bool(watcher.state.alert) and "ANGRY since" in shown(watcher)
    for turn in demo.read_script():
        during = [moment for moment in moments if turn.start + 0.3 < moment[0] < turn.end]
        speaker = Counter(speaker for _, speaker, _ in during).most_common(1)[0][0]
        assert speaker == {"driver": "driver", "passenger": "someone else", "siren": "nobody"}[turn.who]
        if turn.manner == "shouting":
            assert during[-1][2] == pytest.approx(-43, abs=6)
    assert alerted and not watcher.state.alert
    assert watcher.event_delay_ms > 200 and "neutral" in shown(watcher)


def test_levels_are_those_of_the_configured_channels(lite_bundle):
    watcher = watching(Config(playback=Playback(channels=(3,))), lite_bundle)
    tone = np.sin(np.arange(32_000) * 0.3)[:, None]
    watcher.feed(Block((tone * [3277, 328, 0, 32767]).astype(np.int16), overruns=2))
    levels = {name: (round(level.dbfs), level.clipped) for name, level in watcher.levels.items()}
    assert levels.pop("less radio")[0] < -23
    assert levels == {"mic 0": (-23, False), "mic 1": (-43, False), "playback 3": (-3, True)}
    assert "CLIPPED" in shown(watcher) and "2 gaps" in status_line(watcher)


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (40, 10), (5, 2)])
def test_the_screen_fits_and_outside_text_stays_text(demo_audio, demo_config, lite_bundle, width, height):
    name = "[red]:smile:[/x]\x1b[2J\n"
    watcher = watching(demo_config, lite_bundle, name)
    watcher.feed(Block(demo_audio[:40_000]))
    watcher.note([IdentityEvent(1, name, 0.9, "driver"), *[HealthEvent(2, "degraded", "odd", name * 30)] * 60])
    watcher.note([IdentityEvent(3, name, 0.9, "driver")])
    lines = shown(watcher, width, height).splitlines()
    assert len(lines) < height and max(map(len, lines)) <= width
    assert all(line.isprintable() for line in [*lines, status_line(watcher)])
    if width >= 80:
        assert any("driver ([red]:smile:[/x]?[2J?)" in line for line in lines)


def test_the_latest_pair_stays_through_a_provisional_event(lite_bundle):
    watcher, scores = watching(Config(), lite_bundle), dict.fromkeys(lite_bundle.manifest.labels, 0.1)
    watcher.note([EmotionEvent(1, 2, 2.2, True, "uncertain", 0.1, scores, "driver", 9, "whispered", 1, -0.4)])
    watcher.note([EmotionEvent(3, 4, 4, False, "sad", 0.1, scores, "driver", 9)])
    assert "arousal  ────────┼───────● +1.00   valence  ─────●──┼──────── -0.40\n" in shown(watcher)
    assert "(whispered; perhaps angry), from 1.0 to 2.0 s, arousal +1.00, valence -0.40" in shown(watcher, 120)


def test_a_name_keeps_its_joiners(lite_bundle):
    watcher = watching(Config(), lite_bundle)
    watcher.note([IdentityEvent(1, "علی\u200cمحمد", 0.9, "driver")])
    assert "علی\u200cمحمد" in shown(watcher)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_one_broken_channel_is_shown_not_fatal(lite_bundle, value):
    watcher = watching(Config(), lite_bundle)
    watcher.feed(Block(np.full((64_000, 1), value, np.float32)))
    assert ("no_signal" if value == 0 else "invalid_samples") in shown(watcher)


@pytest.mark.parametrize("gains", [[1], [1, 0], [0, 1]], ids=["mono", "second dead", "first dead"])
def test_one_microphone_measures_no_direction(demo_audio, demo_config, lite_bundle, gains):
    watcher = watching(demo_config, lite_bundle)
    watcher.feed(Block(demo_audio[:104_000, : len(gains)] * np.float32(gains)))
    assert "measured none, configured -43°" in status_line(watcher)


def test_a_recording_comes_whole_and_no_faster_than_it_was_made(demo_audio, tmp_path):
    soundfile.write(tmp_path / "short.wav", demo_audio[:4000], 16000, "FLOAT")
    started_s = time.monotonic()
    heard = np.concatenate([block.samples for block in recorded(tmp_path / "short.wav").blocks])
    assert time.monotonic() - started_s >= 0.24
    np.testing.assert_array_equal(heard, demo_audio[:4000])


def test_a_pipe_gets_plain_lines(run_drivetone, demo_audio, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(demo.CONFIG.read_text() + "bundle: lite\nstate_dir: state\ninput: {source: stdin}\n")
    (tmp_path / "drive.raw").write_bytes((demo_audio[:72_000] * 32767).astype("<i2").tobytes())
    with (tmp_path / "drive.raw").open() as pcm:
        done = run_drivetone("monitor", "--config", config, stdin=pcm, env=os.environ | {"FORCE_COLOR": "1"})
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert done.stdout.count("dBFS") == 4 and "speaking: driver" in done.stdout and ", from 1." in done.stdout
    assert not (tmp_path / "state").exists()


def test_a_terminal_shows_the_microphone_until_ctrl_c(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mic")
    (folder / "config.yaml").write_text("bundle: lite\nstate_dir: state\n")
    microphone, (ours, theirs) = VirtualMicrophone(folder), pty.openpty()
    microphone.plug()
    environment = os.environ | microphone.environment | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    command = [DRIVETONE, "monitor", "--config", folder / "config.yaml"]
    monitor = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    try:
        output = b""
        while b"mic 1" not in output:
            output += os.read(ours, 65536)
        monitor.send_signal(signal.SIGINT)
        while SHOW_CURSOR not in output:
            output += os.read(ours, 65536)
        assert monitor.wait(30) == 130
    finally:
        monitor.kill()
        microphone.unplug()
        os.close(ours)
    assert HIDE_CURSOR in output and b"Traceback" not in output


def test_a_microphone_that_the_service_holds_gets_one_line(run_drivetone, repository, tmp_path):
    (tmp_path / "card.json").write_text(json.dumps({"busy": True}))
    (tmp_path / "config.yaml").write_text("bundle: lite\nstate_dir: state\n")
    card = {"FAKE_CARD": str(tmp_path / "card.json"), "PYTHONPATH": str(repository / "tests/service/fake_portaudio")}
    done = run_drivetone("monitor", "--config", tmp_path / "config.yaml", env=os.environ | card)
    assert done.returncode == 1 and not done.stdout
    assert done.stderr.count("\n") == 1 and "busy" in done.stderr and "sudo drivetone monitor" in done.stderr


def test_a_live_input_at_the_wrong_pace_is_a_fault_until_it_comes_right(demo_config, lite_bundle, monkeypatch):
    clock = SimpleNamespace(now_s=0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr("drivetone.view.sources.time", clock)

    def arriving():
        for pace in [0.02] * 5 + [1] * 100:
            clock.now_s += 0.128 / pace
            yield Block(np.zeros((2048, 2), np.float32))

    watcher, events = watching(demo_config, lite_bundle), []
    for block in pace_watched(Source("card", 16000, arriving()), watcher.add_notice):
        events += [event for event in watcher.feed(block) if event.component == "input"]
        if len(events) == 1 and watcher.pipeline.consumed_s < 1:
            assert "wrong_pace: card gives 0.02 s" in shown(watcher)
    assert [event.reason for event in events] == ["wrong_pace", "listening"] and events[0].at > 0


def test_directions_are_in_microseconds_when_the_calibration_contradicts_the_spacing():
    compass = Compass(Microphones(spacing_m=0.06).with_delay(-900))
    assert (compass.configured, compass.reading(-250), compass.unit) == (-900, -250, " µs")
