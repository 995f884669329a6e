"""Upgrades and rollbacks, starting from what 0.3.0's install.sh made.

The scripts, pip and the virtual environments are real. The packages are stand-ins, so that nothing is compiled, and
so is systemd: systemd/proof has the real one.
"""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

RELEASE_0_3_0 = "3265b23"
NEEDS = ["av>=14", 'ai-edge-litert; extra == "tflite"', 'faster-whisper; extra == "transcripts"']
PREPARE = """
import json, os, pathlib, sys
folder = pathlib.Path(os.environ["NUMBA_CACHE_DIR"], "dsp_" + pathlib.Path(sys.prefix).name[-12:].zfill(40))
folder.mkdir(exist_ok=True)
(folder / "environment.json").write_text(json.dumps(dict(os.environ)))
sys.exit("unknown key" if "new_key" in open(sys.argv[1]).read() and "new_key" not in KNOWN else 0)
"""
# A daemon that is ready unless BROKEN names its release or is in its configuration. It fails as FAULT says.
SYSTEMD = """
source "$0.sh"
manager_is_running() { true; }
broken() { [[ $(readlink "$prefix/current") == $BROKEN ]] || grep -qF "$BROKEN" "$config"; }
sleep() { if broken; then pid=8; fi; }
systemctl() {
    case $2 in
        restart) pid=7 && readlink "$prefix/current" >>"$root/restarts" && ! { broken && [[ $FAULT == unready ]]; } ;;
        show) echo $pid ;;
    esac
}
main "$@"
"""
# For speed: the environments share one pip, and nothing waits for the disk.
TOOLS = {
    "sitecustomize.py": 'import sys\nif "venv" in sys.orig_argv: sys.argv.append("--without-pip")',
    "python3": f'#!/bin/sh\nexec "{sys.executable}" "$@"',
    "sync": "#!/bin/sh",
}


def write_wheel(folder, name, version, needs=(), files=None):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Provides-Extra: {extra}" for extra in ("tflite", "transcripts")]
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join([*metadata, *(f"Requires-Dist: {need}" for need in needs)]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        record = ""
        for path, text in (files or {}).items():
            wheel.writestr(path, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},\n"
        wheel.writestr(f"{info}/RECORD", record)


def write_release(folder, version, checkout, packages=("av", "ai_edge_litert", "faster_whisper")):
    is_old = version == "0.3.0"
    files = {"drivetone/cli/prepare.py": f"KNOWN = {[] if is_old else ['new_key']}{PREPARE}"}
    for path in [*checkout.glob("systemd/**/*.*"), *checkout.glob("firmware_config/profiles/*")]:
        files[f"drivetone-{version}.data/data/share/drivetone/{path.relative_to(checkout)}"] = path.read_text()
    write_wheel(folder, "drivetone", version, NEEDS[is_old:], files)
    for name in packages:
        write_wheel(folder, name, "20")
    return folder


class Board:
    def __init__(self, folder, repository):
        self.folder, self.repository, self.root = folder, repository, folder / "root"
        self.prefix, self.cache = self.root / "opt/drivetone", self.root / "var/cache/drivetone"
        self.config = self.root / "etc/drivetone/config.yaml"
        self.model = self.cache / "models--Systran--faster-whisper-tiny/snapshots/1/model.bin"
        tools = folder / "tools"
        tools.mkdir()
        (tools / "pip").symlink_to(Path(find_spec("pip").origin).parent)
        for name, script in TOOLS.items():
            (tools / name).write_text(script)
            (tools / name).chmod(0o755)
        self.environment = {"PATH": f"{tools}:/usr/bin:/bin", "PYTHONPATH": str(tools)}

    def script(self, *arguments, broken="nothing", fault="unready"):
        command = ["bash", "-c", SYSTEMD, self.repository / "systemd/install", "--root", self.root, *arguments]
        environment = self.environment | {"BROKEN": broken, "FAULT": fault}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    def succeed(self, *arguments):
        done = self.script(*arguments)
        assert done.returncode == 0, done.stderr

    def release(self, link):
        return (self.prefix / link).resolve().name

    def packages(self):
        found = {path.name.partition("-")[0] for path in self.prefix.glob("current/lib/*/site-packages/*.dist-info")}
        return found - {"drivetone"}

    def service(self):
        """Everything that decides what runs."""
        files = [self.config, self.root / "etc/systemd/system/drivetone.service", self.root / "usr/local/bin/drivetone"]
        return self.release("current"), [path.read_text() for path in files]

    def last_started(self):
        return (self.root / "restarts").read_text().split()[-1]


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, repository):
    board = Board(tmp_path_factory.mktemp("upgrade"), repository)
    archive = subprocess.run(
        ["git", "archive", RELEASE_0_3_0, "systemd", "firmware_config"], cwd=repository, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=board.folder, check=True)
    old = write_release(board.folder / "old", "0.3.0", board.folder)
    options = ["--root", board.root, "--from", old, "--tflite", "--profile", "pi5-hat-left"]
    subprocess.run([board.folder / "systemd/install.sh", *options], check=True, env=board.environment)
    # That script could not add transcripts, so its users did this.
    pip = [board.prefix / "current/bin/python", "-m", "pip", "install", "--no-index", *old.glob("faster*")]
    subprocess.run(pip, check=True, env=board.environment)
    board.model.parent.mkdir(parents=True)
    board.model.write_text("weights")
    board.as_0_3_0 = board.service()
    board.succeed("--from", write_release(board.folder / "new", "1.0", repository))
    return board, board.root.rename(board.folder / "pristine")


