"""The loop in this process, with scripted audio and clocks, for faults that a test cannot cause in a machine."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from service_parts import Rig
from virtual_microphone import wait_until

from drivetone.config import Config
from drivetone.daemon import clocks, device_source, listener
from drivetone.daemon.commands import Commands
from drivetone.daemon.control_socket import Caller
from drivetone.daemon.messages import Command, Inbox, Opened, Stop, Wake
from drivetone.errors import DrivetoneError
from drivetone.pipeline import Pipeline
from drivetone.store.state import load_paused


@pytest.fixture
def rig(settings):
    return Rig(Config(**settings))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(slept_s=0, set_by_s=0, CLOCK_BOOTTIME=time.CLOCK_BOOTTIME, monotonic=time.monotonic)
    clock.clock_gettime = lambda which: time.clock_gettime(which) + clock.slept_s
    clock.time = lambda: time.time() + clock.slept_s + clock.set_by_s
    monkeypatch.setattr(clocks, "time", clock)
    return clock


@pytest.fixture
def forgotten(rig, monkeypatch):
    calls = []
    monkeypatch.setattr(rig.pipeline, "forget_driver", lambda: calls.append(rig.pipeline.consumed_s))
    return calls


def test_a_suspend_clears_the_alert_and_forgets_the_driver(rig, clock, speech, forgotten):
    def script():
        yield from rig.play(speech)
        clock.slept_s += 3600
        yield Wake.TICK

    rig.run(script())
    assert rig.find(state="cleared", reason="suspended")
    assert rig.find(type="health", reason="suspended")[0]["metrics"]["slept_s"] == pytest.approx(3600, abs=1)
    assert len(forgotten) == 1 and not rig.find(reason="clock_jumped")


def test_scratch_memory_is_given_back_once_after_the_talk_has_stopped(rig, speech, monkeypatch):
    calls = []
    monkeypatch.setattr(listener, "return_free_memory", lambda: calls.append(rig.pipeline.consumed_s))
    rig.run(rig.play(np.pad(speech, [(0, 25 * 16_000), (0, 0)])))
    assert calls == pytest.approx([rig.find(final=True)[-1]["at"] + listener.RESTED_S], abs=0.6)


def test_new_driver_forgets_the_driver(rig, forgotten):
    rig.run([Command("new_driver")])
    assert len(forgotten) == 1


@pytest.mark.parametrize("jump_s", [-86400, 86400])
def test_a_wall_clock_jump_is_reported_and_changes_nothing_else(rig, clock, speech, forgotten, jump_s):
    def script():
        yield from rig.play(speech[:40960])
        clock.set_by_s = jump_s
        yield Wake.TICK
        yield from rig.play(speech[40960:])

    rig.run(script())
    (jump,) = rig.find(reason="clock_jumped")
    assert jump["metrics"]["jump_s"] == pytest.approx(jump_s, abs=1)
    rig.pipeline.reset()
    expected = [(event.type, event.at) for event in rig.pipeline.process(speech)]
    assert [(event["type"], event["at"]) for event in rig.events if event["type"] != "health"][:-1] == expected
    assert not forgotten


def test_overflow_is_never_filled_and_clears_the_alert(rig, speech):
    def script():
        yield from rig.play(speech[: len(speech) // 512 * 512])
        yield from rig.play(speech[: 200 * 512], blocks_per_wake=200)

    rig.run(script())
    kept = 32000 // 512
    assert rig.find(type="health", reason="overflow")[0]["metrics"]["lost_ms"] == (200 - kept) * 32
    assert rig.pipeline.consumed_s == pytest.approx((len(speech) // 512 + kept) * 0.032)
    assert rig.find(state="cleared", reason="overflow")


def paced(rig, monkeypatch, *stretches):
    """Each stretch has its seconds of audio for each second, its share of time at work, and its seconds."""
    clock = SimpleNamespace(now_s=0, work_s=0)
    monkeypatch.setattr(listener, "time", SimpleNamespace(monotonic=lambda: clock.now_s))

    def work(*_, **__):
        clock.now_s += clock.work_s
        return []

    def script():
        for pace, busy, seconds in stretches:
            clock.work_s = busy * 0.032 / pace
            for wake in rig.play(np.zeros((round(seconds * pace / 0.032) * 512, 2), np.float32)):
                clock.now_s += 0.032 / pace - clock.work_s
                yield wake

    monkeypatch.setattr(rig.pipeline, "process", work)
    rig.run(script())
    return rig.find(component="input")


@pytest.mark.parametrize(("pace", "words"), [(3, "gives 3 s"), (2, "gives 2 s"), (1 / 3, "gives 0.33 s")])
def test_live_audio_in_another_format_than_is_configured_is_reported(rig, monkeypatch, pace, words):
    first, fault, relief = paced(rig, monkeypatch, (pace, 0.05, 31), (1, 0.05, 21))
    assert [event["reason"] for event in (first, fault, relief)] == ["listening", "wrong_pace", "listening"]
    assert fault["status"] == "degraded" and words in fault["detail"]


def test_a_calibration_is_not_kept_when_the_pace_turns_out_wrong(rig, monkeypatch):
    found = SimpleNamespace(delay_us=-57, speech_s=4)
    monkeypatch.setattr("drivetone.setup.calibration.measure_driver", lambda *_: (found, []))
    commands = Commands(rig.daemon(rig), rig.parts, rig.posted, None)
    monkeypatch.setattr(commands, "_listen", lambda *_: paced(rig, monkeypatch, (3, 0.05, 21)))
    monkeypatch.setattr(commands, "_on_loop", lambda step, *_: getattr(rig.loop, step.__name__)())
    with pytest.raises(DrivetoneError, match=r"^script gives 3 s"):
        commands.handle({"command": "calibrate", "dry_run": True}, Caller())
    with pytest.raises(DrivetoneError, match=r"^script gives 3 s"):
        rig.loop.open_tap(is_recording=False)
    assert next(rig.loop.open_tap(is_recording=True).items(lambda: False)).reason == "wrong_pace"


@pytest.mark.parametrize(
    "stretches",
    [
        pytest.param([(44.1 / 48, 0.05, 35)], id="a harmless rate"),
        pytest.param([(4, 0.95, 35)], id="a recording on a slow board"),
        pytest.param([(15, 0.2, 21)], id="a recording from a slow decoder"),
        pytest.param([(1, 0.05, 10), (0.5, 0.05, 10), (1.5, 0.05, 10), (1, 0.05, 10)], id="a writer that catches up"),
    ],
)
def test_other_paces_are_no_fault(rig, monkeypatch, stretches):
    assert [event["reason"] for event in paced(rig, monkeypatch, *stretches)] == ["listening"]


def test_a_slow_cpu_sheds_provisional_events_first_and_takes_them_up_again(settings, speech, monkeypatch):
    rig = Rig(Config(**settings | {"latency": {}}))
    clock = SimpleNamespace(now_s=0, load=0.9)
    monkeypatch.setattr(listener, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    process = rig.pipeline.process

    def slowly(block, **options):
        clock.now_s += clock.load * len(block) / 16000
        return process(block, **options)

    def script():
        yield from rig.play(np.tile(speech, (2, 1)))
        clock.load = 0.01
        yield from rig.play(np.tile(speech, (6, 1)))

    monkeypatch.setattr(rig.pipeline, "process", slowly)
    rig.run(script())
    slow_s, well_s = (rig.find(reason=reason)[0]["at"] for reason in ("cpu_slow", "within_budget"))
    assert rig.find(reason="deadline_missed")[0]["metrics"]["block_misses"] > 0
    assert len(rig.find(final=True)) == 16
    provisional_s = [event["at"] for event in rig.find(final=False)]
    assert not [at for at in provisional_s if slow_s < at < well_s - 1]
    assert provisional_s[0] < slow_s < well_s < provisional_s[-1]


def test_a_stuck_pipeline_starves_the_watchdog(rig, speech, notify_socket, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", notify_socket.getsockname())
    monkeypatch.setenv("WATCHDOG_USEC", "1000000")
    stuck, freed, inbox = threading.Event(), threading.Event(), Inbox()
    monkeypatch.setattr(rig.pipeline, "process", lambda _, **__: stuck.set() or (freed.wait() and []))
    for message in (Opened(rig), *rig.play(speech[:512]), Wake.TICK, Stop("shutdown")):
        inbox.put(message)
    threading.Thread(target=rig.daemon(inbox).run, args=[print], daemon=True).start()
    stuck.wait(60)
    assert notify_socket.recv(99) == b"STATUS=listening"
    notify_socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        notify_socket.recv(99)
    freed.set()
    notify_socket.settimeout(60)
    assert notify_socket.recv(99) == b"WATCHDOG=1"


def test_an_error_in_the_pipeline_clears_the_alert(rig, speech, monkeypatch):
    def script():
        yield from rig.play(speech)
        monkeypatch.setattr(rig.pipeline, "process", lambda _, **__: 1 / 0)
        yield from rig.play(speech)

    with pytest.raises(ZeroDivisionError):
        rig.run(script())
    assert [(event["type"], event["reason"]) for event in rig.events[-2:]] == [
        ("alert", "worker_died"),
        ("health", "worker_died"),
    ]


def test_a_portaudio_that_never_answers_ends_the_daemon(monkeypatch):
    called = threading.Event()
    monkeypatch.setattr(device_source, "portaudio", lambda: None)
    monkeypatch.setattr(device_source, "Microphone", lambda *_: called.set() or threading.Event().wait())
    source = device_source.DeviceSource(Config(), Inbox())
    source.listen(True)
    wait_until(called.is_set)
    source.tick()
    monkeypatch.setattr(device_source, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 60))
    with pytest.raises(DrivetoneError, match="PortAudio has not answered"):
        source.tick()


@pytest.mark.parametrize("prompts", [[Wake.TICK], [Command("pause")], []], ids=["in time", "sent again", "at shutdown"])
def test_a_pause_that_cannot_be_saved_still_pauses_and_is_saved_later(rig, speech, tmp_path, prompts):
    def script():
        (tmp_path / "state").touch()  # no folder can be made here, even by root
        yield Command("pause")
        yield from rig.until(reason="state_unwritable")
        yield from rig.play(speech)
        (tmp_path / "state").unlink()
        for prompt in prompts:
            yield prompt
            yield from rig.until(reason="state_saved")

    rig.run(script())
    assert [event["reason"] for event in rig.events] == ["paused", "state_unwritable", "state_saved", "shutdown"]
    assert load_paused(rig.pipeline.config) is True


@pytest.mark.parametrize("content", [b"", b"\0" * 30, b"[]", b'{"format_version": 2, "paused": false}'])
def test_a_damaged_pause_file_leaves_the_daemon_paused(rig, speech, tmp_path, content):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/pause.json").write_bytes(content)
    rig.run(rig.play(speech))
    assert [event["reason"] for event in rig.events] == ["state_damaged", "paused", "shutdown"]


@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_sleeping_for_the_slack_delays_no_event(settings, demo_audio, rate_hz):
    pipeline, audio = Pipeline(Config(**settings), rate_hz), soxr.resample(demo_audio, 16000, rate_hz)
    position = wakes = heard = 0
    while position < len(audio):
        count = max(1, int(pipeline.slack_s * rate_hz) - 1)
        events = [event for event in pipeline.process(audio[position : position + count]) if event.type == "emotion"]
        assert count == 1 or not events
        position, wakes, heard = position + count, wakes + (count > 1), heard + len(events)
    assert heard >= 10
    assert wakes < len(audio) / rate_hz / 0.032 / 3
