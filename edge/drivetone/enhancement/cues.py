"""What the speech network sees of a frame. Nothing here depends on the input's gain."""

import numpy as np

from drivetone.dsp import BAND_COUNT, Array
from drivetone.dsp.complex_products import scaled, times, times_conjugate
from drivetone.dsp.fft import BIN_COUNT, complex_at
from drivetone.dsp.gammatone import CENTRE_HZ
from drivetone.dsp.jit import inlined, kernel
from drivetone.dsp.logarithms import log
from drivetone.enhancement.beams import DRIVER, PASSENGER, PRIOR_FRAMES
from drivetone.enhancement.spectra import BIN_HZ
from drivetone.separation.mask import DRIVER_SPEAKS, PASSENGER_SPEAKS

# Single bins to 1.4 kHz, where harmonics tell voices apart, then wider groups.
_RUNS = (1, 88), (2, 28), (4, 20), (12, 23), (13, 1)  # a width in bins, and how many groups have it
GROUP_WIDTHS = np.concatenate([[width] * count for width, count in _RUNS])
GROUP_STARTS = np.cumsum(GROUP_WIDTHS) - GROUP_WIDTHS
GROUP_COUNT = len(GROUP_WIDTHS)
GROUP_HZ = np.add.reduceat(BIN_HZ, GROUP_STARTS) / GROUP_WIDTHS

CUE_COUNT = 32
MASK_CUE, MASK_CUE_SCALE = 26, 0.25  # the band mask's logit at the middle of the frame
SILENT_POWER = np.float32(1e-18)

_BAND_POSITIONS = np.interp(GROUP_HZ, CENTRE_HZ, np.arange(BAND_COUNT))
_BAND_BELOW = np.minimum(_BAND_POSITIONS, BAND_COUNT - 2).astype(np.uint8)
_BEYOND_BAND = (_BAND_POSITIONS - _BAND_BELOW).astype(np.float32)
_POSITIONS = (GROUP_HZ / 2000 - 1).astype(np.float32)

# The first row of each kind of cue. Powers come first: the first microphone's now, the second's, the first's earlier.
_TAP_ROWS, _BEAM_ROWS, _REMAINDER_ROWS, _LEVEL_ROWS, _NULL_ROWS, _POWER_COUNT = 0, 3, 8, 11, 14, 16
_PAIR_REAL_ROW, _PAIR_IMAGINARY_ROW, _BEAM_AGREEMENT_ROW = 16, 17, 18  # cross-powers
_SEAT_REAL_ROWS, _SEAT_IMAGINARY_ROWS, _SEAT_HEARD_ROWS = 19, 21, 23  # where each seat has seemed to be so far
_ROW_COUNT = MASK_CUE - 1


@kernel
def frame_cues(
    spectra: Array,
    beams: Array,
    null_depths: Array,
    sums: Array,
    levels: Array,
    steering: Array,
    hops: Array,
    seat_known: bool,
) -> Array:
    """Cues (CUE_COUNT, groups), from a frame's spectra and what `Beams` has and makes of them.

    `levels` (3, bins) are the usual powers of the driver, the passenger and the road; `steering` (bins,) turns the
    driver's direct sound to zero phase; `hops` are the mask network's last three outputs.
    """
    cues = _differences(_pooled(_bin_rows(spectra, beams, null_depths, sums, levels, steering)))
    logits = np.empty_like(hops)
    for hop in range(len(hops)):
        for n in range(hops.shape[1]):
            odds = (hops[hop, n] + np.float32(1e-3)) / (np.float32(1.001) - hops[hop, n])
            logits[hop, n] = np.float32(MASK_CUE_SCALE) * log(odds)
        for group in range(GROUP_COUNT):
            below, above = logits[hop, _BAND_BELOW[group]], logits[hop, _BAND_BELOW[group] + 1]
            cues[MASK_CUE - 1 + hop, group] = below + _BEYOND_BAND[group] * (above - below)
    for group in range(GROUP_COUNT):
        cues[-4, group], cues[-3, group] = logits[-1, DRIVER_SPEAKS], logits[-1, PASSENGER_SPEAKS]
        cues[-2, group], cues[-1, group] = seat_known, _POSITIONS[group]
    return cues  # type: ignore[no-any-return]


@inlined
def _power(value: complex) -> np.floating:
    return value.real * value.real + value.imag * value.imag + SILENT_POWER


