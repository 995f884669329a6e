"""`drivetone record`: save a drive, beside the running service or without one."""

import logging
import os
import signal
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from drivetone.cli.service import find_service
from drivetone.cli.shell import run_command
from drivetone.config import configured_bundle, load_config
from drivetone.control.protocol import Audio
from drivetone.errors import DrivetoneError
from drivetone.memory_lock import keep_out_of_swap
from drivetone.pipeline import Pipeline
from drivetone.recording.files import DriveFiles, prepare_folder
from drivetone.recording.takes import Take, from_input, from_service, warn_of
from drivetone.store.calibration import calibrated
from drivetone.store.state import refuse_if_paused
from drivetone.view.sources import live, pace_watched
from drivetone.warm_up import warm_up

log = logging.getLogger(__name__)

T = TypeVar("T")

_SMALLEST_MB = 1
_HEADROOM_BYTES = 250_000  # the encoder holds back a frame, and 8 channels of 24 bits make that 100 kB
_BUSY_HINT = "if the drivetone service has it, `sudo drivetone record` records through the service"


def _until_signal(items: Iterator[T]) -> Iterator[T]:
    """A signal interrupts only the wait for the next item, never the writing of one."""
    is_asked = is_waiting = False

    def stop(*_: object) -> None:
        nonlocal is_asked, is_waiting
        is_asked = True
        if is_waiting:
            is_waiting = False
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
            signal.signal(number, stop)
    with suppress(KeyboardInterrupt, StopIteration):
        while not is_asked:
            try:
                is_waiting = True
                item = next(items)
            finally:
                is_waiting = False
            yield item


def _take(arguments: Namespace) -> Take:
    if service := find_service(arguments):
        take = from_service(service)
        return take._replace(items=_until_signal(take.items))
    config = calibrated(load_config(arguments.config))
    refuse_if_paused(config)
    bundle = configured_bundle(config)
    warm_up(bundle, config, with_speech=False)
    source = live(config, _BUSY_HINT)
    pipeline = Pipeline(config, source.sample_rate_hz, bundle)
    return from_input(_until_signal(pace_watched(source, warn_of)), source.sample_rate_hz, pipeline)


def _save(take: Take, folder: Path, most_bytes: float, longest_s: float) -> None:
    drive = None
    with ExitStack() as ending:
        for item in take.items:
            if not isinstance(item, Audio):
                if drive:
                    drive.add_event(item)
                continue
            if not drive:
                drive = DriveFiles(folder, time.strftime("drive-%Y%m%d-%H%M%S"), take.geometry, item)
                ending.callback(_tell, drive)
                ending.callback(drive.close)
                log.info(
                    "recording everyone in the cabin to %s, up to %g MB; Ctrl-C stops", drive.path, most_bytes / 1e6
                )
            wanted = round(min(len(item.samples), (longest_s - drive.length_s) * item.sample_rate_hz))
            if drive.size_bytes + 3 * item.samples.size + _HEADROOM_BYTES > most_bytes:
                log.info("stopped at the size limit, which --max-mb sets")
            else:
                drive.add_audio(item._replace(samples=item.samples[:wanted]))
                if drive.length_s + 0.5 / item.sample_rate_hz < longest_s:
                    continue
            for event in take.last_events(drive.length_s):
                drive.add_event(event)
            break
    if not drive:
        raise DrivetoneError("no audio came, so nothing is saved; see drivetone doctor")


def _tell(drive: DriveFiles) -> None:
    if drive.length_s:
        print(drive.path, flush=True)
        log.info("saved %.1f s in %.1f MB, with a draft of its labels", drive.length_s, drive.size_bytes / 1e6)
    if drive.gap_count:
        log.warning("audio was lost in %d places, where the two sides are joined", drive.gap_count)


def _record(arguments: Namespace) -> None:
    if not arguments.max_mb >= _SMALLEST_MB:
        raise DrivetoneError(f"--max-mb is {arguments.max_mb:g}; give {_SMALLEST_MB} or more")
    if not arguments.seconds >= 1:
        raise DrivetoneError(f"--seconds is {arguments.seconds:g}; give 1 or more")
    prepare_folder(arguments.folder)
    if risk := keep_out_of_swap():
        log.warning("%s", risk)
    take = _take(arguments)
    try:
        _save(take, arguments.folder, arguments.max_mb * 1e6, arguments.seconds)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DrivetoneError(
            f"cannot write in {arguments.folder}: {error.strerror}; the recording has stopped"
        ) from error


def main(arguments: Namespace) -> NoReturn:
    os._exit(run_command("drivetone", lambda: _record(arguments)))  # see view.sources.live
