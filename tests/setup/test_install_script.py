"""install.sh under a scratch root, with a real wheel, virtual environment, pip and compile.

Only the dependencies are borrowed from the tests' environment, so that nothing is downloaded.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.caching import UserProvidedCacheLocator

from drivetone import demo


class Board:
    def __init__(self, folder, repository):
        self.root, self.wheels, self.repository = folder / "scratch root", folder / "wheels", repository
        self.config, self.cache = self.root / "etc/drivetone/config.yaml", self.root / "var/cache/drivetone"
        self.current, self.unit = (
            self.root / "opt/drivetone/current",
            self.root / "etc/systemd/system/drivetone.service",
        )
        borrowed = folder / "borrowed"
        borrowed.mkdir()
        for entry in Path(pytest.__file__).parents[1].iterdir():
            if "drivetone" not in entry.name and not entry.name.startswith(("pip", "setuptools")):
                (borrowed / entry.name).symlink_to(entry)
        self.environment = os.environ | {"PYTHONPATH": str(borrowed), "PIP_NO_INDEX": "1", "HOME": "/home/driver"}

    def run(self, *command, **environment):
        return subprocess.run(command, capture_output=True, text=True, env=self.environment | environment, timeout=600)

    def script(self, *arguments, path=None):
        path = path or self.repository / "systemd/install.sh"
        return self.run(path, "--root", self.root, "--python", sys.executable, *arguments)

    def install(self, *arguments, **options):
        done = self.script(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done

    def profile(self, name):
        return (self.repository / f"firmware_config/profiles/{name}.yaml").read_text()

    def compiled(self):
        return {path: path.stat().st_mtime_ns for path in self.root.rglob("*.nb[ic]")}

    def files(self):
        return {str(path.relative_to(self.root)) for path in self.root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def first_install(tmp_path_factory, repository):
    board = Board(tmp_path_factory.mktemp("install"), repository)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", board.wheels, repository]
    subprocess.run(build, check=True, capture_output=True)
    board.install("--from", board.wheels, "--profile", "pi5-hat-left")
    return board, board.root.rename(board.root.with_name("pristine"))


@pytest.fixture
def board(first_install):
    """Freshly installed from a folder of wheels."""
    board, pristine = first_install
    shutil.copytree(pristine, board.root, symlinks=True)
    yield board
    shutil.rmtree(board.root)


def test_the_unit_is_enabled_and_names_what_was_installed(board):
    assert board.run("systemctl", "--root", board.root, "is-enabled", "drivetone").stdout == "enabled\n"
    start = next(line for line in board.unit.read_text().splitlines() if line.startswith("ExecStart="))
    program, _, _, config = start.removeprefix("ExecStart=").split()
    assert board.run(f"{board.root}{program}", "--version").stdout.startswith("drivetone ")
    assert Path(f"{board.root}{config}").read_text() == board.profile("pi5-hat-left")
    mixer = re.search("^ExecStartPre=-(.+)", board.unit.read_text(), re.M)[1]
    assert os.access(f"{board.root}{mixer}", os.X_OK)
    assert f"NUMBA_CACHE_DIR=/{board.cache.relative_to(board.root)}\n" in board.unit.read_text()


def test_the_first_start_compiles_nothing(board, demo_audio, tmp_path):
    before = board.compiled()
    config = tmp_path / "stdin.yaml"
    config.write_text(demo.CONFIG.read_text() + "input: {source: stdin, sample_format: f32le, sample_rate_hz: 16000}")
    done = subprocess.run(
        [board.current / "bin/drivetone", "run", "--config", config],
        input=demo_audio[: 8 * 16000].tobytes(),
        capture_output=True,
        env=board.environment | {"NUMBA_CACHE_DIR": str(board.cache), "STATE_DIRECTORY": str(tmp_path)},
    )
    assert "emotion" in {json.loads(line)["type"] for line in done.stdout.splitlines()}, done.stderr
    assert before and board.compiled() == before


def test_the_launcher_calibrates_for_the_service(board, driver_recording):
    launcher = board.root / "usr/local/bin/drivetone"
    assert board.run(launcher, "calibrate", driver_recording).returncode == 0
    saved = json.loads((board.root / "var/lib/drivetone/calibration.json").read_text())
    assert saved["device"] == "seeed2micvoicec"


def test_a_rerun_changes_an_unedited_profile_and_keeps_an_edited_one(board):
    release, compiled = board.current.resolve(), board.compiled()
    board.install("--profile", "usb-pair-right", path=board.current / "share/drivetone/systemd/install.sh")
    assert board.config.read_text() == board.profile("usb-pair-right")

    edited = board.config.read_text().replace("0.06", "0.11")
    board.config.write_text(edited)
    assert "Kept your edited" in board.install("--from", board.wheels, "--profile", "pi4-hat-left").stdout
    assert board.config.read_text() == edited
    assert board.config.with_suffix(".yaml.new").read_text() == board.profile("pi4-hat-left")
    assert (board.current.resolve(), board.compiled()) == (release, compiled)


def test_an_upgrade_from_a_checkout_keeps_the_old_release_and_its_cache(board):
    old, compiled = board.current.resolve(), board.compiled()
    done = board.run(
        *(board.repository / "systemd/install.sh", "--root", board.root, "--python", sys.executable),
        PIP_NO_BUILD_ISOLATION="0",  # pip reads 0 as "do not isolate"
    )
    assert done.returncode == 0, done.stderr
    assert board.current.with_name("previous").resolve() == old != board.current.resolve()
    assert len(board.compiled()) == 2 * len(compiled) and board.compiled().items() >= compiled.items()
    # Numba's folders have the names by which a later upgrade removes them.
    assert all(re.fullmatch(r"\w+_[0-9a-f]{40}", path.relative_to(board.cache).parts[0]) for path in compiled)
    assert board.config.read_text() == board.profile("pi5-hat-left")


def test_a_failed_upgrade_leaves_the_service_as_it_was(board, tmp_path):
    before = board.files()
    broken = tmp_path / "drivetone-9.0-py3-none-any.whl"
    broken.write_text("half a download")
    done = board.script("--from", broken)
    assert done.returncode == 1 and "the service is as it was" in done.stderr
    assert board.files() == before


def test_a_bad_configuration_stops_the_install_and_is_kept(board):
    board.config.write_text("bundel: lite\n")
    done = board.script("--from", board.wheels)
    assert done.returncode == 1 and "did you mean 'bundle'" in done.stderr
    assert board.config.read_text() == "bundel: lite\n" and (board.current / "bin/drivetone").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--profile", "pi9"], "choose from: default jetson"),
        (["--from", "/nowhere"], "is not a checkout, a wheel or a folder"),
        (["--python", "false"], "is not Python 3.10"),
        (["--purge"], "goes with --uninstall"),
        (["--rollback"], "takes no profile, source or part"),
        (["--transcripts", "--no-recordings"], "transcripts need it"),
        (["--profile"], "needs a value"),
        (["--froom"], "unknown argument"),
    ],
)
def test_a_bad_argument_gets_one_line(board, arguments, complaint):
    before = board.files()
    done = board.script("--from", board.wheels, *arguments)
    assert done.returncode == 1 and complaint in done.stderr and len(done.stderr.splitlines()) == 1
    assert board.files() == before


def test_another_installations_command_is_neither_replaced_nor_removed(board):
    command = board.root / "usr/local/bin/drivetone"
    command.write_text("from pip")
    assert "another installation" in board.script("--from", board.wheels).stderr
    board.install("--uninstall")
    assert command.read_text() == "from pip"


def test_uninstall_keeps_configuration_and_state_until_purged(board):
    (board.root / "var/lib/drivetone/calibration.json").write_text("{}")
    board.install("--uninstall", path=board.current / "share/drivetone/systemd/install.sh")
    kept = {"etc/drivetone/config.yaml", "etc/drivetone/.profile.yaml", "var/lib/drivetone/calibration.json"}
    assert board.files() == kept
    board.install("--uninstall", "--purge")
    assert board.files() == set()


def lend_kernels(board, release, cache):
    """Copies the installed kernels to where a `release` of the same wheel will look, but for one left to compile."""
    installed = board.current.resolve()
    for package in installed.glob("lib/python*/site-packages/drivetone/**/__init__.py"):
        own, other = (
            UserProvidedCacheLocator.get_suitable_cache_subpath(folder / package.relative_to(installed))
            for folder in (installed, release)
        )
        if (board.cache / own).exists():
            shutil.copytree(board.cache / own, cache / other, ignore=shutil.ignore_patterns("pncc._windowed*"))


def test_a_user_install_from_one_wheel_stays_in_the_home_folder(board):
    before, home = board.files(), board.root / "home/driver"
    lend_kernels(board, home / ".local/share/drivetone" / board.current.resolve().name, home / ".cache/drivetone")
    board.install("--user", "--from", next(board.wheels.iterdir()))
    assert all(name.startswith("home/driver/") for name in board.files() - before)
    assert any(home.glob(".cache/drivetone/*/pncc._windowed*.nbc"))
    unit = (home / ".config/systemd/user/default.target.wants/drivetone.service").read_text()
    named = [word.partition("%h/")[2] for word in unit.split() if "%h/" in word]
    assert len(named) == 6 and all((home / name).exists() for name in named)
    board.install("--user", "--uninstall", "--purge")
    assert board.files() == before
