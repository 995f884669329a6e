"""One stretch of the driver's speech, and the forms in which the networks hear it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drivetone.dsp import HOP_S, HOP_SAMPLES, Array
from drivetone.features.mel import MEL_HOP_SAMPLES, WINDOW, log_mel, spectrogram
from drivetone.separation.beamformer import beam_weights, spread_mask
from drivetone.separation.endpointing import Span


@dataclass(frozen=True)
class Utterance:
    span: Span
    seat_known: bool
    snr_db: float  # the driver against everything else, as the mask sees it
    noise_db: float  # the level in the pauses, to compare within one stream; −inf if they are digital silence
    pncc: Array  # (frames, 60), of the resynthesised speech
    audio: Array  # (hops * 256, 2), aligned, with some of the noise before and after
    mask: Array  # (hops, bands), for that audio
    spoken_hops: slice  # the speech within it
    mask_floor: float
    seat_doubt: float = 0  # the probability that it came from the seat behind, or from a loudspeaker
    rumble_db: float = np.inf  # how far the bass stands over the treble in the pauses

    @property
    def speech_s(self) -> float:
        return (self.span.end - self.span.start) * HOP_S

    def mel(self) -> Array:
        """Log-mel frames of the beamformed and gently masked speech. Every caller gets the same array."""
        return self._steered[0]

    def beam(self) -> Array:
        """The beamformed speech as mono audio, unmasked."""
        filters = np.fft.fftshift(np.fft.irfft(self._steered[1]), axes=1) * WINDOW
        whole = np.convolve(self.audio[:, 0], filters[0]) + np.convolve(self.audio[:, 1], filters[1])
        return whole[len(WINDOW) // 2 :][self.spoken_hops.start * HOP_SAMPLES : self.spoken_hops.stop * HOP_SAMPLES]

    @cached_property
    def _steered(self) -> tuple[Array, Array]:
        """The log-mel frames, and the beam's weights."""
        spectra = spectrogram(np.ascontiguousarray(self.audio.T))
        share = spread_mask(self.mask, spectra.shape[1])
        weights = beam_weights(spectra, share)
        start, stop = (hop * HOP_SAMPLES // MEL_HOP_SAMPLES for hop in (self.spoken_hops.start, self.spoken_hops.stop))
        beam = spectra[0, start:stop] * weights[0] + spectra[1, start:stop] * weights[1]
        kept = self.mask_floor + (1 - self.mask_floor) * share[start:stop]
        return log_mel((beam.real**2 + beam.imag**2) * kept), weights
