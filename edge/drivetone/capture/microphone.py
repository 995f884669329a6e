"""Capture through PortAudio."""

import math
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from drivetone.capture.feed import Block
from drivetone.config import Config
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.ring import Ring
from drivetone.errors import DrivetoneError

DEVICE_BUFFER_S = 0.128  # room for a late callback; it adds no delay
_RING_S = 2
_DEVICE_UNAVAILABLE = -9985  # PortAudio's paDeviceUnavailable
_START_MEND = "check the sound server, /etc/asound.conf and ~/.asoundrc, as with `arecord -L`"


class MicrophoneError(DrivetoneError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason  # as in health events


def block_frames(rate_hz: int, streams_speech: bool = False) -> int:
    """One step; or less, where resampling puts steps out of line with blocks and so makes them wait."""
    step, fraction = divmod(STEP_SAMPLES * rate_hz, SAMPLE_RATE_HZ)
    if streams_speech:
        return step // 8 if fraction else step
    return step if rate_hz == SAMPLE_RATE_HZ else step // 2


def portaudio() -> ModuleType:
    """The sounddevice module, imported late because it probes every sound card."""
    try:
        import sounddevice
    except OSError as error:
        raise DrivetoneError(f"{error}; install it (on Debian, apt install libportaudio2)") from error
    except Exception as error:  # its PortAudioError, which a failed import leaves no way to name
        raise DrivetoneError(f"{error}; {_START_MEND}") from error
    return sounddevice


def rescan_devices() -> None:
    """PortAudio lists devices only as it starts. Every stream must be closed first."""
    sounddevice = portaudio()
    if sounddevice._initialized:
        sounddevice._terminate()
    try:
        sounddevice._initialize()
    except sounddevice.PortAudioError as error:
        raise MicrophoneError("microphone_absent", f"{error}; {_START_MEND}") from error


def _find_device(wanted: str | None) -> dict[str, Any]:
    sounddevice = portaudio()
    try:
        return sounddevice.query_devices(wanted, "input")
    except (ValueError, sounddevice.PortAudioError) as error:
        names = [device["name"] for device in sounddevice.query_devices() if device["max_input_channels"]]
        cause = f"no single input device matches {wanted!r}" if wanted else "there is no default input device"
        choice = f", or set input.device to one of {names}" if names else ""
        message = f"{cause}; plug it in, or stop the program that holds it{choice}"
        raise MicrophoneError("microphone_absent", message) from error


class Microphone:
    """The configured device, capturing from now until `close`. Raises MicrophoneError when it cannot be opened.

    `on_audio` and `on_end` are called on PortAudio's thread: the first once for each `wake_after`, the second
    when the stream stops.
    """

    def __init__(
        self, config: Config, on_audio: Callable[[], None] = lambda: None, on_end: Callable[[], None] = lambda: None
    ) -> None:
        device = _find_device(config.input.device)
        self.name: str = device["name"]
        # With no channels asked for, one microphone is better than none.
        named = (*(config.microphones.channels or (0,)), *config.playback_channels)
        needed = config.input.channel_count or max(named) + 1
        self.channel_count = max(needed, min(config.channel_count, device["max_input_channels"]))
        self.wanted_rate_hz = config.input_rate_hz
        self.ended = False
        self._on_audio, self._on_end, self._stall_s = on_audio, on_end, config.input.stall_s
        self._streams_speech = config.speech_out is not None
        self._wanted_frames: float = 1
        self._overruns = self._overruns_seen = 0
        self._stream = self._start(device)

    def _start(self, device: dict[str, Any]) -> Any:
        sounddevice = portaudio()
        for rate_hz in dict.fromkeys((self.wanted_rate_hz, 48_000, round(device["default_samplerate"]), 44_100)):
            self.sample_rate_hz, self._ring = rate_hz, Ring(_RING_S * rate_hz, self.channel_count)
            stream = None
            try:
                stream = sounddevice.RawInputStream(
                    samplerate=rate_hz,
                    blocksize=block_frames(rate_hz, self._streams_speech),
                    device=device["index"],
                    channels=self.channel_count,
                    dtype="float32",
                    latency=DEVICE_BUFFER_S,
                    callback=self._callback,
                    finished_callback=self._finished,
                )
                stream.start()
                return stream
            except sounddevice.PortAudioError as error:
                if stream:
                    stream.close()
                if _DEVICE_UNAVAILABLE in error.args:
                    message = f"{self.name} is busy; stop the program that holds it, or share it through dsnoop"
                    raise MicrophoneError("microphone_busy", message) from error
                refusal = error.args[0]
        raise MicrophoneError(
            "microphone_refused",
            f"{self.name} will not capture {self.channel_count} channels ({refusal}); "
            "set input.channel_count and input.sample_rate_hz to what it offers",
        )

    def _callback(self, interleaved: Any, frame_count: int, times: Any, flags: Any) -> None:
        self._ring.write(interleaved)
        self._overruns += flags.input_overflow
        if self._ring.unread >= self._wanted_frames:
            self._wanted_frames = math.inf
            self._on_audio()

    def _finished(self) -> None:
        self.ended = True
        self._on_end()

    def read(self) -> Block:
        overruns = self._overruns - self._overruns_seen
        self._overruns_seen += overruns
        return Block(*self._ring.read(), overruns)

    def wake_after(self, seconds: float) -> None:
        self._wanted_frames = max(1, int(seconds * self.sample_rate_hz))

    def record(self, seconds: float, on_block: Callable[[], None]) -> Array:
        """Wait for the next `seconds` of audio: float32 (frames, channel_count) at `sample_rate_hz`.

        `on_block` can end the wait by raising.
        """
        arrived = threading.Semaphore(0)
        self._on_audio = arrived.release
        wanted, blocks = round(seconds * self.sample_rate_hz), [self.read().samples[:0]]
        while sum(map(len, blocks)) < wanted:
            self.wake_after(0)
            if not arrived.acquire(timeout=self._stall_s):
                raise MicrophoneError("microphone_stalled", f"{self.name} stopped giving audio; check its cable")
            blocks.append(self.read().samples)
            on_block()
        return np.concatenate(blocks)[:wanted]

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> "Microphone":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
