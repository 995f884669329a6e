"""Open the mask network on an emulated ARM board with cores offline, with each runtime's real aarch64 wheel.

usage: offline_cores.py WORK. Needs what aarch64.py needs. The cores are made-up files in the emulator's /proc and /sys.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from aarch64 import _CPUINFO, _FOR_AARCH64, _PROCESSOR, _PYTHON, unpack_debian
from replays import ROOT, pip

_CORES = range(8)
_ONLINE = {"all": _CORES, "0-3": range(4), "0-1 and 4-5": (0, 1, 4, 5)}
_RUNTIMES = {"onnxruntime==1.23.2": "onnx", "onnxruntime": "onnx", "ai-edge-litert": "tflite"}  # Python 3.10's is first
_OPEN = """
import sys
from drivetone.errors import DrivetoneError
from drivetone.inference.network_folder import SHIPPED, open_network
sys.executable = sys.argv[1]  # the host cannot start an aarch64 program by itself
try:
    open_network("mask", SHIPPED / "lite" / f"mask.{sys.argv[2]}")
    print("opens")
except DrivetoneError as error:
    print(error)
"""


def describe_cores(root, online):
    def listed(cores):
        return ",".join(map(str, cores))

    files = {"possible": listed(_CORES), "present": listed(_CORES), "kernel_max": 255, "online": listed(online)}
    files["offline"] = listed(core for core in _CORES if core not in online)
    for core in online:  # an offline core has no topology
        files[f"cpu{core}/topology/physical_package_id"] = 0
        files |= {f"cpu{core}/topology/{name}": core for name in ("core_id", "core_cpus_list", "thread_siblings_list")}
        for name in ("cluster_cpus_list", "core_siblings_list", "package_cpus_list"):
            files[f"cpu{core}/topology/{name}"] = listed(online)
    shutil.rmtree(folder := root / "sys/devices/system/cpu", ignore_errors=True)
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    (root / "proc/cpuinfo").write_text("".join(map(_CPUINFO.format, online)))


def main(work):
    work.mkdir(parents=True, exist_ok=True)
    unpack_debian(root := work / "root")
    emulator = ["qemu-aarch64-static", "-cpu", _PROCESSOR, "-L", f"{root}", f"{root}/usr/bin/python{_PYTHON}", "-s"]
    for requirement, runtime in _RUNTIMES.items():
        if not (libraries := work / requirement).exists():
            pip("install", *_FOR_AARCH64, "--no-compile", "--target", libraries, requirement)
        path = shlex.quote(f"{ROOT}/edge:{libraries}")
        (python := work / "python").write_text(
            f'#!/bin/sh\nulimit -c 0\nPYTHONPATH={path} exec {shlex.join(emulator)} "$@"\n'
        )
        python.chmod(0o755)
        [release] = libraries.glob(f"{requirement.partition('==')[0].replace('-', '_')}-*.dist-info")
        for name, online in _ONLINE.items():
            describe_cores(root, online)
            done = subprocess.run([python, "-c", _OPEN, python, runtime], stdout=subprocess.PIPE, text=True)
            print(f"{release.stem}, cores {name} online: {done.stdout.strip() or f'exit {done.returncode}'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
