"""SOLAFS (Hejna and Musicus 1991): change the speed of speech and keep its pitch."""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel

_OVERLAP_SAMPLES = 160  # half a window, and so also the output step
_SEARCH_SAMPLES = 320


def stretch(audio: Array, speed: float) -> Array:
    """Mono audio, `speed` times as fast."""
    padded = np.pad(audio.astype(np.float32), (0, _SEARCH_SAMPLES + 4 * _OVERLAP_SAMPLES))
    return _solafs(padded, speed, int(len(audio) / speed))


@kernel
def _solafs(audio: Array, speed: float, length: int) -> Array:
    step = _OVERLAP_SAMPLES
    out = np.zeros(length + 2 * step, np.float32)
    out[: 2 * step] = audio[: 2 * step]
    fade = (np.arange(1, step + 1) / (step + 1)).astype(np.float32)
    source = 0
    for written in range(step, length, step):
        nominal = round(written * speed)
        source += step
        tail = out[written : written + step]
        if not nominal <= source <= nominal + _SEARCH_SAMPLES:
            best = -np.inf
            for start in range(nominal, nominal + _SEARCH_SAMPLES + 1):
                candidate = audio[start : start + step]
                match, energy = np.float32(0), np.float32(1e-20)
                for n in range(step):
                    match += candidate[n] * tail[n]
                    energy += candidate[n] * candidate[n]
                if match / np.sqrt(energy) > best:
                    best, source = match / np.sqrt(energy), start
        tail += fade * (audio[source : source + step] - tail)
        out[written + step : written + 2 * step] = audio[source + step : source + 2 * step]
    return out[:length]
