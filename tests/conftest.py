import json
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from hypothesis import HealthCheck, settings

from drivetone import demo
from drivetone.config import load_config
from drivetone.inference.bundle import load_bundle

ROOT = Path(__file__).parent.parent

# The same examples on every run, and no time limits: the first example may wait for Numba.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# These start first, so that no worker is left to end one alone. The second has a Numba cache of its own, so only the
# first compiles the kernels that the rest share.
SLOWEST_FILES = (
    "models/test_shipped_models.py",
    "setup/test_install_script.py",
    "models/test_training_runs.py",
    "core/test_packaging.py",
    "papers/test_speaker_id_learning.py",
    "identity/test_train_voice.py",
    "papers/test_binaural_system.py",
    "service/test_pilot_page.py",
    "service/test_transcripts.py",
    "service/test_live_microphone.py",
)


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def default_bundle():
    return load_bundle("default")


@pytest.fixture(scope="session")
def lite_bundle():
    return load_bundle("lite")


@pytest.fixture(scope="session")
def demo_config():
    return load_config(demo.CONFIG)


@pytest.fixture(scope="session")
def demo_audio():
    """The demo's drive: read-only float32 (samples, 2) at 16 kHz."""
    audio, _ = soundfile.read(demo.AUDIO, dtype="float32")
    audio.flags.writeable = False
    return audio


class Finished(subprocess.CompletedProcess):
    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture(scope="session")
def run_drivetone():
    """Runs the installed command to its end. The result also has `events`, parsed from standard output."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("drivetone"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        return Finished(done.args, done.returncode, done.stdout, done.stderr)

    return run
