"""`drivetone replay`: the pipeline over recordings."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import combinations
from pathlib import Path

from drivetone.capture.file import blocks, open_recording
from drivetone.config import Config, load_config
from drivetone.drives.labels import draft_track, is_untouched_draft
from drivetone.dsp import Array
from drivetone.enhancement.track import SpeechTrack
from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent, Event, HealthEvent
from drivetone.identity.roster import Roster
from drivetone.pipeline import Pipeline
from drivetone.sinks.envelope import Envelope
from drivetone.sinks.lines import json_line, readable_line
from drivetone.sinks.speech_file import speech_file
from drivetone.store.calibration import calibrated
from drivetone.store.state import mode_to_keep, write_atomically
from drivetone.store.voiceprints import enrolled_drivers
from drivetone.transcripts.transcriber import Transcriber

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


def _check_outputs(arguments: Namespace) -> None:
    outputs = {"--speech-out": arguments.speech_out, "--plot": arguments.plot, "--labels": arguments.labels}
    for option, path in outputs.items():
        if path and len(arguments.files) > 1:
            raise DrivetoneError(f"{option} is for one recording, and {len(arguments.files)} were given; name one")
        if path and path.exists() and arguments.files[0].exists() and path.samefile(arguments.files[0]):
            raise DrivetoneError(f"{option} would overwrite the recording; name another file")
    for (option, path), (other_option, other) in combinations(outputs.items(), 2):
        if path and other and path.resolve() == other.resolve():
            raise DrivetoneError(f"{option} and {other_option} both name {path}; give each a file of its own")
    if arguments.speech_out:
        check_speech_path(arguments.speech_out)
    if arguments.labels:
        _check_track_path(arguments.labels)


def check_speech_path(path: Path) -> None:
    if _has_several_channels(path):  # so it is no earlier output
        raise DrivetoneError(f"--speech-out would overwrite the recording {path}; name another file")


def _has_several_channels(path: Path) -> bool:
    if path.is_file():
        with suppress(DrivetoneError), open_recording(path) as recording:
            return recording.channels > 1
    return False


def _check_track_path(path: Path) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise DrivetoneError(f"--labels is {path}; name a file in a folder that exists")
    if path.exists() and not is_untouched_draft(path):
        raise DrivetoneError(f"--labels would overwrite {path}, which may hold corrections; name another file")


def _save_track(path: Path, events: Iterable[Event]) -> None:
    try:
        write_atomically(path.resolve(), draft_track(events).encode(), mode_to_keep(path))
    except OSError as error:
        raise DrivetoneError(f"cannot write {path}: {error.strerror}; check --labels") from error


def _noting_finals(events: Iterable[Event], finals: list[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, EmotionEvent) and event.final:
            finals.append(event)
        yield event


class _Replayer:
    """One pipeline, with the optional stages that the configuration and the options ask for."""

    def __init__(self, config: Config, plot_path: Path | None, write_speech: Callable[[Array], object] | None) -> None:
        self.plot, self.lost_a_part = None, False
        if plot_path:
            from drivetone.view.plot import DrivePlot

            self.plot = DrivePlot(config, plot_path)
        self._transcriber = Transcriber(config.transcripts) if config.transcripts else None
        self._speech_by_start: dict[float, Array] = {}
        keep_speech = self._keep_speech if self._transcriber else None
        speech = None
        if write_speech or keep_speech:
            speech = SpeechTrack(config, on_audio=write_speech, on_utterance=keep_speech)
        roster = Roster(config, enrolled_drivers(config))
        for fault in roster.faults:
            log.warning("%s", fault)
        on_trace = self.plot.drive.add_trace if self.plot else None
        self.pipeline = Pipeline(config, speech=speech, roster=roster, on_trace=on_trace)

    def _keep_speech(self, event: EmotionEvent, speech: Array) -> None:
        self._speech_by_start[event.start] = speech

    def events(self, path: Path) -> Iterator[Event]:
        for event in replay_file(self.pipeline, path):
            yield event
            if self.plot:
                self.plot.drive.add_event(event)
            if isinstance(event, HealthEvent) and event.reason in ("cleaner_failed", "identity_failed"):
                log.error("%s", event.detail)
                self.lost_a_part = True
            if self._transcriber and isinstance(event, EmotionEvent) and event.final:
                speech = self._speech_by_start.pop(event.start, None)
                if speech is not None and (transcript := self._transcriber.transcribe(event, speech)):
                    yield transcript


def main(arguments: Namespace) -> int:
    """A bad file is reported and the rest are still replayed."""
    _check_outputs(arguments)
    config = load_config(arguments.config)
    if config.state_dir:  # otherwise this machine's microphones would decide where a recording's driver sits
        config = calibrated(config)
    envelope, failed = Envelope(), False
    finals: list[Event] = []
    with ExitStack() as outputs:
        file = outputs.enter_context(speech_file(arguments.speech_out)) if arguments.speech_out else None
        write_speech = None if file is None else lambda samples: file.write(samples.clip(-1, 1))
        replayer = _Replayer(config, arguments.plot, write_speech)
        for path in arguments.files:
            if len(arguments.files) > 1 and sys.stdout.isatty():
                print(ascii(str(path)))
            try:
                events = replayer.events(path)
                print_events(_noting_finals(events, finals) if arguments.labels else events, envelope, file=str(path))
            except DrivetoneError as error:
                log.error("%s", error)
                failed = True
    if arguments.labels and replayer.pipeline.consumed_s:
        _save_track(arguments.labels, finals)
    if replayer.plot and replayer.pipeline.consumed_s:
        replayer.plot.save()
    return int(failed or replayer.lost_a_part)
