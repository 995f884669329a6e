"""The buffer between the sound card's thread and the pipeline's."""

from typing import Any

import numpy as np

from drivetone.dsp import Array


class Ring:
    """Preallocated float32 frames, for one writer and one reader. Each moves only its own count, so neither locks."""

    def __init__(self, capacity_frames: int, channel_count: int) -> None:
        self._frames = np.zeros((capacity_frames, channel_count), np.float32)
        self._bytes = self._frames.data.cast("B")
        self._frame_bytes = self._frames.strides[0]
        self._written = self._consumed = 0  # frames since the start
        self._refused = self._refusals_seen = 0

    @property
    def unread(self) -> int:
        """Frames offered since the last read, kept or not."""
        return self._written - self._consumed + self._refused - self._refusals_seen

    def write(self, interleaved: Any) -> None:
        """Copy whole frames from a buffer of bytes. Once one does not fit, refuse all until the reader knows."""
        size, capacity = len(interleaved), len(self._bytes)
        count = size // self._frame_bytes
        if self._refused > self._refusals_seen or self._written + count - self._consumed > len(self._frames):
            self._refused += count
            return
        offset = self._written * self._frame_bytes % capacity
        if offset + size <= capacity:
            self._bytes[offset : offset + size] = interleaved
        else:
            self._bytes[offset:] = interleaved[: capacity - offset]
            self._bytes[: offset + size - capacity] = interleaved[capacity - offset :]
        self._written += count

    def read(self) -> tuple[Array, int]:
        """A copy of all unread frames, and how many frames were lost after them. A gap is never filled."""
        refused = self._refused  # first: while it is ahead of the reader, nothing more is written
        count, offset = self._written - self._consumed, self._consumed % len(self._frames)
        first = self._frames[offset : offset + count]
        frames = first.copy() if len(first) == count else np.concatenate((first, self._frames[: count - len(first)]))
        self._consumed += count
        lost, self._refusals_seen = refused - self._refusals_seen, refused
        return frames, lost
