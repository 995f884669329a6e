"""The daemon's peak memory with every optional part on and one reload of the bundle, to hold against the units' cap.

It runs twice: with an empty Numba cache, as after a damaged one, and then with the cache that this filled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile
import yaml

from drivetone import demo
from drivetone.inference.network_folder import SHIPPED

DRIVETONE = Path(sys.executable).with_name("drivetone")


def peak(config, settings, laps, environment):
    """The most resident memory in MiB, and how many transcripts came."""
    pcm, output = soundfile.read(demo.AUDIO, dtype="int16")[0].tobytes(), config.with_name("events")
    config.write_text(yaml.safe_dump(settings))
    with output.open("w") as events:
        command = [DRIVETONE, "run", "--config", config]
        daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=events, env=environment)
    for lap in range(laps):
        daemon.stdin.write(pcm)
        if lap == laps // 2:  # a copy under another name, so that two bundles are loaded at once
            config.write_text(yaml.safe_dump(settings | {"bundle": str(config.with_name("bundle"))}))
            subprocess.run([DRIVETONE, "reload", "--config", config], check=True, stdout=subprocess.DEVNULL)
    daemon.stdin.close()
    _, status, usage = os.wait4(daemon.pid, 0)
    kinds = [json.loads(line)["type"] for line in output.read_text().splitlines()]
    if status or not {"identity", "transcript"} <= set(kinds):
        sys.exit("the daemon failed, or an optional part gave nothing")
    return usage.ru_maxrss / 1024, kinds.count("transcript")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whisper", type=Path, help="a model's folder")
    parser.add_argument("--laps", type=int, default=4, help="of the demo's drive")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), yaml.safe_load(demo.AUDIO.with_suffix(".yaml").read_text())
        shutil.copytree(SHIPPED / "default", folder / "bundle")
        settings |= {"state_dir": name, "input": {"source": "stdin"}, "speech_out": {"socket": f"{name}/speech"}}
        settings["transcripts"] = {"folder": str(arguments.whisper.absolute())}
        (config := folder / "config.yaml").write_text(yaml.safe_dump(settings))
        subprocess.run([DRIVETONE, "drivers", "enroll", "--config", config, "Demo", demo.AUDIO], check=True)
        for cache in ("empty", "filled"):
            peak_mib, count = peak(config, settings, arguments.laps, os.environ | {"NUMBA_CACHE_DIR": f"{name}/numba"})
            print(f"{cache} cache: {peak_mib:.0f} MiB at the peak, {count} transcripts")


if __name__ == "__main__":
    main()
