"""Keeping the microphone open. PortAudio can block for seconds, so a thread of its own makes every call."""

import threading
import time
from functools import partial

from drivetone.capture.feed import Feed
from drivetone.capture.microphone import Microphone, MicrophoneError, portaudio, rescan_devices
from drivetone.config import Config
from drivetone.daemon.messages import Inbox, Lost, Opened, Wake
from drivetone.errors import DrivetoneError

_RETRY_S = 1.5
_HUNG_S = 40  # PulseAudio's client gives up on a frozen server after 30


class DeviceSource:
    def __init__(self, config: Config, inbox: Inbox) -> None:
        portaudio()
        self._config, self._inbox = config, inbox
        self._microphone: Microphone | None = None
        self._dropped: Feed | None = None
        self._wanted, self._list_is_fresh = False, True
        self._next_try_s = 0.0
        self._busy_since_s: float | None = None
        self._wake = threading.Event()
        threading.Thread(target=self._run, name="microphone", daemon=True).start()

    def listen(self, wanted: bool) -> None:
        if not wanted:  # by the end of a pause, a card's number may be another's
            self._list_is_fresh = False
        self._wanted, self._next_try_s = wanted, 0
        self._wake.set()

    def drop(self, feed: Feed) -> None:
        self._dropped = feed
        self._wake.set()

    def tick(self) -> None:
        since_s = self._busy_since_s
        if since_s is not None and time.monotonic() - since_s > _HUNG_S:
            raise DrivetoneError(f"PortAudio has not answered for {_HUNG_S} s; check the sound card and restart")
        if self._wanted and not self._microphone:
            self._wake.set()

    def _run(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            self._busy_since_s = time.monotonic()
            if self._microphone and (self._microphone.ended or self._microphone is self._dropped):
                self._close(self._microphone)
            if self._wanted and not self._microphone and time.monotonic() >= self._next_try_s:
                self._open()
            self._busy_since_s = None

    def _close(self, microphone: Microphone) -> None:
        if microphone is not self._dropped:
            self._inbox.put(Lost("microphone_unplugged", f"{microphone.name} has gone; plug it in again"))
        microphone.close()
        self._microphone = None

    def _open(self) -> None:
        self._next_try_s = time.monotonic() + _RETRY_S
        try:
            if not self._list_is_fresh:
                rescan_devices()
            self._list_is_fresh = False
            self._microphone = Microphone(self._config, partial(self._inbox.put, Wake.AUDIO), self._wake.set)
            self._inbox.put(Opened(self._microphone))
        except MicrophoneError as error:
            self._inbox.put(Lost(error.reason, str(error)))