@kernel
def _bin_rows(spectra: Array, beams: Array, null_depths: Array, sums: Array, levels: Array, steering: Array) -> Array:
    rows = np.empty((_ROW_COUNT, BIN_COUNT), np.float32)
    for n in range(3):
        for k in range(BIN_COUNT):
            rows[_TAP_ROWS + n, k] = _power(spectra[n, k])
        for k in range(BIN_COUNT):
            rows[_REMAINDER_ROWS + n, k] = _power(spectra[0, k] - beams[n, k])
        for k in range(BIN_COUNT):
            rows[_LEVEL_ROWS + n, k] = levels[n, k]
    for n in range(len(beams)):
        for k in range(BIN_COUNT):
            rows[_BEAM_ROWS + n, k] = _power(beams[n, k])
    for k in range(BIN_COUNT):
        cross = times(times_conjugate(spectra[0, k], spectra[1, k]), steering[k])
        rows[_PAIR_REAL_ROW, k], rows[_PAIR_IMAGINARY_ROW, k] = cross.real, cross.imag
        rows[_BEAM_AGREEMENT_ROW, k] = times_conjugate(beams[0, k], beams[1, k]).real
    for seat in (DRIVER, PASSENGER):
        pair = sums[seat, 0, 1]
        for k in range(BIN_COUNT):
            rows[_NULL_ROWS + seat, k] = null_depths[seat, k] * rows[_TAP_ROWS, k]
            frames = sums[seat, 0, 0, k] + sums[seat, 1, 1, k]
            coherence = scaled(times(complex_at(pair, k), steering[k]), np.float32(2) / (frames + PRIOR_FRAMES))
            rows[_SEAT_REAL_ROWS + seat, k], rows[_SEAT_IMAGINARY_ROWS + seat, k] = coherence.real, coherence.imag
            rows[_SEAT_HEARD_ROWS + seat, k] = frames / (frames + np.float32(2))
    return rows


@kernel
def _pooled(rows: Array) -> Array:
    pooled = np.empty((_ROW_COUNT, GROUP_COUNT), np.float32)
    for row in range(_ROW_COUNT):
        # Written out, so that each run's width is a constant to the compiler.
        at = _pool_run(rows, pooled, row, (0, 0), _RUNS[0])
        at = _pool_run(rows, pooled, row, at, _RUNS[1])
        at = _pool_run(rows, pooled, row, at, _RUNS[2])
        at = _pool_run(rows, pooled, row, at, _RUNS[3])
        _pool_run(rows, pooled, row, at, _RUNS[4])
    return pooled


@inlined
def _pool_run(rows: Array, pooled: Array, row: int, at: tuple[int, int], run: tuple[int, int]) -> tuple[int, int]:
    """`at` is the first bin and the first group. Returns those of the next run."""
    (first_bin, first_group), (width, count) = at, run
    for group in range(count):
        total = np.float32(0)
        for k in range(width):
            total += rows[row, first_bin + group * width + k]
        pooled[row, first_group + group] = total / np.float32(width)
    return first_bin + count * width, first_group + count


@kernel
def _differences(pooled: Array) -> Array:
    """Each power against the first microphone's, that against its own mean, and cross-powers as coherences."""
    f = np.float32
    cues, first, mean = np.empty((CUE_COUNT, GROUP_COUNT), np.float32), np.empty(GROUP_COUNT, np.float32), f(0)
    for group in range(GROUP_COUNT):
        first[group] = log(pooled[0, group])
        mean += first[group] / f(GROUP_COUNT)
    for row in range(_POWER_COUNT):
        for group in range(GROUP_COUNT):
            level = log(pooled[row, group]) - (first[group] if row else mean)
            cues[row, group] = f(0.3) * min(max(level, f(-12)), f(12))
    for row in range(_POWER_COUNT, _ROW_COUNT):
        for group in range(GROUP_COUNT):
            cues[row, group] = pooled[row, group]
    for group in range(GROUP_COUNT):
        cues[_PAIR_REAL_ROW, group] *= f(2) / (pooled[_TAP_ROWS, group] + pooled[_TAP_ROWS + 1, group])
        cues[_PAIR_IMAGINARY_ROW, group] *= f(2) / (pooled[_TAP_ROWS, group] + pooled[_TAP_ROWS + 1, group])
        cues[_BEAM_AGREEMENT_ROW, group] *= f(2) / (pooled[_BEAM_ROWS, group] + pooled[_BEAM_ROWS + 1, group])
    return cues
