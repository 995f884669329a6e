"""The units, as systemd itself reads them. systemd/proof runs them under a real systemd."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = {"--system": "systemd/drivetone.service", "--user": "systemd/user/drivetone.service"}


def settings(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines() if "=" in line and line[0] != "#")


@pytest.mark.parametrize("scope", UNITS)
def test_verify_has_nothing_to_say(scope, repository, tmp_path):
    unit = repository / UNITS[scope]
    program = settings(unit)["ExecStart"].split()[0]  # verify wants it to exist
    copy = tmp_path / unit.name
    copy.write_text(unit.read_text().replace(program, str(Path(sys.executable).with_name("drivetone"))))
    done = subprocess.run(
        ["systemd-analyze", scope, "verify", "--man=no", copy],
        capture_output=True,
        text=True,
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)},
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_system_unit_is_exposed_no_more_than_2_5(repository):
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=25", repository / UNITS["--system"]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("scope", UNITS)
def test_no_emotion_or_audio_is_stored_and_the_daemon_always_comes_back(scope, repository):
    wanted = {"StandardOutput": "null", "LimitCORE": "0", "WatchdogSignal": "SIGKILL", "MemorySwapMax": "0"}
    wanted |= {"Type": "notify", "Restart": "always", "StartLimitIntervalSec": "0"}
    found = settings(repository / UNITS[scope])
    assert wanted.items() <= found.items()
    assert {"WatchdogSec", "MemoryMax"} <= found.keys()
    assert not {"MemoryDenyWriteExecute", "PrivateDevices"} & found.keys()  # they break the JIT and the sound card


def system_calls(name):
    """A system call, or those of a group, by systemd's own lists."""
    if not name.startswith("@"):
        return {name}
    listed = subprocess.run(["systemd-analyze", "syscall-filter", name], capture_output=True, text=True, check=True)
    members = [line.strip() for line in listed.stdout.splitlines()[1:] if line.strip() and "#" not in line]
    return set().union(*map(system_calls, members))


@pytest.mark.parametrize("scope", UNITS)
def test_the_daemon_may_lock_its_memory_and_serve_a_socket(scope, repository):
    unit, allowed = repository / UNITS[scope], set()
    for denies, names in re.findall(r"^SystemCallFilter=(~?)(.+)", unit.read_text(), re.M):
        calls = set().union(*map(system_calls, names.split()))
        allowed = allowed - calls if denies else allowed | calls
    assert {"mlockall", "bind", "listen", "accept4", "chmod", "fchmodat"} <= allowed and "reboot" not in allowed
    found = settings(unit)
    assert found["LimitMEMLOCK"] == "infinity" and found["RuntimeDirectory"] == "drivetone"
    assert "AF_UNIX" in found["RestrictAddressFamilies"].split()


def test_only_the_services_group_reaches_its_sockets(repository):
    found = settings(repository / UNITS["--system"])
    assert (found["Group"], found["RuntimeDirectoryMode"]) == ("drivetone", "0750")


@pytest.mark.parametrize("scope", UNITS)
def test_the_memory_cap_is_twice_the_peak_with_transcripts(scope, repository):
    cap = settings(repository / UNITS[scope])["MemoryMax"]
    assert int(cap[:-1]) * {"M": 1, "G": 1024}[cap[-1]] >= 2 * 498  # as docs/speech.md measures it


@pytest.mark.parametrize("scope", UNITS)
def test_an_upgrade_is_watched_for_longer_than_the_watchdog_waits(scope, repository):
    settle_s = settings(repository / "systemd/install.sh")["SETTLE_S"]
    assert int(settle_s) > int(settings(repository / UNITS[scope])["WatchdogSec"])
