"""A real sound server with a null sink for a cabin, and a daemon to listen to it. The tests use these too."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

RATE_HZ = 48_000
DRIVETONE = Path(sys.executable).with_name("drivetone")
Event = dict[str, Any]
T = TypeVar("T")


def wait_until(condition: Callable[[], T], timeout_s: float = 60, explain: Callable[[], object] = str) -> T:
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"still waiting after {timeout_s} s: {explain()}")
        time.sleep(0.02)
    return result


class VirtualMicrophone:
    """A private PulseAudio, which is ALSA's only device for processes started with `environment`.

    `folder` needs a short path, because it holds a socket.
    """

    def __init__(self, folder: Path) -> None:
        self._socket = folder / "pulse"
        (folder / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
        (folder / "client.conf").write_text("autospawn = no\n")
        self.environment = {
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
            "PULSE_CLIENTCONFIG": str(folder / "client.conf"),
            "PULSE_SERVER": f"unix:{self._socket}",
            "PULSE_SOURCE": "cabin.monitor",
            "PULSE_RUNTIME_PATH": str(folder / "run"),
            "PULSE_STATE_PATH": str(folder / "pulse-state"),
            "PULSE_COOKIE": str(folder / "cookie"),
        }
        self.server: subprocess.Popen[bytes] | None = None

    def plug(self) -> None:
        modules = [
            # With rewinds, an idle sink sleeps for 2 s at a time.
            f"module-null-sink sink_name=cabin channels=2 rate={RATE_HZ} format=float32le norewinds=1",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1 auth-cookie-enabled=0",
        ]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={m}" for m in modules)]
        self.server = subprocess.Popen(command, env=os.environ | self.environment, stderr=subprocess.DEVNULL)
        wait_until(self._socket.exists, 30, lambda: "pulseaudio did not start")

    def unplug(self) -> None:
        if self.server:
            self.server.kill()
            self.server.wait()
            self.server = None
            self._socket.unlink()

    def pactl(self, *arguments: str) -> str:
        return subprocess.check_output(["pactl", *arguments], env=os.environ | self.environment, text=True)

    def play(self, path: Path) -> subprocess.Popen[bytes]:
        command = ["paplay", "--device=cabin", "--latency-msec=1000", str(path)]
        return subprocess.Popen(command, env=os.environ | self.environment, stderr=subprocess.DEVNULL)


class LiveDaemon:
    """`drivetone run`. Each of `events` also has `arrived_s`, on the monotonic clock."""

    def __init__(self, config: Path, environment: dict[str, str], **options: Any) -> None:
        self._log = config.with_suffix(".log")
        with self._log.open("wb") as log:
            options = {"stdout": subprocess.PIPE, "stdin": subprocess.PIPE, "stderr": log, **options}
            command = [str(DRIVETONE), "run", "--config", str(config)]
            self.process = subprocess.Popen(command, env=os.environ | environment, **options)
        self.events: list[Event] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self.process.stdout or ():
            self.events.append(json.loads(line) | {"arrived_s": time.monotonic()})

    @property
    def log(self) -> str:
        return self._log.read_text()

    def find(self, **fields: object) -> list[Event]:
        return [event for event in self.events if fields.items() <= event.items()]

    def wait_for(self, count: int = 1, **fields: object) -> Event:
        """The `count`th event with these fields."""
        wait_until(lambda: self.find(**fields)[count - 1 :] or self.process.poll() is not None, explain=self._story)
        if self.process.poll() is not None:
            self._reader.join()
        if len(self.find(**fields)) < count:
            raise RuntimeError(f"the daemon ended without {fields}: {self._story()}")
        return self.find(**fields)[count - 1]

    def _story(self) -> str:
        return f"{self.events}\n{self.log}"

    def wait(self) -> int:
        code = self.process.wait(120)
        self._reader.join()
        return code

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()


class Agreement(NamedTuple):
    pairs: list[tuple[Event, Event]]  # replayed, live
    same_label_share: float  # an utterance that only one of them heard counts against it
    worst_edge_s: float


def finals(events: list[Event]) -> list[Event]:
    return [event for event in events if event["type"] == "emotion" and event["final"]]


def agreement(replayed: list[Event], live: list[Event]) -> Agreement:
    """Compare final events, once the live clock is shifted by however long the daemon listened before the drive."""

    def paired(shift_s: float) -> list[tuple[Event, Event]]:
        nearest = [(one, min(live, key=lambda other: abs(other["end"] - shift_s - one["end"]))) for one in replayed]
        return [(one, other) for one, other in nearest if abs(other["end"] - shift_s - one["end"]) < 0.4]

    shifts_s = [other["end"] - one["end"] for one in replayed[:3] for other in live[:3]]
    pairs = max(map(paired, shifts_s), key=len, default=[])
    if not pairs:
        return Agreement([], 0, float("inf"))
    differences_s = [other[edge] - one[edge] for one, other in pairs for edge in ("start", "end")]
    shift_s = statistics.median(differences_s)
    same = sum(one["label"] == other["label"] for one, other in pairs)
    share = same / (len(replayed) + len(live) - len(pairs))
    return Agreement(pairs, share, max(abs(difference_s - shift_s) for difference_s in differences_s))
