"""Signal processing, and the clock that every stage shares."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

SAMPLE_RATE_HZ = 16_000
HOP_SAMPLES = 256  # one frame of cues, mask and PNCC
HOP_S = HOP_SAMPLES / SAMPLE_RATE_HZ
HOPS_PER_STEP = 2  # the mask network takes this many frames at once
STEP_SAMPLES = HOPS_PER_STEP * HOP_SAMPLES
BAND_COUNT = 32
