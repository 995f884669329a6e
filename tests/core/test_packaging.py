"""What a user installs, in an environment of its own and away from the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture
def wheel(repository, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, repository, cwd=tmp_path)
    return str(next(tmp_path.glob("*.whl")))


@pytest.fixture
def git_url(repository):
    if not (repository / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_demo_works_without_torch(request, environment, tmp_path, source):
    python = environment / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "uninstall", "--yes", "drivetone", cwd=tmp_path)  # its dependencies may stay for the next source
    run(*pip, "install", "--no-compile", request.getfixturevalue(source), cwd=tmp_path)

    installed = {package["name"].lower() for package in json.loads(run(*pip, "list", "--format=json", cwd=tmp_path))}
    assert not installed & {"torch", "scipy", "scikit-learn"}
    assert run(python, "-c", "import drivetone; print(drivetone.__file__)", cwd=tmp_path).startswith(str(environment))
    events = map(json.loads, run(environment / "bin" / "drivetone", "demo", cwd=tmp_path).splitlines())
    assert any(event.get("final") and event["attribution"] == "driver" for event in events)
