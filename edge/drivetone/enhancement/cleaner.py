"""The driver's speech, without the road or the passengers."""

import numpy as np

from drivetone.dsp import HOPS_PER_STEP, STEP_SAMPLES, Array
from drivetone.dsp.complex_products import scaled
from drivetone.dsp.jit import kernel
from drivetone.enhancement.model import speech_networks
from drivetone.enhancement.separator import Separator
from drivetone.enhancement.spectra import BIN_HZ, Analysis, Synthesis
from drivetone.separation.mask import DRIVER_SPEAKS, PASSENGER_SPEAKS

LAG_SAMPLES = STEP_SAMPLES

# This share of the road is left in, to hide the network's mistakes from a recogniser. Rumble would hide nothing.
_FLOOR = np.interp(BIN_HZ, [150, 450], [0, 0.25]).astype(np.float32)
# The network rests once the mask has given every voice less than this probability for so many steps.
_SILENT_PROBABILITY, _SILENT_STEPS = 0.05, 4


class SpeechCleaner:
    """Estimates the driver as the nearer microphone heard them, LAG_SAMPLES after that microphone did.

    That is the aligned pair's first column without the few samples of delay that aligned it.
    """

    def __init__(self, driver_delay_us: float, runtime: str = "onnx") -> None:
        self._separator = Separator(speech_networks().open("speech", runtime), driver_delay_us)
        self._analysis, self._synthesis = Analysis(), Synthesis()
        self._seat_known, self._silent_steps = True, 0

    def reset(self) -> None:
        for stage in (self._analysis, self._separator, self._synthesis):
            stage.reset()
        self._silent_steps = 0

    def process(self, aligned: Array, probabilities: Array, seat_known: bool) -> Array:
        """Whole steps of the aligned pair (samples, 2) and the mask network's output for them, to mono audio."""
        out = np.empty((len(aligned) // STEP_SAMPLES, STEP_SAMPLES), np.float32)
        if len(out) and seat_known != self._seat_known:
            self._seat_known = seat_known
            self._separator.reset()  # the columns now carry other signals, which its beams would not fit
        for n, step in enumerate(aligned.reshape(-1, STEP_SAMPLES, 2)):
            spectra, hops = self._analysis.process(step), probabilities[n * HOPS_PER_STEP : (n + 1) * HOPS_PER_STEP]
            is_silent = max(map(max, hops[:, DRIVER_SPEAKS:].tolist())) < _SILENT_PROBABILITY
            self._silent_steps = self._silent_steps + 1 if is_silent else 0
            if self._silent_steps >= _SILENT_STEPS:
                driver, road_share = self._separator.rest(spectra, hops)
            else:
                driver, road_share, *_ = self._separator.process(spectra, hops, seat_known)
            passenger_speaks = float(hops[0, PASSENGER_SPEAKS]) * seat_known
            speech = _with_floor(driver, spectra[0], road_share, passenger_speaks)
            out[n] = self._synthesis.process(speech, self._separator.shift_samples * seat_known)
        return out.reshape(-1)


@kernel
def _with_floor(speech: Array, microphone: Array, road_share: Array, passenger_speaks: float) -> Array:
    """Give back some of what was removed, but no more than the road's level, and none while the passenger speaks."""
    out = np.empty_like(speech)
    for k in range(len(out)):
        gain = _FLOOR[k] * np.float32(1 - passenger_speaks) * np.sqrt(min(np.float32(1), np.float32(3) * road_share[k]))
        out[k] = speech[k] + scaled(microphone[k] - speech[k], gain)
    return out
