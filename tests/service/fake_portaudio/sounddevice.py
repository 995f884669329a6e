"""A sound card with faults that a sound server cannot have. Each rescan reads them from the file in $FAKE_CARD."""

import json
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_initialized = 0
_card = {}


class PortAudioError(Exception):
    pass


def _initialize():
    global _card, _initialized
    _card = {"rates": [16000], "channels": 2} | json.loads(Path(os.environ["FAKE_CARD"]).read_text())
    _initialized += 1


def _terminate():
    global _initialized
    _initialized -= 1


def query_devices(device=None, kind=None):
    return {"name": "fake", "index": 0, "max_input_channels": _card["channels"], "default_samplerate": 44100.0}


class RawInputStream:
    def __init__(self, samplerate, blocksize, channels, callback, **_):
        if _card.get("busy"):
            raise PortAudioError("Error opening RawInputStream: Device unavailable", -9985)
        if samplerate not in _card["rates"]:
            raise PortAudioError("Error opening RawInputStream: Invalid sample rate", -9997)
        self._shape, self._period_s, self._callback = (blocksize, channels), blocksize / samplerate, callback
        self._closed = threading.Event()

    def start(self):
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self):
        while not self._closed.wait(self._period_s):
            samples = np.random.default_rng().normal(0, 0.01, self._shape).astype(np.float32)
            self._callback(samples.tobytes(), len(samples), None, SimpleNamespace(input_overflow="overruns" in _card))

    def close(self):
        self._closed.set()
        time.sleep(_card.get("close_s", 0))


_initialize()
