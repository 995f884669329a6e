"""Turning down the echo that the filter missed, by one gain for both microphones, so that the cues survive.

The mask network can follow a voice that is well under the noise. So what is cut is replaced by hiss at the level
of the cabin's noise, which has no direction and leaves no hole in the noise floor.
"""

from typing import NamedTuple

import numpy as np

from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.dsp.fft import BIN_COUNT, inverse
from drivetone.dsp.jit import kernel

_BAND_BINS = 8
_BAND_COUNT = STEP_SAMPLES // _BAND_BINS
_SPEECH_BANDS = (2, 34)  # 250 to 4250 Hz
_SMOOTHING_RATE = 0.3
_FLOOR_RISE = 1.012  # per step: 1.6 dB a second
_NOISE_OVER_FLOOR, _VOICE_OVER_FLOOR = 1.7, 3.0
_LEAST_VOICE_SHARE = 0.04
_GENTLE_STEPS = 12
_HISS_BINS = 8191  # a prime, so that no frame of it comes round for minutes


class _Margins(NamedTuple):
    """The residual echo is taken to be these multiples of three powers."""

    missed: float  # what the filter knows that it has not learnt
    echo: float  # the predicted echo in this band
    all_echo: float  # and in the average band, because a loudspeaker's distortion spreads


_HARSH, _GENTLE = _Margins(3.0, 0.05, 0.01), _Margins(0.4, 0.001, 0.0)


class Suppressor:
    """Harsh while only the playback is heard, and gentle while someone speaks."""

    def __init__(self) -> None:
        phases = 2 * np.pi * np.random.default_rng(0).random(_HISS_BINS + 2 * BIN_COUNT)
        self._hiss = np.stack([np.cos(phases), np.sin(phases)]).astype(np.float32)
        self._bands = np.zeros((3, _BAND_COUNT))  # the powers of the error, the echo and the missed echo
        self._smoothed, self._floor, self._residual = np.zeros((3, _BAND_COUNT))
        self.reset()

    def reset(self) -> None:
        self._smoothed[:], self._floor[:] = 0, np.inf
        self._hiss_at = self._gentle_steps = 0

    def listen(self, powers: Array) -> None:
        """Take one step's powers (3, bins): of the error, the echo and the missed echo."""
        _measure(self._bands, self._smoothed, self._floor, powers)

    def add_unwanted(self, errors: Array, in_doubt: bool, echo: Array) -> None:
        """Add to that step's `echo` what else to subtract. Nobody is taken to speak while the paths are in doubt."""
        speaks = _estimate(self._residual, self._bands, self._floor, *_HARSH) > _LEAST_VOICE_SHARE
        self._gentle_steps = 0 if in_doubt else _GENTLE_STEPS if speaks else max(0, self._gentle_steps - 1)
        if self._gentle_steps:
            _estimate(self._residual, self._bands, self._floor, *_GENTLE)
        self._hiss_at = (self._hiss_at + 2 * BIN_COUNT) % _HISS_BINS
        _cut_and_fill(echo, errors, self._hiss, self._hiss_at, self._bands, self._residual, self._floor)


@kernel
def _measure(bands: Array, smoothed: Array, floor: Array, powers: Array) -> None:
    for band in range(_BAND_COUNT):
        for row in range(3):
            total = np.float32(0)
            for k in range(_BAND_BINS):
                total += powers[row, band * _BAND_BINS + k]
            bands[row, band] = total
        smoothed[band] += (_SMOOTHING_RATE if smoothed[band] else 1.0) * (bands[0, band] - smoothed[band])
        floor[band] = min(floor[band] * _FLOOR_RISE, smoothed[band])


@kernel
def _estimate(residual: Array, bands: Array, floor: Array, missed: float, echo: float, all_echo: float) -> float:
    """Fill in `residual`, and return the share of the speech bands that neither it nor the noise explains."""
    spread = unexplained = 0.0
    for band in range(_BAND_COUNT):
        spread += all_echo * bands[1, band] / _BAND_COUNT
    for band in range(_BAND_COUNT):
        residual[band] = missed * bands[2, band] + echo * bands[1, band] + spread
    for band in range(_SPEECH_BANDS[0], _SPEECH_BANDS[1]):
        unexplained += max(0.0, 1 - (residual[band] + _VOICE_OVER_FLOOR * floor[band]) / bands[0, band])
    return unexplained / (_SPEECH_BANDS[1] - _SPEECH_BANDS[0])


@kernel
def _cut_and_fill(
    echo: Array, errors: Array, hiss: Array, hiss_at: int, bands: Array, residual: Array, floor: Array
) -> None:
    """Gains glide from the middle of one band to the next: a short filter smears little past the step's edges."""
    f, early = np.float32, _BAND_BINS // 2  # the gains start half a band before the first bin
    cuts, fills = np.empty(STEP_SAMPLES + _BAND_BINS, np.float32), np.empty(STEP_SAMPLES + _BAND_BINS, np.float32)
    cut = fill = f(0)
    for edge in range(_BAND_COUNT + 1):
        band = min(edge, _BAND_COUNT - 1)
        share = min(1.0, residual[band] / bands[0, band])
        next_cut = f(1 - np.sqrt(1 - share))
        next_fill = f(np.sqrt(share * min(bands[0, band], _NOISE_OVER_FLOOR * floor[band]) / _BAND_BINS))
        if edge == 0:
            cut, fill = next_cut, next_fill
        for k in range(_BAND_BINS):
            along = f((k + 0.5) / _BAND_BINS)
            cuts[edge * _BAND_BINS + k] = cut + along * (next_cut - cut)
            fills[edge * _BAND_BINS + k] = fill + along * (next_fill - fill)
        cut, fill = next_cut, next_fill
    spectra, unwanted = np.empty_like(errors), np.empty_like(echo)
    for side in range(2):
        for part in range(2):
            noise = hiss[part, hiss_at + side :]
            for k in range(BIN_COUNT):
                error = errors[side, part * BIN_COUNT + k]
                spectra[side, part * BIN_COUNT + k] = error * cuts[early + k] + noise[2 * k] * fills[early + k]
    inverse(spectra, unwanted)
    for side in range(2):
        for n in range(STEP_SAMPLES):
            echo[side, n] += unwanted[side, n]
