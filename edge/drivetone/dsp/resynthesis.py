"""Hohmann's (2002) causal resynthesis: weight the gammatone bands, line up their peaks, and add them."""

from functools import cache

import numpy as np

from drivetone.dsp import BAND_COUNT, HOP_SAMPLES, SAMPLE_RATE_HZ, Array
from drivetone.dsp.gammatone import CENTRE_HZ, GAINS, POLES, WeightedBands
from drivetone.dsp.jit import kernel

DELAY_SAMPLES = 128
_HOPS_AT_ONCE = 8  # the band signals of this many hops stay in the cache


@cache
def _alignment() -> tuple[Array, Array]:
    """Each band's delay, and the complex factor that sets its phase and flattens the sum."""
    n = np.arange(DELAY_SAMPLES + 2)[:, None]
    impulse = GAINS * (n + 1) * (n + 2) * (n + 3) / 6 * POLES**n
    bands, peaks = np.arange(BAND_COUNT), np.abs(impulse[:-1]).argmax(axis=0)
    factors = np.exp(-1j * np.angle(impulse[peaks, bands]))  # a cosine's crest at each envelope's peak
    delays = DELAY_SAMPLES - peaks
    z = np.exp(-2j * np.pi * CENTRE_HZ / SAMPLE_RATE_HZ)[:, None]
    responses = GAINS / 2 * (factors / (1 - POLES * z) ** 4 + factors.conj() / (1 - POLES.conj() * z) ** 4) * z**delays
    weights = np.ones(BAND_COUNT)
    for _ in range(100):
        weights /= np.abs((responses * weights).sum(axis=1))
    return delays, factors * weights


class Resynthesiser:
    """Mono audio (hops * 256,) and band gains (hops, bands) to audio, DELAY_SAMPLES late."""

    def __init__(self) -> None:
        self._delays, factors = _alignment()
        self._bands = WeightedBands(factors)
        self._tail = np.zeros(DELAY_SAMPLES, np.float32)

    def reset(self) -> None:
        self._bands.reset()
        self._tail[:] = 0

    def process(self, block: Array, gains: Array) -> Array:
        out = np.concatenate((self._tail, np.zeros(len(block), np.float32)))
        for hop in range(0, len(gains), _HOPS_AT_ONCE):
            start, end = hop * HOP_SAMPLES, (hop + _HOPS_AT_ONCE) * HOP_SAMPLES
            _add_delayed(self._bands.process(block[start:end], gains[hop:]), self._delays, out[start:])
        self._tail[:] = out[len(block) :]
        return out[: len(block)]


@kernel
def _add_delayed(bands: Array, delays: Array, out: Array) -> None:
    flat = bands.reshape(-1)
    for hop in range(len(bands) // HOP_SAMPLES):
        for band in range(BAND_COUNT):
            source, target = flat[hop * HOP_SAMPLES * BAND_COUNT + band :], out[hop * HOP_SAMPLES + delays[band] :]
            for n in range(HOP_SAMPLES):
                target[n] += source[n * BAND_COUNT]
