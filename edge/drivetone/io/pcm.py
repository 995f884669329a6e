"""Raw PCM from a pipe or file."""

import os
import select
from collections.abc import Iterator

import numpy as np

from drivetone.config import Config
from drivetone.dsp import Array

_TYPES = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}
_LONGEST_BLOCK_S = 0.064


def pcm_blocks(descriptor: int, config: Config) -> Iterator[Array]:
    """Whole frames (frames, channels) as soon as they arrive, however the writer splits them."""
    sample = np.dtype(_TYPES[config.input.sample_format])
    frame_bytes, held = sample.itemsize * config.channel_count, b""
    while select.select([descriptor], [], []):  # it may have been inherited non-blocking
        data = os.read(descriptor, round(_LONGEST_BLOCK_S * config.input_rate_hz) * frame_bytes)
        if not data:
            return
        held += data
        if whole := len(held) // frame_bytes * frame_bytes:
            yield np.frombuffer(held[:whole], sample).reshape(-1, config.channel_count)
            held = held[whole:]
