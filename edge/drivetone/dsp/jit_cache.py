"""Numba's disk cache, made to survive a read-only disk and a power cut: either costs only compile time."""

from contextlib import suppress
from typing import Any, ClassVar

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from drivetone.dsp.jit_memory import release_compiler

faults: set[str] = set()  # health reasons, for the daemon to report

# Cached kernels need Numba's runtime. Building it now, before any network is loaded, keeps the two peaks apart.
rtsys.initialize(cpu_target.target_context)
release_compiler()


def _read_only(locator: type) -> type:
    return type(locator.__name__, (locator,), {"ensure_cache_path": lambda self: None})


class _AnyFolder(CompileResultCacheImpl):
    """Where Numba finds no writable folder, read NUMBA_CACHE_DIR or else __pycache__, as the installer left it."""

    _locator_classes: ClassVar[list[Any]] = [  # type: ignore[misc]
        *CompileResultCacheImpl._locator_classes,
        *map(_read_only, CompileResultCacheImpl._locator_classes[:2]),
    ]


class ForgivingCache(FunctionCache):
    _impl_class = _AnyFolder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Not through super(), which first imports every typing rule and, with them, SciPy if it is installed.
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # noqa: BLE001 (a damaged pickle can raise anything)
            faults.add("cache_rebuilt")
            with suppress(OSError):
                self.flush()
            return None
        finally:
            release_compiler()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # noqa: BLE001 (saving first reads the index, which may be damaged and read-only)
            faults.add("cache_unwritable")
