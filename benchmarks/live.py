"""Plays a recording to the daemon through a virtual microphone, in real time, and compares it with `replay`.

    python benchmarks/live.py DRIVE.flac --config DRIVE.yaml

Needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2. Run it on an idle machine.
The bare capture has the daemon's rate and block size, and runs beside it.

Where the 16 ms frames happen to fall moves a weak edge or a doubtful label. So `replay` is given what the daemon got:
the drive at the sound server's rate, after as many samples of silence as came before it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import soundfile
import soxr
import yaml
from virtual_microphone import DRIVETONE, RATE_HZ, Event, LiveDaemon, VirtualMicrophone, agreement, finals

from drivetone.capture.microphone import DEVICE_BUFFER_S, block_frames, portaudio
from drivetone.config import load_config
from drivetone.control.client import running_service
from drivetone.control.protocol import Audio, socket_path
from drivetone.daemon.listener import RESTED_S
from drivetone.dsp import Array
from drivetone.recording.takes import Item, from_service

_BARE_CAPTURE = """
import signal, sys, sounddevice
rate, block, latency = map(float, sys.argv[1:])
with sounddevice.RawInputStream(rate, int(block), channels=2, dtype="float32", latency=latency, callback=lambda *_: 0):
    print(flush=True)
    signal.pause()
"""


def cpu_s(pid: int) -> float:
    """Of all the process's threads, to the nanosecond. This is the id that clock_getcpuclockid gives on Linux."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


