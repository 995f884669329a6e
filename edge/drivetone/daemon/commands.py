"""Carrying out requests, on the asker's thread. Only the last short step of each is left to the audio loop."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from drivetone.config import load_config
from drivetone.control.protocol import PROTOCOL_VERSION, Audio, Line, Request
from drivetone.daemon.control_socket import Caller
from drivetone.daemon.loadout import Loadout
from drivetone.daemon.loop import Daemon
from drivetone.daemon.messages import Call, Inbox
from drivetone.daemon.optional_parts import OptionalParts
from drivetone.daemon.tap import Tap
from drivetone.dsp.samples import as_float32
from drivetone.errors import DrivetoneError
from drivetone.events import HealthEvent, notice
from drivetone.fault_guard import describe
from drivetone.printable_text import printable
from drivetone.schema import validate
from drivetone.setup.sample import Sample
from drivetone.store.calibration import calibrated, save_calibration
from drivetone.store.voiceprints import Voiceprints, tidy_name

P = ParamSpec("P")
T = TypeVar("T")

_SAVE_S = 5
_MOST_QUEUED = 8
_UNDER_WAY = "a calibration, an enrolment or a reload is under way; try again when it is done"
_DONE = {"calibrate": "calibrated", "enroll": "enrolled", "forget": "forgotten", "reload": "reloaded"}


class Commands:
    def __init__(self, daemon: Daemon, parts: OptionalParts, inbox: Inbox, config_path: Path | None) -> None:
        self._daemon, self._parts, self._inbox, self._config_path = daemon, parts, inbox, config_path
        self._changing = threading.Lock()
        self._remote, self._room = ThreadPoolExecutor(1, "commands"), threading.Semaphore(_MOST_QUEUED)
        self._listening: Future[Line] | None = None  # the broker's latest command that listens

    def handle(self, fields: dict[str, Any], caller: Caller) -> Line:
        """The answer. A command that changes settings or voiceprints also gives a health event."""
        command = str(fields.get("command"))
        try:
            request = validate(Request, fields, "the request")
            answer = self._carry_out(request, caller)
        except Exception as error:
            if command in _DONE or command == "summary":
                self._announce("command_failed", f"{command}: {describe(error)}")
            raise
        if command in _DONE and not request.dry_run:
            self._announce(_DONE[command], "; ".join(answer.get("warnings", ())) or None)
        return answer

    def start(self, fields: dict[str, Any]) -> None:
        """For the loop, with a command from the broker: it is queued, and its health event is the only answer."""
        command = fields["command"]
        listens = command in ("calibrate", "enroll") and fields.get("driver_delay_us") is None
        if listens and self._listening and not self._listening.done():  # by its turn, anyone might be talking
            self._announce("command_failed", f"{command}: {_UNDER_WAY}")
        elif self._room.acquire(blocking=False):
            job = self._remote.submit(self.handle, fields, Caller())
            job.add_done_callback(lambda _: self._room.release())
            if listens:
                self._listening = job
        else:
            self._announce("command_failed", f"{command}: {_MOST_QUEUED} commands are waiting; send it later")

    def _announce(self, reason: str, detail: str | None) -> None:
        """The detail may quote a request, and goes to the log."""
        self._inbox.put(notice("daemon", "ok", reason, detail and printable(detail)))

    def _on_loop(self, step: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        result: Future[T] = Future()
        self._inbox.put(Call(lambda: step(*arguments, **options), result))
        return result.result()

    def _carry_out(self, request: Request, caller: Caller) -> Line:
        daemon = self._daemon
        match request.command:
            case "status":
                return {"protocol": PROTOCOL_VERSION, "status": self._on_loop(daemon.status)}
            case "pause" | "resume":
                return self._set_paused(request.command == "pause")
            case "new_driver":
                self._on_loop(daemon.new_driver)
                return {}
            case "summary":
                return {"summary": self._on_loop(daemon.summarise).to_dict()}
            case "drivers":
                drivers, faults = Voiceprints(daemon.loadout.config).load()
                return {"names": [driver.name for driver in drivers], "warnings": faults}
            case "forget":
                Voiceprints(daemon.loadout.config).forget_or_refuse(request.name)
                return {}
            case "record":
                return self._record(caller)
        with self._alone():
            if request.command == "reload":
                return self._reload()
            return self._enroll(request, caller) if request.command == "enroll" else self._calibrate(request, caller)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._changing.acquire(blocking=False):
            raise DrivetoneError(_UNDER_WAY)
        try:
            yield
        finally:
            self._changing.release()

    def _set_paused(self, paused: bool) -> Line:
        saving = self._on_loop(self._daemon.set_paused, paused)
        is_saved = wait([saving], _SAVE_S).done and not saving.cancelled() and not saving.exception()
        return {"warnings": [] if is_saved else ["this is not saved yet, so a restart may undo it; see the log"]}

    def _reload(self) -> Line:
        before = self._daemon.loadout
        try:
            if self._config_path is None:
                raise DrivetoneError("the service was started without --config, so it has no file to read")
            after = before.changed_to(calibrated(load_config(self._config_path)))
            if is_changed := (after.config, after.bundle_sha256) != (before.config, before.bundle_sha256):
                self._adopt(after)
        except DrivetoneError as error:
            raise DrivetoneError(f"the old settings stay in use: {error}") from error
        return {"changed": is_changed}

    def _adopt(self, loadout: Loadout) -> None:
        self._on_loop(self._daemon.adopt, loadout, self._parts.next_speech(loadout.config))

    def _calibrate(self, request: Request, caller: Caller) -> Line:
        from drivetone.setup.calibration import measure_driver  # it brings in optional parts

        loadout = self._daemon.loadout
        config, answer = loadout.config, Line(driver_delay_us=request.driver_delay_us, warnings=[])
        if request.driver_delay_us is None:
            sample = self._listen(request.seconds, caller)
            found, warnings = measure_driver(sample, config, loadout.bundle_for_a_thread().networks["mask"])
            self._on_loop(self._daemon.refuse_if_unusable)
            answer = {"driver_delay_us": found.delay_us, "speech_s": round(found.speech_s, 1), "warnings": warnings}
        if not request.dry_run:
            if len(config.microphones.channels or (0, 1)) < 2:
                raise DrivetoneError("microphones.channels names one microphone, which has no direction; name two")
            save_calibration(config, answer["driver_delay_us"])
            microphones = config.microphones.with_delay(answer["driver_delay_us"])
            self._adopt(replace(loadout, config=config.model_copy(update={"microphones": microphones})))
        return answer

    def _enroll(self, request: Request, caller: Caller) -> Line:
        from drivetone.setup.enrolment import LISTEN_S, enrolled  # it brings in an optional part

        loadout, name = self._daemon.loadout, tidy_name(request.name or "")
        sample = self._listen(LISTEN_S, caller)
        driver, speech_s, warnings = enrolled(name, [sample], loadout.config, loadout.bundle_for_a_thread())
        self._on_loop(self._daemon.refuse_if_unusable)
        replaced = Voiceprints(loadout.config).enrol(driver)
        return {"name": name, "speech_s": round(speech_s, 1), "replaced": replaced, "warnings": warnings}

    @contextmanager
    def _tapped(self, is_recording: bool) -> Iterator[Tap]:
        tap = self._on_loop(self._daemon.open_tap, is_recording)
        try:
            yield tap
        finally:  # without waiting, as the loop may have ended
            self._inbox.put(Call(lambda: self._daemon.close_tap(tap), Future()))

    def _listen(self, seconds: float, caller: Caller) -> Sample:
        pieces: list[Audio] = []
        with self._tapped(is_recording=False) as tap:
            caller.tell({"listening_s": seconds})
            for item in tap.items(caller.has_left, self._daemon.loadout.config.input.stall_s):
                if not isinstance(item, Audio):
                    continue
                pieces.append(item)
                if item.format != pieces[0].format:
                    raise DrivetoneError("the microphone changed while the service listened; try again")
                if (seconds := seconds - len(item.samples) / item.sample_rate_hz) <= 0:
                    audio = np.concatenate([as_float32(piece.samples) for piece in pieces])
                    return Sample("the input", audio, item.sample_rate_hz)
        raise DrivetoneError(f"listening was cut short ({tap.end_reason}), and nothing is kept; try again")

    def _record(self, caller: Caller) -> Line:
        with self._tapped(is_recording=True) as tap:
            caller.tell({"geometry": self._daemon.loadout.config.geometry()})
            for item in tap.items(caller.has_left):
                if isinstance(item, Audio):
                    caller.tell(item.to_line())
                else:
                    caller.tell({"fault" if isinstance(item, HealthEvent) else "event": item.to_dict()})
        return {"reason": tap.end_reason}
