"""A few seconds of audio from the configured input, or from a file. It is held in memory only."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivetone.capture.file import blocks, open_recording
from drivetone.capture.microphone import Microphone
from drivetone.capture.pcm import piped_blocks
from drivetone.config import Config
from drivetone.dsp import Array
from drivetone.dsp.samples import as_float32
from drivetone.errors import DrivetoneError
from drivetone.store.state import refuse_if_paused

LONGEST_S = 60


class Sample(NamedTuple):
    source: str
    audio: Array  # (frames, channels), as floats
    sample_rate_hz: int


def read_sample(path: Path) -> Sample:
    with open_recording(path) as recording:
        parts = [np.empty((0, recording.channels), np.float32)]
        for block in blocks(recording):
            parts.append(block)
            if sum(map(len, parts)) > LONGEST_S * recording.samplerate:
                raise DrivetoneError(f"{path} is over {LONGEST_S} s long; cut out a stretch of the driver alone")
        return Sample(str(path), np.concatenate(parts), recording.samplerate)


def record_sample(config: Config, seconds: float, prompt: str = "") -> Sample:
    """`prompt` is shown once the microphone is open.

    Closing a stalled device waits for ever, so it is left open, and the process must end with os._exit.
    """
    refuse_if_paused(config)
    microphone = Microphone(config)
    if prompt:
        print(prompt, file=sys.stderr, flush=True)
    audio = microphone.record(seconds, lambda: refuse_if_paused(config))
    microphone.close()
    return Sample(microphone.name, audio, microphone.sample_rate_hz)


def piped_sample(config: Config, seconds: float) -> Sample:
    """Raw PCM from standard input, or what there is of it."""
    refuse_if_paused(config)
    wanted = round(seconds * config.input_rate_hz)
    parts: list[Array] = [np.empty((0, config.channel_count), np.float32)]
    for block in piped_blocks(config):
        refuse_if_paused(config)
        parts.append(as_float32(block))
        if sum(map(len, parts)) >= wanted:
            break
    refuse_if_paused(config)
    return Sample("standard input", np.concatenate(parts)[:wanted], config.input_rate_hz)


def live_sample(config: Config, seconds: float, prompt: str) -> Sample:
    """From whichever input is configured."""
    if config.input.source == "device":
        return record_sample(config, seconds, prompt)
    return piped_sample(config, seconds)
