"""Letting go of the compiler. LLVM is needed only to load kernels, and would stay 70 MB of the resident set."""

import ctypes
import mmap
from functools import cache
from pathlib import Path


@cache
def _compiler_code() -> list[tuple[int, int]]:
    """The address and length of LLVM's code and symbols: mappings that the file on disk can always refill."""
    maps = Path("/proc/self/maps")
    rows = [line.split() for line in maps.read_bytes().splitlines() if b"libllvmlite" in line] if maps.exists() else []
    # A read-only mapping after the code may hold relocated addresses, which the file cannot give back.
    bounds = [row[0].split(b"-") for row in rows if row[1] == b"r-xp" or (row[1] == b"r--p" and not int(row[2], 16))]
    return [(int(start, 16), int(end, 16) - int(start, 16)) for start, end in bounds]


def release_compiler() -> None:
    """Unmap its pages. They come back from the page cache if anything is compiled later."""
    for address, length in _compiler_code():
        ctypes.CDLL(None).madvise(ctypes.c_void_p(address), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
