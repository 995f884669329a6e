"""The loop: receive, step, publish."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, get_args

from drivetone.capture.feed import Feed
from drivetone.config import DEFAULT_MQTT_COMMANDS, MqttCommand
from drivetone.daemon import systemd
from drivetone.daemon.clocks import ClockWatch
from drivetone.daemon.listener import Listener
from drivetone.daemon.loadout import Loadout
from drivetone.daemon.messages import Call, Command, Died, Inbox, Lost, Opened, Stop, Wake
from drivetone.daemon.optional_parts import OptionalParts
from drivetone.daemon.pause_keeper import PauseKeeper
from drivetone.daemon.publisher import Publisher
from drivetone.daemon.status import Vitals
from drivetone.daemon.tap import Tap
from drivetone.daemon.trip import Trip
from drivetone.enhancement.track import SpeechTrack
from drivetone.errors import DrivetoneError
from drivetone.events import Component, HealthEvent, SummaryEvent, notice
from drivetone.store.state import RESUME_MEND

_OF_THE_PIPELINE: tuple[Component, ...] = ("channels", "direction", "treble", "cleaner")


class Source(Protocol):
    """Posts Opened, Wake.AUDIO, Lost and Stop to the inbox."""

    def listen(self, wanted: bool) -> None:
        """Start or stop offering feeds."""

    def drop(self, feed: Feed) -> None:
        """Close this feed, and offer another if one is wanted."""

    def tick(self) -> None: ...


class Daemon:
    """Other threads reach its methods through a Call, and may only read `loadout`. A method refuses by raising
    DrivetoneError."""

    def __init__(
        self, loadout: Loadout, parts: OptionalParts, source: Source, publisher: Publisher, inbox: Inbox
    ) -> None:
        self.loadout, self._parts, self._source = loadout, parts, source
        self.pipeline = parts.build_pipeline(loadout.config, loadout.bundle)
        self._publisher, self._inbox, self._pause = publisher, inbox, PauseKeeper(loadout.config, inbox)
        self._listener, self._clocks = Listener(self.pipeline, publisher), ClockWatch()
        self._recording: Tap | None = None
        self._has_watchdog = systemd.watchdog_s() is not None

    def run(self, delegate: Callable[[dict[str, Any]], None]) -> str:
        """Return why it stopped. `delegate` takes the broker's commands that are too slow for the loop."""
        try:
            self._follow_settings()
            self._collect()
            self._follow_pause()
            while not isinstance(message := self._inbox.get(), Stop):
                self._check_clocks()
                match message:
                    case Wake.AUDIO:
                        self._listener.listen()
                    case Wake.TICK:
                        self._tick()
                    case Wake.JOB_DONE:
                        self._collect()
                    case Opened(feed) if self._pause.paused:
                        self._source.drop(feed)
                    case Opened(feed):
                        self._listener.attach(feed)
                    case Lost(reason, detail) if not self._pause.paused:
                        self._lose(reason, detail)
                    case Command():
                        self._obey(message, delegate)
                    case Call():
                        self._answer(message)
                    case HealthEvent():
                        self._listener.report([message])
                    case Died(worker, error):
                        raise DrivetoneError(f"the {worker} thread died of {error!r}; start drivetone again")
            self._listener.interrupt(message.reason)
            self._end_trip(message.reason)
            self._pause.close()
            self._parts.close()
            self._collect(wait_for_words=message.reason == "end_of_stream")
        except BaseException as error:
            self._listener.interrupt("worker_died", discard=True)
            self._end_trip("worker_died")
            self._listener.report([notice("daemon", "failed", "worker_died", str(error))], log=False)
            self._pause.close()
            raise
        self._listener.report([notice("daemon", "ok", message.reason)])
        return message.reason

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._listener.hurried = True
        self._inbox.put(Stop("shutdown"))

    def status(self) -> dict[str, Any]:
        self._update_vitals()
        return self._publisher.status()

    def set_paused(self, paused: bool) -> Future[None]:
        """Returns the save."""
        was_paused, saving = self._pause.paused, self._pause.set_paused(paused)
        if paused != was_paused:
            self._follow_pause()
        return saving

    def _refuse_if_paused(self) -> None:
        if self._pause.paused:
            raise DrivetoneError(f"analysis is paused, so nothing may listen; {RESUME_MEND}")

    def refuse_if_unusable(self) -> None:
        """Before a calibration or an enrolment listens, and again before it is kept."""
        self._refuse_if_paused()
        if (fault := self._publisher.state.faults.get("input")) and fault.reason == "wrong_pace":
            raise DrivetoneError(str(fault.detail))

    def new_driver(self) -> None:
        self._start_afresh("new_driver")
        self._listener.report([notice("daemon", "ok", "new_driver")])

    def summarise(self, reason: str = "request") -> SummaryEvent:
        if not self._listener.trip:
            raise DrivetoneError("no trip summary is kept; set trip_summary: true")
        summary = self._listener.trip.summary(self._listener.now_s, reason)
        self._listener.report([summary])
        return summary

    def open_tap(self, is_recording: bool) -> Tap:
        if is_recording:
            self._refuse_if_paused()
        else:
            self.refuse_if_unusable()
        if (fault := self._publisher.state.faults.get("input")) and fault.status == "failed":
            raise DrivetoneError(f"the service is getting no audio: {fault.detail}")
        if is_recording and self._recording:
            raise DrivetoneError("a recording is under way; stop it first")
        self._listener.taps.append(tap := Tap())
        if is_recording:
            self._recording = tap
            for standing in self._publisher.state.faults.values():
                tap.put_event(standing)
            self._listener.report([notice("recording", "ok", "recording_started")])
        return tap

    def close_tap(self, tap: Tap, reason: str = "closed") -> None:
        tap.end(reason)
        if tap in self._listener.taps:
            self._listener.taps.remove(tap)
        self._follow_recording()

    def _follow_recording(self) -> None:
        """A tap also ends by itself when its reader is stuck, and that reader cannot close it."""
        if self._recording and self._recording.end_reason:
            self._recording = None
            self._listener.report([notice("recording", "ok", "recording_stopped")])

    def adopt(self, loadout: Loadout, speech: SpeechTrack | None) -> None:
        """Go on with other settings, which have been checked. The feed stays open, and the driver is learnt anew."""
        self._listener.interrupt("settings_changed")
        self.loadout, self._parts.speech = loadout, speech
        self.pipeline = self._parts.build_pipeline(loadout.config, loadout.bundle, self._listener.now_s)
        self._listener.change_pipeline(self.pipeline)
        self._follow_settings()
        # The new pipeline reports whichever of these faults it finds again.
        faults = [name for name in _OF_THE_PIPELINE if name in self._publisher.state.faults]
        renewed: list[Component] = [*(name for name in faults if speech or name != "cleaner"), "daemon"]
        self._listener.report([notice(component, "ok", "settings_changed") for component in renewed])

    def _follow_settings(self) -> None:
        config, listener = self.loadout.config, self._listener
        listener.trip = (listener.trip or Trip(listener.now_s)) if config.trip_summary else None
        if listener.trip:
            listener.trip.trust_unverified = config.emotion.trust_unverified
        self._update_vitals()

    def _update_vitals(self) -> None:
        loadout, config = self.loadout, self.loadout.config
        driver_delay_us = self.pipeline.driver_delay_us
        shows_mood = bool(config.mqtt and config.mqtt.retain_arousal_valence)
        self._publisher.set_vitals(
            Vitals(loadout.bundle_name, loadout.bundle_sha256, driver_delay_us, self._listener.now_s, shows_mood)
        )

    def _answer(self, call: Call) -> None:
        try:
            call.result.set_result(call.step())
        except DrivetoneError as refusal:
            call.result.set_exception(refusal)

    def _end_trip(self, reason: str) -> None:
        """Whoever agreed to a recording may not be on the next one."""
        self._close_taps(reason)
        if self._listener.trip:
            self.summarise(reason)
            self._listener.trip = None

    def _close_taps(self, reason: str) -> None:
        for tap in self._listener.taps.copy():
            self.close_tap(tap, reason)

    def _start_afresh(self, reason: str) -> None:
        self._listener.interrupt(reason, discard=True)
        self.pipeline.forget_driver()
        self._end_trip(reason)
        self._follow_settings()

    def _tick(self) -> None:
        stall_s = self.loadout.config.input.stall_s
        if self._listener.silent_s > stall_s:
            self._listener.listen()  # in case it was this process that stood still
        if (feed := self._listener.feed) and self._listener.silent_s > stall_s:
            self._lose("microphone_stalled", f"{feed.name} has given no audio for {stall_s:g} s; check what feeds it")
        self._source.tick()
        self._listener.report(self._publisher.check_stdout())
        self._pause.tick()
        self._follow_recording()
        self._update_vitals()
        self._listener.report(self._parts.tick())
        # A tick waits behind the audio, so by here the pipeline is moving, or has said why it has nothing to do.
        if self._has_watchdog:
            systemd.notify("WATCHDOG=1")

    def _collect(self, wait_for_words: bool = False) -> None:
        events = [*self._pause.collect(), *self._parts.collect(wait_for_words)]
        if any(isinstance(event, HealthEvent) and event.reason == "drivers_loaded" for event in events):
            self.pipeline.forget_driver()
        self._listener.report(events)

    def _check_clocks(self) -> None:
        for event in self._clocks.check():
            if event.reason == "suspended":
                self._start_afresh("suspended")
            self._listener.report([event])

    def _lose(self, reason: str, detail: str) -> None:
        self._let_go(reason)
        self._listener.report_input("failed", reason, detail)

    def _let_go(self, reason: str, discard: bool = False) -> None:
        if feed := self._listener.feed:
            self._listener.interrupt(reason, discard)
            self._listener.feed = None
            self._source.drop(feed)

    def _obey(self, command: Command, delegate: Callable[[dict[str, Any]], None]) -> None:
        name, mqtt = command.name, self.loadout.config.mqtt
        allowed = mqtt.commands if mqtt else DEFAULT_MQTT_COMMANDS
        if name not in get_args(MqttCommand):
            detail = f"{name!a:.40} is not a command; send one of {list(allowed)}"
            self._listener.report([notice("daemon", "ok", "unknown_command", detail)])
        elif name not in allowed:
            detail = f"{name} is not allowed over MQTT; add it to mqtt.commands"
            self._listener.report([notice("daemon", "ok", "command_forbidden", detail)])
        elif name in ("pause", "resume"):  # here, so that they never wait behind another command
            self.set_paused(name == "pause")
        elif name == "new_driver":
            self.new_driver()
        elif name == "summary" and self._listener.trip:  # here, or a later new_driver would end the trip first
            self.summarise()
        else:
            delegate(command.fields | {"command": name})

    def _follow_pause(self) -> None:
        self._source.listen(not self._pause.paused)
        if self._pause.paused:
            self._let_go("paused", discard=True)
            for tap in self._listener.taps:
                tap.discard("paused")
            self._close_taps("paused")
            self._parts.discard_words()
            self._listener.report_input("ok", "paused")
