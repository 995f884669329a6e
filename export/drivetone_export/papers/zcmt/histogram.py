"""ZCMT itself: each period of each band votes for its frequency, with the weight of its Teager energy."""

import numpy as np

from drivetone.dsp import Array
from drivetone.dsp.jit import kernel
from drivetone_export.papers.zcmt.bank import BAND_COUNT, CENTRES_HZ, EDGES_HZ, RATE_HZ

HOP_SAMPLES = 110
_STEPS_PER_SAMPLE = 64
_WINDOW_PERIODS = 10  # of a band's centre frequency


def teager_energy(x: Array) -> Array:
    """Along the last axis, and 0 at both ends. A tone of amplitude A and Ω radians a sample gives A² sin² Ω."""
    energy = np.zeros_like(x)
    energy[..., 1:-1] = x[..., 1:-1] ** 2 - x[..., :-2] * x[..., 2:]
    return energy


def compressed(energy: Array) -> Array:
    return np.log1p(np.maximum(energy, 0))


def histogram(bands: Array, least_window_samples: int = 0, by_frequency: bool = True, sum_first: bool = False) -> Array:
    """(bands, samples) to (frames, bins). A frame counts the whole periods in the window before its end.

    The options are for ablations. A lengthened window's votes are scaled back to ten periods' worth, and unless
    `by_frequency` every period votes for its own band's bin. With `sum_first`, a bin is compressed, not each vote.
    """
    frame_ends = HOP_SAMPLES * np.arange(1, bands.shape[1] // HOP_SAMPLES + 1)
    counts = np.zeros((len(frame_ends), BAND_COUNT))
    for number, (band, centre_hz) in enumerate(zip(bands, CENTRES_HZ, strict=True)):
        crossings, peaks = periods(band)
        usual = _WINDOW_PERIODS * RATE_HZ / centre_hz
        window = max(usual, float(least_window_samples))
        energies = np.maximum(teager_energy(band)[peaks], 0)
        weights = (energies if sum_first else compressed(energies)) * np.float32(usual / window)
        edges = EDGES_HZ / RATE_HZ if by_frequency else np.where(np.arange(len(EDGES_HZ)) > number, np.inf, 0)
        _vote(counts, crossings, weights, frame_ends, window, edges)
    return compressed(counts) if sum_first else counts


@kernel
def periods(band: Array) -> tuple[Array, Array]:
    """The upward zero crossings, to 1/64 of a sample, and the sample of largest magnitude between each two."""
    crossings, peaks = np.empty(len(band) // 2 + 1), np.empty(len(band) // 2 + 1, np.int64)
    count, peak, largest = 0, 0, np.float32(0)
    for n in range(1, len(band)):
        before, now = band[n - 1], band[n]
        if before < 0 <= now:
            crossings[count] = n - 1 + np.rint(_STEPS_PER_SAMPLE * before / (before - now)) / _STEPS_PER_SAMPLE
            peaks[count] = peak
            count, largest = count + 1, np.float32(0)
        if abs(now) >= largest:
            peak, largest = n, abs(now)
    return crossings[:count], peaks[1:count]


@kernel
def _vote(counts: Array, crossings: Array, weights: Array, frame_ends: Array, window: float, edges: Array) -> None:
    """Times are in samples, and `edges` in cycles a sample."""
    first = 0
    for frame, end in enumerate(frame_ends):
        while first < len(weights) and crossings[first] < end - window:
            first += 1
        for period in range(first, len(weights)):
            if crossings[period + 1] > end:
                break
            frequency = 1 / (crossings[period + 1] - crossings[period])
            if edges[0] <= frequency < edges[-1]:
                counts[frame, np.searchsorted(edges, frequency, side="right") - 1] += weights[period]
