"""Regrouping a stream: whole units out of any blocks, and a window on the recent past."""

import numpy as np

from drivetone.dsp import Array


class Framer:
    """Holds rows back until they make whole hops, and repeats `overlap` rows so that windows can span blocks."""

    def __init__(self, hop: int, overlap: int = 0) -> None:
        self._hop, self._overlap = hop, overlap
        self.reset()

    def reset(self) -> None:
        self._held: Array | None = None

    def process(self, block: Array) -> Array:
        """Return `overlap + n * hop` rows, or none while n would be 0."""
        rows = block if self._held is None else np.concatenate((self._held, block))
        used = max(0, len(rows) - self._overlap) // self._hop * self._hop
        self._held = rows[used:].copy() if used < len(rows) else None
        return rows[: used + self._overlap if used else 0]


class History:
    """The latest `capacity` rows of a stream, addressed by their position since it began."""

    def __init__(self, capacity: int, width: int) -> None:
        self._rows = np.zeros((capacity, width), np.float32)
        self.end = 0

    def reset(self) -> None:
        self._rows[:] = 0
        self.end = 0

    def append(self, rows: Array) -> None:
        """At most `capacity` rows at once."""
        offset = self.end % len(self._rows)
        before_wrap = min(len(rows), len(self._rows) - offset)
        self._rows[offset : offset + before_wrap] = rows[:before_wrap]
        if before_wrap < len(rows):
            self._rows[: len(rows) - before_wrap] = rows[before_wrap:]
        self.end += len(rows)

    def read(self, start: int, end: int) -> Array:
        """A copy of rows `start` to `end`."""
        if not max(0, self.end - len(self._rows)) <= start <= end <= self.end:
            raise IndexError(f"rows {start} to {end} are not among the {len(self._rows)} before {self.end}")
        offset = start % len(self._rows)
        first = self._rows[offset : offset + end - start]
        return np.concatenate((first, self._rows[: end - start - len(first)]))
