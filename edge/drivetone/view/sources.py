"""Audio for the monitor, in small blocks as time passes."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from drivetone.capture.feed import Block
from drivetone.capture.file import Recording, blocks, open_recording
from drivetone.capture.microphone import Microphone, MicrophoneError
from drivetone.capture.pcm import piped_blocks
from drivetone.config import Config
from drivetone.daemon.pace import PaceWatch, pace_detail
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.errors import DrivetoneError
from drivetone.events import HealthEvent, notice
from drivetone.store.state import refuse_if_paused

_BLOCK_S = STEP_SAMPLES / SAMPLE_RATE_HZ
_SERVICE_HINT = "if the drivetone service has it, `sudo drivetone monitor` stops the service meanwhile"


class Source(NamedTuple):
    name: str
    sample_rate_hz: int
    blocks: Iterator[Block]


def recorded(path: Path) -> Source:
    recording = open_recording(path)
    return Source(path.name, recording.samplerate, _paced(recording))


def live(config: Config, busy_hint: str = _SERVICE_HINT) -> Source:
    """A device is never closed, because a stalled one would wait for ever: the process must end with os._exit."""
    refuse_if_paused(config)
    source = _open_input(config, busy_hint)
    return source._replace(blocks=_until_paused(source.blocks, config))


def _until_paused(arriving: Iterator[Block], config: Config) -> Iterator[Block]:
    """A daemon that shares the microphone may be paused at any time."""
    for block in arriving:
        refuse_if_paused(config)
        yield block


def _open_input(config: Config, busy_hint: str) -> Source:
    if config.input.source == "stdin":
        return Source("standard input", config.input_rate_hz, map(Block, piped_blocks(config)))
    try:
        microphone = Microphone(config)
    except MicrophoneError as error:  # PortAudio leaves a busy card out of its list, so it may also seem absent
        if error.reason in ("microphone_busy", "microphone_absent"):
            raise DrivetoneError(f"{error}; {busy_hint}") from error
        raise
    return Source(microphone.name, microphone.sample_rate_hz, _captured(microphone, config.input.stall_s))


def pace_watched(source: Source, report: Callable[[HealthEvent], object]) -> Iterator[Block]:
    """The source's blocks. Between them, `report` is told when its pace goes wrong or comes right."""
    watch, was_wrong = PaceWatch(), False
    for block in source.blocks:
        started_s = time.monotonic()
        yield block
        audio_s = (len(block.samples) + block.lost_frames) / source.sample_rate_hz
        watch.process(started_s, audio_s, time.monotonic() - started_s)
        if watch.wrong_pace and not was_wrong:
            report(notice("input", "degraded", "wrong_pace", pace_detail(source.name, watch.wrong_pace)))
        elif was_wrong and not watch.wrong_pace:
            report(notice("input", "ok", "listening"))
        was_wrong = bool(watch.wrong_pace)


def _paced(recording: Recording) -> Iterator[Block]:
    with recording:
        due_s, frames = time.monotonic(), max(1, round(_BLOCK_S * recording.samplerate))
        for block in blocks(recording):
            for start in range(0, len(block), frames):
                piece = block[start : start + frames]
                due_s += len(piece) / recording.samplerate
                time.sleep(max(0, due_s - time.monotonic()))
                yield Block(piece)


def _captured(microphone: Microphone, stall_s: float) -> Iterator[Block]:
    empty_reads = 0
    while empty_reads * _BLOCK_S < stall_s:
        time.sleep(_BLOCK_S)
        block = microphone.read()
        empty_reads = 0 if len(block.samples) else empty_reads + 1
        if not empty_reads:
            yield block
    raise DrivetoneError(f"{microphone.name} stopped giving audio; check its cable")
