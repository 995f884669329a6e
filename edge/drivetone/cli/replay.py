"""`drivetone replay`: the pipeline over recordings."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from drivetone.config import load_config
from drivetone.errors import DrivetoneError
from drivetone.events import Event
from drivetone.io.calibration import calibrated
from drivetone.io.envelope import Envelope
from drivetone.io.file import blocks, open_recording
from drivetone.io.lines import json_line, readable_line
from drivetone.pipeline import Pipeline

log = logging.getLogger(__name__)


def print_events(events: Iterable[Event], envelope: Envelope, **fields: str) -> None:
    line = readable_line if sys.stdout.isatty() else json_line
    for event in events:
        print(line(envelope.wrap(event) | fields), flush=True)


def replay_file(pipeline: Pipeline, path: Path) -> Iterator[Event]:
    with open_recording(path) as recording:
        try:
            pipeline.reset(recording.samplerate)
            for block in blocks(recording):
                yield from pipeline.process(block)
        except DrivetoneError as error:
            yield from pipeline.flush()  # what was heard stands, and no alert is left raised
            raise DrivetoneError(f"{path}: {error}") from error
    yield from pipeline.flush()


def main(arguments: Namespace) -> int:
    """A bad file is reported and the rest are still replayed."""
    config = load_config(arguments.config)
    if config.state_dir:  # otherwise the same files must give the same events on any machine
        config = calibrated(config)
    pipeline, envelope, failed = Pipeline(config), Envelope(), False
    for path in arguments.files:
        if len(arguments.files) > 1 and sys.stdout.isatty():
            print(ascii(str(path)))
        try:
            print_events(replay_file(pipeline, path), envelope, file=str(path))
        except DrivetoneError as error:
            log.error("%s", error)
            failed = True
    return int(failed)
