import os
import subprocess
import sys

import pytest

from drivetone import demo
from drivetone.drives.labels import DRAFT_MARK

_PRINTS = "from drivetone.cli.shell import run_command; exit(run_command('drivetone', lambda: print('figures')))"
_MAIN = "from drivetone.cli import main; main()"


def in_shell(redirection, code, *arguments, stdout=subprocess.PIPE):
    """With buffered output, as users have it."""
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", code, *arguments]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment
    )
    return done.returncode, done.stdout or "", done.stderr


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "car.yaml"
    path.write_text(f"{demo.CONFIG.read_text()}bundle: lite\nstate_dir: .\ninput: {{source: stdin}}\n")
    return path


def test_replay_saves_its_labels_with_standard_output_closed(config, tmp_path):
    track = tmp_path / "drive.txt"
    assert in_shell(">&-", _MAIN, "replay", "--config", config, "--labels", track, demo.AUDIO) == (0, "", "")
    mark, *labels = track.read_text().splitlines()
    assert mark.endswith(DRAFT_MARK) and len(labels) == 10


def test_the_daemon_still_refuses_to_run_with_nowhere_to_publish(config):
    status, _, log = in_shell(">&-", _MAIN, "run", "--config", config)
    assert (status, log.splitlines()[-1]) == (1, "drivetone: standard output is closed; open it")


def test_an_error_stays_out_of_the_events_with_standard_error_closed():
    assert in_shell("2>&-", _MAIN, "replay", "--config", "/nonexistent.yaml", demo.AUDIO) == (1, "", "")


def test_a_full_disk_is_one_line():
    assert in_shell(">/dev/full", _PRINTS) == (1, "", "drivetone: [Errno 28] No space left on device\n")


def test_a_reader_that_left_before_the_last_words_causes_no_complaint():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert in_shell("", _PRINTS, stdout=pipe) == (141, "", "")