class Stopwatch:
    """A capture of its own, in short blocks, that finds when the drive reached the microphone."""

    def __init__(self) -> None:
        self._blocks: list[tuple[float, Array]] = []
        self.stream = portaudio().InputStream(
            RATE_HZ, RATE_HZ // 200, channels=2, latency=0.02, callback=self._callback
        )

    def _callback(self, samples: Array, *_: object) -> None:
        self._blocks.append((time.monotonic(), samples[:, 0].copy()))

    def played_s(self, drive: Array, position_s: float) -> float:
        """When that moment of the drive was first there to be captured. Found afresh, in case playback slipped."""
        times_s = np.array([arrived_s for arrived_s, _ in self._blocks])
        ends = np.cumsum([len(samples) for _, samples in self._blocks])
        onset = next(index for index, (_, samples) in enumerate(self._blocks) if samples.any())
        about_s = times_s[onset] + position_s - np.flatnonzero(drive[:, 0])[0] / RATE_HZ
        near = np.flatnonzero(abs(times_s - about_s) < 1.5)
        heard = np.concatenate([self._blocks[index][1] for index in near])
        end = round(position_s * RATE_HZ)
        start = max(0, end - RATE_HZ // 10)
        wanted = drive[start : start + RATE_HZ // 10, 0]
        candidates = np.flatnonzero(heard[: -len(wanted)] == wanted[0])  # the null sink passes floats unchanged
        found = next(index for index in candidates if np.array_equal(heard[index : index + len(wanted)], wanted))
        frame = ends[near[0]] - len(self._blocks[near[0]][1]) + found + end - start
        return float(np.min(times_s[near] - (ends[near] - frame) / RATE_HZ))


def _onset_s(audio: Array, rate_hz: int) -> float:
    return int(np.flatnonzero(audio[:, 0])[0]) / rate_hz


def lead_in_s(tapped: Iterator[Item], daemon: LiveDaemon, drive: Array, capture_hz: int) -> float:
    """How long the daemon listened before the drive, from a copy of its input up to its first final event."""
    pieces = []
    while isinstance(item := next(tapped), Audio):
        pieces.append(item.samples)
        if sum(map(len, pieces)) / capture_hz > len(drive) / RATE_HZ + 5:
            sys.exit("the daemon heard no utterance")
    block_s = block_frames(capture_hz) / capture_hz
    blocks_before = round((daemon.wait_for(final=True)["end"] - item.end) / block_s)
    return blocks_before * block_s + _onset_s(np.concatenate(pieces), capture_hz) - _onset_s(drive, RATE_HZ)


def replay(drive: Array, lead_s: float, folder: Path) -> list[Event]:
    """Its final events, on the drive's clock."""
    soundfile.write(folder / "heard.wav", np.pad(drive, [(round(lead_s * RATE_HZ), RATE_HZ), (0, 0)]), RATE_HZ, "FLOAT")
    lines = subprocess.check_output([DRIVETONE, "replay", "--config", folder / "live.yaml", folder / "heard.wav"])
    events = finals([json.loads(line) for line in lines.splitlines()])
    return [event | {edge: event[edge] - lead_s for edge in ("start", "end")} for event in events]


def _spread(delays_s: list[float]) -> str:
    if not delays_s:
        return "none"
    median, p95, worst = 1000 * np.percentile(delays_s, [50, 95, 100])
    return f"median {median:.0f} ms, p95 {p95:.0f} ms, worst {worst:.0f} ms, of {len(delays_s)}"


def _print_events(replayed: list[Event], daemon: LiveDaemon, stopwatch: Stopwatch, drive: Array) -> None:
    live = finals(daemon.events)
    pairs, share, worst_edge_s = agreement(replayed, live)
    final_s, provisional_s = [], []
    for one, other in pairs:
        final_s.append(other["arrived_s"] - stopwatch.played_s(drive, one["end"]))
        if early := daemon.find(final=False, start=other["start"]):
            provisional_s.append(early[0]["arrived_s"] - stopwatch.played_s(drive, one["start"]))
    faults = sorted({event["reason"] for event in daemon.find(type="health") if event["status"] != "ok"})
    print(f"utterances         {len(replayed)} replayed, {len(live)} live, {len(pairs)} paired")
    print(f"same labels        {share:.1%}")
    print(f"worst edge         {1000 * worst_edge_s:.0f} ms")
    print(f"worst confidence   {max(abs(one['confidence'] - other['confidence']) for one, other in pairs):.4f} apart")
    print(f"final event        {_spread(final_s)}, after replay's end of speech")
    print(f"first provisional  {_spread(provisional_s)}, after replay's start of speech")
    print(f"faults             {', '.join(faults) or 'none'}")


def measure(recording: Path, config: Path | None, capture_hz: int, folder: Path, stack: ExitStack) -> None:
    settings = load_config(config).model_dump(mode="json", exclude_defaults=True)
    settings |= {"input": {"sample_rate_hz": capture_hz}, "state_dir": str(folder), "stdout": True}
    (folder / "live.yaml").write_text(yaml.safe_dump(settings))
    audio, rate_hz = soundfile.read(recording, dtype="float32", always_2d=True)
    drive = soxr.resample(audio[:, [0, min(1, audio.shape[1] - 1)]], rate_hz, RATE_HZ)
    soundfile.write(folder / "drive.wav", drive, RATE_HZ, "FLOAT")

    microphone = VirtualMicrophone(folder)
    stack.callback(microphone.unplug)
    microphone.plug()
    os.environ.update(microphone.environment)
    arguments = map(str, (capture_hz, block_frames(capture_hz), DEVICE_BUFFER_S))
    bare = subprocess.Popen([sys.executable, "-c", _BARE_CAPTURE, *arguments], stdout=subprocess.PIPE)
    stack.callback(bare.kill)
    if not (bare.stdout and bare.stdout.readline()):
        sys.exit("the bare capture did not start")
    launched_s, daemon = time.monotonic(), LiveDaemon(folder / "live.yaml", {})
    stack.callback(daemon.process.kill)
    start_s = daemon.wait_for(reason="listening")["arrived_s"] - launched_s

    stopwatch, pids = Stopwatch(), (daemon.process.pid, bare.pid)
    with stopwatch.stream:
        service = running_service(socket_path(lambda: load_config(folder / "live.yaml")))
        assert service
        with closing(service):  # the copy costs CPU, so that is counted only from its end
            tapped = from_service(service).items
            player = microphone.play(folder / "drive.wav")
            lead_s = lead_in_s(tapped, daemon, drive, capture_hz)
        began_s, before_s = time.monotonic(), np.array([cpu_s(pid) for pid in pids])
        player.wait()
        daemon_load, bare_load = (np.array([cpu_s(pid) for pid in pids]) - before_s) / (time.monotonic() - began_s)
        time.sleep(1)  # for the last utterance
    busy_mb = memory_mb(daemon.process.pid, "RssAnon")
    time.sleep(RESTED_S)
    rested_mb, peak_mb = (memory_mb(daemon.process.pid, key) for key in ("RssAnon", "VmHWM"))
    daemon.stop()
    _print_events(replay(drive, lead_s, folder), daemon, stopwatch, drive)
    print(f"start to audio     {start_s:.2f} s")
    print(
        f"memory             {busy_mb:.0f} MB private, {rested_mb:.0f} at rest, and at most {peak_mb:.0f} MB resident"
    )
    print(f"CPU, of one core   daemon {daemon_load:.2%}, bare capture {bare_load:.2%}: {daemon_load - bare_load:+.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--capture-hz", type=int, default=RATE_HZ, help="the rate that the daemon asks for")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        measure(arguments.recording, arguments.config, arguments.capture_hz, Path(folder), stack)


if __name__ == "__main__":
    main()
