"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

from drivetone.dsp.jit_cache import ForgivingCache

# No "nnan" or "ninf": kernels must still be able to see bad samples.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and keep the result on disk. NumPy's error model lets divisions vectorise."""
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    compiled._cache = ForgivingCache(function)  # what cache=True does, with a class that does not raise
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A scalar helper for kernels in the same file (Numba's cache does not notice edits in other files)."""
    return numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")(function)
