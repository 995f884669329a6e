"""Removing the head unit's own playback from the microphones. docs/radio.md describes the method.

Spectra are rows as `dsp.fft` lays them out, in single precision.
"""

import numpy as np

PARTITION_COUNT = 12  # of one step each: 200 ms of delay and 184 ms of the cabin's tail
TINY_POWER = np.float32(1e-18)  # the loudest possible bin over this still fits single precision