@pytest.fixture
def board(upgraded):
    """Installed by 0.3.0 with TFLite and transcripts, then upgraded with no option."""
    board, pristine = upgraded
    subprocess.run(["cp", "--archive", pristine, board.root], check=True)
    yield board
    shutil.rmtree(board.root)


def test_an_upgrade_keeps_the_extras_the_model_and_the_previous_release(board):
    assert board.packages() == {"av", "ai_edge_litert", "faster_whisper"}
    assert board.model.read_text() == "weights"
    assert board.release("previous") == board.as_0_3_0[0] != board.release("current") == board.last_started()


def test_the_check_has_the_services_folders(board):
    folder = board.cache / f"dsp_{board.release('current')[-12:].zfill(40)}"
    seen = json.loads((folder / "environment.json").read_text())
    assert (seen["CACHE_DIRECTORY"], seen["STATE_DIRECTORY"]) == (str(board.cache), f"{board.root}/var/lib/drivetone")


def test_a_rollback_restores_the_unit_and_the_launcher_and_another_undoes_it(board):
    upgraded = board.service()
    board.succeed("--rollback")
    assert board.service() == board.as_0_3_0 != upgraded and board.last_started() == board.as_0_3_0[0]
    board.succeed("--rollback")
    assert board.service() == upgraded and len(list(board.cache.glob("dsp_*"))) == 2


def test_a_rollback_is_refused_if_the_old_release_cannot_read_the_configuration(board):
    board.config.write_text("new_key: 1\n")
    before = board.service()
    done = board.script("--rollback")
    assert done.returncode == 1 and "unknown key" in done.stderr and board.service() == before


def test_a_rollback_needs_a_previous_release(board):
    (board.prefix / "previous").unlink()
    done = board.script("--rollback")
    assert done.returncode == 1 and "no previous release" in done.stderr


@pytest.mark.parametrize("fault", ["unready", "crashes once ready"])
def test_an_upgrade_that_does_not_stay_up_is_rolled_back_with_its_configuration(board, fault):
    new = board.release("current")
    board.succeed("--rollback")
    done = board.script("--from", board.folder / "new", "--profile", "pi4-hat-right", broken=new, fault=fault)
    assert done.returncode == 1 and "rolled back and runs as before" in done.stderr
    assert board.service() == board.as_0_3_0 and board.last_started() == board.as_0_3_0[0]


def test_a_profile_that_does_not_start_is_taken_back(board):
    before = board.service(), board.release("previous")
    done = board.script("--from", board.folder / "new", "--profile", "pi4-hat-right", broken="verdict_threads")
    assert done.returncode == 1 and (board.service(), board.release("previous")) == before


def test_a_failed_release_is_removed_and_costs_neither_good_one(board, repository):
    before = board.service(), board.release("previous"), set(board.prefix.iterdir())
    wheels = write_release(board.folder / "bad", "1.1", repository)
    done = board.script("--from", wheels, "--profile", "pi4-hat-right", broken="verdict_threads")
    assert done.returncode == 1 and "rolled back" in done.stderr
    assert (board.service(), board.release("previous"), set(board.prefix.iterdir())) == before


def test_pyav_stays_out_and_only_two_releases_are_kept(board, repository):
    wheels = write_release(board.folder / "lean", "2.0", repository, packages=["ai_edge_litert"])
    assert "transcripts need it" in board.script("--from", wheels, "--no-recordings").stderr
    second = board.release("current")
    board.succeed("--from", wheels, "--no-recordings", "--no-transcripts")
    kept = {board.release("current"), second}
    assert board.packages() == {"ai_edge_litert"} and board.model.exists()
    assert {path.name for path in board.prefix.glob("release-*")} == kept
    assert {path.name[-12:] for path in board.cache.glob("dsp_*")} == {name[-12:] for name in kept}

    board.succeed("--from", wheels)  # the same parts, so the same release
    assert {board.release("current"), board.release("previous")} == kept and board.packages() == {"ai_edge_litert"}


