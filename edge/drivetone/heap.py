"""Giving freed memory back to the system."""

import ctypes


def return_free_memory() -> None:
    """glibc keeps the holes in its heap until it is asked. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
