"""A pause holds for every command that listens, and cabin audio stays out of swap."""

import json
import os
import re
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from service_parts import feed
from virtual_microphone import DRIVETONE

from drivetone import Config, memory_lock
from drivetone.store.state import save_paused

LISTENERS = pytest.mark.parametrize("command", [["monitor"], ["drivers", "enroll", "Zoë"]], ids=["monitor", "enroll"])


@LISTENERS
@pytest.mark.parametrize("saved", [json.dumps({"format_version": 1, "paused": True}), "damaged"])
def test_a_pause_keeps_the_microphone_shut(run_drivetone, repository, tmp_path, command, saved):
    (tmp_path / "card.json").write_text(json.dumps({"busy": True}))  # opening it would give another message
    (tmp_path / "car.yaml").write_text("bundle: lite\nstate_dir: .\n")
    (tmp_path / "pause.json").write_text(saved)
    card = {"FAKE_CARD": str(tmp_path / "card.json"), "PYTHONPATH": str(repository / "tests/service/fake_portaudio")}
    done = run_drivetone(*command, "--config", tmp_path / "car.yaml", env=os.environ | card)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "paused" in done.stderr and "pause.json" in done.stderr


@LISTENERS
def test_a_pause_that_comes_while_it_listens_ends_the_command(settings, pcm, tmp_path, command):
    (tmp_path / "car.yaml").write_text(yaml.safe_dump(settings))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([DRIVETONE, *command, "--config", tmp_path / "car.yaml"], **pipes) as process:
        process.stdin.write(pcm)  # more than a pipe holds, so it is listening when this returns
        save_paused(Config(**settings), True)
        errors = process.communicate(pcm * 100, timeout=120)[1]
    assert process.returncode == 1 and b"paused" in errors
    assert not (tmp_path / "state/drivers").exists()


@pytest.mark.parametrize("source", ["device", "stdin"])
def test_a_pause_cuts_a_long_calibration_short(launch, settings, microphone, pcm, source):
    microphone.plug()
    process = launch("calibrate", "--seconds", 60, environment=microphone.environment, input={"source": source})
    if source == "device":
        assert b"starting now" in process.stderr.readline()
    else:
        process.stdin.write(pcm)
        process.stdin.flush()
    save_paused(Config(**settings), True)
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), bytes(4096))  # and it stays open
    assert process.wait(20) == 1 and b"paused" in process.stderr.read()


def test_the_daemon_locks_its_pages_without_touching_them(start, pcm):
    trial = "from drivetone.memory_lock import _lock_pages; exit(_lock_pages())"
    if subprocess.run([sys.executable, "-c", trial]).returncode:
        pytest.skip("needs root, or `ulimit -l unlimited`")
    daemon = start()
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    mappings = Path(f"/proc/{daemon.process.pid}/smaps").read_text()
    writable = [flags.split() for flags in re.findall(r"VmFlags:(.* wr .*)", mappings)]
    assert writable and all({"lo", "lf"} <= set(flags) for flags in writable)  # locked, on fault


@pytest.mark.parametrize(
    ("swap_files", "swap_cap", "is_at_risk"), [("", "", False), ("/var/swap", "", True), ("/var/swap", "0\n", False)]
)
def test_a_limit_on_locking_matters_only_where_there_is_swap(monkeypatch, swap_files, swap_cap, is_at_risk):
    files = {
        "/proc/self/status": "CapEff:\t0000000000000000\n",
        "/proc/self/cgroup": "0::/system.slice/drivetone.service\n",
        "/proc/swaps": f"Filename Type Size Used Priority\n{swap_files}",
        "/sys/fs/cgroup/system.slice/drivetone.service/memory.swap.max": swap_cap,
    }
    monkeypatch.setattr(memory_lock, "_read", files.__getitem__)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8 << 20, 8 << 20))
    assert ("LimitMEMLOCK" in (memory_lock.keep_out_of_swap() or "")) == is_at_risk