def test_an_upgrade_keeps_the_python_of_the_current_release(board, repository, tmp_path, monkeypatch):
    (tmp_path / "python3").write_text("#!/bin/sh\necho 3.10 /bin/false")
    (tmp_path / "python3").chmod(0o755)
    monkeypatch.setitem(board.environment, "PATH", f"{tmp_path}:{board.environment['PATH']}")
    board.succeed("--from", write_release(tmp_path / "wheels", "1.2", repository))
    assert (board.prefix / "current/bin/python").resolve() == Path(sys.executable).resolve()


@pytest.mark.parametrize("damage", [lambda path: path.write_text(""), Path.unlink])
def test_the_same_wheels_mend_a_damaged_release(board, damage):
    module = "current/lib/*/site-packages/drivetone/cli/prepare.py"
    whole = next(board.prefix.glob(module)).read_text()
    damage(next(board.prefix.glob(module)))
    for _ in range(2):  # the second finds the mended release, so it pushes nothing out
        board.succeed("--from", board.folder / "new")
        assert next(board.prefix.glob(module)).read_text() == whole
        assert board.release("previous") == board.as_0_3_0[0] and len([*board.prefix.glob("release-*")]) == 2


def test_a_rollback_from_a_damaged_release_cannot_be_undone(board):
    next(board.prefix.glob("current/lib/*/site-packages/drivetone/cli/prepare.py")).write_text("")
    assert "undoes" not in board.script("--rollback").stdout
    assert "no previous release" in board.script("--rollback").stderr and board.service() == board.as_0_3_0


def test_the_same_wheels_drop_an_extra_that_pip_added(board):
    next(board.prefix.glob("current/lib/*/site-packages")).joinpath("matplotlib-3.dist-info").mkdir()
    board.succeed("--from", board.folder / "new", "--no-plot")
    assert board.packages() == {"av", "ai_edge_litert", "faster_whisper"}


def test_upgrades_that_start_nothing_remove_old_releases_but_not_the_running_one(board, repository, tmp_path):
    running = board.release("current")
    with subprocess.Popen([board.prefix / running / "bin/python", "-c", "open(0).read()"], stdin=subprocess.PIPE):
        for version in ("1.1", "1.2"):
            board.succeed("--from", write_release(tmp_path / version, version, repository), "--no-start")
    kept = {running, board.release("previous"), board.release("current")}
    assert len(kept) == 3 and {path.name for path in board.prefix.glob("release-*")} == kept


def test_the_installed_script_cannot_change_the_python(board):
    installed = board.prefix / "current/share/drivetone"
    done = board.script("--from", installed, "--python", "/bin/true")
    assert done.returncode == 1 and "needs --from" in done.stderr


def test_a_link_to_a_configuration_that_is_out_of_reach_is_not_replaced(board):
    board.config.unlink()
    board.config.symlink_to("unmounted/config.yaml")
    assert board.script("--from", board.folder / "new").returncode == 1 and board.config.is_symlink()


def test_removing_the_other_kind_of_service_does_not_claim_success(board, monkeypatch):
    monkeypatch.setitem(board.environment, "HOME", "/home/driver")
    said = board.script("--user", "--uninstall", "--purge").stdout
    assert "Removed" not in said and "--user" in said and board.config.exists()


@pytest.mark.parametrize("between", ["upgrade", "uninstall"])
def test_a_profile_is_still_unedited_once_its_release_has_gone(board, repository, tmp_path, between):
    wheels = write_release(tmp_path / "wheels", "1.1", repository)
    board.succeed(*(["--from", wheels] if between == "upgrade" else ["--uninstall"]))
    assert not (board.prefix / board.as_0_3_0[0]).exists()
    board.succeed("--from", wheels, "--profile", "pi4-hat-right")
    assert board.config.read_text() == (repository / "firmware_config/profiles/pi4-hat-right.yaml").read_text()


def test_the_installed_script_says_when_it_belongs_to_the_other_kind_of_service(board, monkeypatch):
    monkeypatch.setitem(board.environment, "HOME", "/home/driver")
    done = board.script("--user", "--from", board.prefix / "current/share/drivetone")
    assert done.returncode == 1 and "--user" in done.stderr and "--from" in done.stderr
