"""Every use of Numba's private API: a disk cache that checks what it loads, and reads from a read-only disk."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar

from llvmlite.binding import parse_bitcode
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_FORMAT = "checked 2"  # a cache in any other is passed over, like a stale one

# Cached kernels need Numba's runtime. Building it now, before any network is loaded, keeps the two peaks apart.
rtsys.initialize(cpu_target.target_context)


def attach_cache(compiled: Any, fingerprint: Callable[[], str], report: Callable[[str], None]) -> None:
    """What cache=True does, with a class that does not raise."""
    compiled._cache = _ForgivingCache(compiled.py_func, fingerprint, report)


def _is_numbas(environment: Any) -> bool:
    return str(environment.globals["__name__"]).startswith("numba.")


def _read_only(locator: type) -> type:
    return type(locator.__name__, (locator,), {"ensure_cache_path": lambda self: None})


class _LeanKernels(CompileResultCacheImpl):
    """Loads no more than running a kernel needs."""

    # Where Numba finds no writable folder, read NUMBA_CACHE_DIR or else __pycache__, as the installer left it.
    _locator_classes: ClassVar[list[Any]] = [  # type: ignore[misc]
        *CompileResultCacheImpl._locator_classes,
        *map(_read_only, CompileResultCacheImpl._locator_classes[:2]),
    ]

    def reduce(self, cres: Any) -> Any:
        """Without the empty environments of Numba's own helpers. Loading one would import its module."""
        *rest, environments = super().reduce(cres)
        return (*rest, tuple(own for own in environments if own.consts or not _is_numbas(own)))

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        """The parsed bitcode serves only to compile a kernel that calls this one, so it is not kept."""
        result, (_name, _kind, (_machine_code, bitcode)) = super().rebuild(target_context, payload), payload[0]
        result.library._shared_module = None
        result.library._get_module_for_linking = cache(partial(parse_bitcode, bitcode))
        return result


class _CheckedFile(IndexDataCacheFile):
    """LLVM runs whatever it is given, so machine code is saved with a checksum and with what it was compiled for.

    Numba writes the index first: after a power cut, that may point to a sound file of an older kernel.
    """

    def save(self, key: Any, data: Any) -> None:
        content = dumps((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        if (saved := super().load(key)) is None:
            return None
        checksum, content = saved
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("the kernel is damaged")
        stamp, own_key, data = pickle.loads(content)
        if (stamp, own_key) != (self._source_stamp, key):
            raise ValueError("the file holds another kernel")
        return data


class _ForgivingCache(FunctionCache):
    _impl_class = _LeanKernels

    def __init__(self, function: Any, fingerprint: Callable[[], str], report: Callable[[str], None]) -> None:
        super().__init__(function)
        self._fingerprint, self._report = fingerprint, report
        stamp = (_FORMAT, self._impl.locator.get_source_stamp())
        self._cache_file = _CheckedFile(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), self._fingerprint())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Not through super(), which first imports every typing rule and, with them, SciPy if it is installed.
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # noqa: BLE001 (a damaged pickle can raise anything)
            self._report("cache_rebuilt")
            with suppress(Exception):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # noqa: BLE001 (saving first reads the index, which may be damaged and read-only)
            self._report("cache_unwritable")
