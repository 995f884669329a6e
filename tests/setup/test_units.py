"""The units, as systemd itself reads them. systemd/proof runs them under a real systemd."""

import os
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
