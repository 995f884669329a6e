"""What the scripts here share: installing the wheel elsewhere, replaying with it, and comparing events."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from drivetone import demo
from drivetone.config import load_config

ROOT = Path(__file__).parent.parent.parent
LEAST_AGREEMENT = 0.98
_SAME_TIME_S = 0.05  # three hops


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "files", nargs="*", type=Path, default=[demo.AUDIO], help="drives, each with a .yaml configuration beside it"
    )
    parser.add_argument("--bundle", action="append", help="may be repeated (default: default and lite)")
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir(), "drivetone-runtimes"), help="kept between runs"
    )
    arguments = parser.parse_args()
    arguments.bundle = arguments.bundle or ["default", "lite"]
    arguments.work = arguments.work.absolute()
    return arguments


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def pip(*arguments, python=sys.executable):
    run(python, "-m", "pip", "--quiet", *arguments)


def built_wheel(work):
    shutil.rmtree(work / "wheel", ignore_errors=True)
    pip("wheel", "--no-deps", "--wheel-dir", work / "wheel", ROOT)
    return next((work / "wheel").glob("*.whl"))


def replay(python, drive, bundle, runtime):
    """`python` is the command, as a list, of the interpreter whose drivetone is to run."""
    settings = load_config(drive.with_suffix(".yaml")).model_dump(mode="json", exclude_defaults=True)
    bundle = str(Path(bundle).absolute()) if Path(bundle).is_dir() else bundle
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "config.yaml")
        config.write_text(yaml.safe_dump(settings | {"bundle": bundle, "runtime": runtime, "state_dir": scratch}))
        lines = run(*python, "-c", "from drivetone.cli import main; main()", "replay", "--config", config, drive)
    return [json.loads(line) | {"file": str(drive)} for line in lines.splitlines()]


def _kind(event):
    if event["type"] == "emotion":
        return "final" if event["final"] else "provisional"
    return "alert and health"


def _is_counterpart(one, other):
    times = (abs(one.get(key, 0) - other.get(key, 0)) for key in ("start", "end", "at"))
    return (one["file"], one["type"]) == (other["file"], other["type"]) and max(times) <= _SAME_TIME_S


def _meaning(event):
    return [event.get(key) for key in ("label", "state", "status", "attribution")]


def compare(title, expected, found):
    """Print how the events agree, and say whether enough of the final ones do. One without a counterpart differs."""
    shares = {}
    print(title)
    for kind in ("final", "provisional", "alert and health"):
        ours, theirs = ([event for event in events if _kind(event) == kind] for events in (expected, found))
        pairs = [(one, other) for one in ours for other in theirs if _is_counterpart(one, other)]
        same, total = (
            sum(_meaning(one) == _meaning(other) for one, other in pairs),
            len(ours) + len(theirs) - len(pairs),
        )
        gaps = [abs(score - b["scores"][label]) for a, b in pairs for label, score in a.get("scores", {}).items()]
        print(f"  {kind}: {same} of {total} the same" + (f"; scores within {max(gaps):.4f}" if gaps else ""))
        shares[kind] = same / total if total else 0
    return shares["final"] >= LEAST_AGREEMENT


def compare_with_native(arguments, name, python, runtimes):
    """The exit status: 0 if every bundle on every runtime gives the events of this interpreter on ONNX."""

    def events(command, bundle, runtime):
        return [event for drive in arguments.files for event in replay(command, drive, bundle, runtime)]

    agreed = []
    for bundle in arguments.bundle:
        expected = events([sys.executable], bundle, "onnx")
        for runtime in runtimes:
            title = f"{bundle}: {runtime} on {name} against native onnx"
            agreed.append(compare(title, expected, events(python, bundle, runtime)))
    return int(not all(agreed))
