"""Replay with the built wheel on an emulated Cortex-A72, and compare the events with this machine's.

Needs Debian's qemu-user-static and debootstrap, and root for the first run.
"""

import os
import shutil
import sys
import zlib

from replays import built_wheel, compare_with_native, parse_arguments, pip, run

_PROCESSOR = "cortex-a72"  # a Raspberry Pi 4's
_DEBIAN, _PYTHON = "bookworm", "3.11"
_PLATFORMS = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
_FOR_AARCH64 = ("--only-binary=:all:", f"--python-version={_PYTHON}", "--platform=manylinux2014_aarch64", *_PLATFORMS)
_CPUINFO = """processor\t: {}
Features\t: fp asimd crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


def unpack_debian(root):
    """Unpacked and never configured, so that nothing has to run on aarch64."""
    if not root.exists():
        draft = root.with_suffix(".partial")
        options = ("--download-only", "--arch=arm64", "--variant=minbase", "--include=python3,libstdc++6")
        run("debootstrap", *options, _DEBIAN, draft)
        for package in draft.glob("var/cache/apt/archives/*.deb"):
            run("dpkg-deb", "--extract", package, draft)
        draft.rename(root)
    # qemu looks in the root first. Shown the host's x86 description, ONNX Runtime crashes on import.
    (root / "proc" / "cpuinfo").write_text("".join(map(_CPUINFO.format, range(os.cpu_count()))))


def install(wheel, libraries, package):
    if not libraries.exists():
        pip("install", *_FOR_AARCH64, "--target", libraries, f"{wheel}[tflite]")
        shutil.rmtree(libraries / "drivetone")
    shutil.rmtree(package, ignore_errors=True)
    pip("install", *_FOR_AARCH64, "--no-deps", "--no-compile", "--target", package, wheel)
    for path in package.rglob("*.py"):  # Numba's cache goes by date, and compiling under emulation takes minutes
        os.utime(path, (0, zlib.crc32(path.read_bytes()) >> 2))


def main():
    arguments = parse_arguments(__doc__)
    root, libraries, package, cache = (arguments.work / "aarch64" / x for x in ("root", "libraries", "wheel", "numba"))
    root.parent.mkdir(parents=True, exist_ok=True)
    unpack_debian(root)
    install(built_wheel(arguments.work), libraries, package)
    variables = [f"PYTHONPATH={package}:{libraries}", f"NUMBA_CACHE_DIR={cache}", f"NUMBA_CPU_NAME={_PROCESSOR}"]
    emulator = ["qemu-aarch64-static", "-cpu", _PROCESSOR, "-L", root]
    python = ["env", *variables, "NUMBA_CPU_FEATURES=", *emulator, root / f"usr/bin/python{_PYTHON}", "-s", "-P"]
    machine = run(*python, "-c", "import platform; print(platform.machine())").strip()
    return compare_with_native(arguments, f"emulated {machine}", python, ["onnx", "tflite"])


if __name__ == "__main__":
    sys.exit(main())
