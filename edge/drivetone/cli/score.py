"""`drivetone score`: recorded drives against their corrected label tracks."""

import json
import logging
from argparse import Namespace
from functools import cache

from drivetone.cli.replay import replay_file
from drivetone.config import Config, load_config
from drivetone.drives.folder import Drive, UncorrectedError, find_drives
from drivetone.drives.heard import HeardDrive
from drivetone.drives.summary import summary, tables
from drivetone.errors import DrivetoneError
from drivetone.events import Event, HealthEvent
from drivetone.inference.bundle import Bundle, load_bundle
from drivetone.pipeline import Pipeline
from drivetone.printable_text import printable

log = logging.getLogger(__name__)

_LONGEST_OVERHANG_S = 1  # of a label, past the end of the audio


def _first_faults(events: list[Event]) -> list[HealthEvent]:
    """One of each kind. The figures would otherwise blame the bundle for the microphones or the geometry."""
    faults: dict[str, HealthEvent] = {}
    for event in events:
        if isinstance(event, HealthEvent) and event.status != "ok":
            faults.setdefault(event.reason, event)
    return list(faults.values())


def heard_drive(drive: Drive, pipeline: Pipeline) -> HeardDrive:
    events: list[Event] = []
    try:
        for event in replay_file(pipeline, drive.audio):
            events.append(event)
    except DrivetoneError as error:
        if not pipeline.consumed_s:
            raise
        log.warning("%s", printable(str(error)))  # a power cut damages only the end
    seconds, last_s = pipeline.consumed_s, max((label.end for label in drive.labels), default=0)
    if last_s > seconds + _LONGEST_OVERHANG_S:
        raise DrivetoneError(
            f"{drive.audio} lasts {seconds:g} s and a label ends at {last_s:g} s; check that the track is this drive's"
        )
    if not drive.labels:
        log.warning("%s has an empty track, so it is scored as a drive without speech", printable(drive.name))
    for fault in _first_faults(events):
        log.warning("%s has %s at %.0f s: %s", printable(drive.name), fault.reason, fault.at, fault.detail)
    bundle_labels = pipeline.bundle.manifest.labels
    return HeardDrive(drive.driver or drive.name, seconds, drive.labels, events, drive.config, bundle_labels)


def main(arguments: Namespace) -> int:
    """A bad drive is reported and the rest are still scored. A draft is left out, and is no failure."""
    settings = load_config(arguments.config) if arguments.config else None
    opened, heard, bundle_names = cache(load_bundle), [], set()
    left_out: dict[str, DrivetoneError] = {}

    def bundle_for(config: Config) -> Bundle:
        return opened(arguments.bundle or config.bundle, config.runtime, config.onnx_providers, config.verdict_threads)

    if arguments.bundle or settings:  # so that a fault in it is told once
        bundle_for(settings or Config())
    for files in find_drives(arguments.folder):
        try:
            bundle = bundle_for(files.config(settings))
            drive = files.read(settings, bundle.manifest.labels)
            heard.append(heard_drive(drive, Pipeline(drive.config, bundle=bundle)))
            bundle_names.add(bundle.manifest.name)
        except DrivetoneError as error:
            log.warning("left out: %s", printable(str(error)))
            left_out[files.name] = error
    if not heard:
        raise DrivetoneError(f"no drive in {arguments.folder} can be scored; correct a label track, or mend the above")

    result = summary(heard, sorted(bundle_names), {name: str(error) for name, error in left_out.items()})
    print(json.dumps(result, indent=1) if arguments.json else "\n".join(map(printable, tables(result))))
    return int(not all(isinstance(error, UncorrectedError) for error in left_out.values()))
