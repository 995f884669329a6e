"""An MVDR beamformer for one whole utterance, steered by the mask (Souden, Benesty and Affes 2010).

A band mask can only turn bands down. A linear filter fitted to the cabin's own echoes also cancels a passenger
inside a band, and does not distort the voice.
"""

from functools import cache

import numpy as np

from drivetone.dsp import BAND_COUNT, HOP_SAMPLES, Array
from drivetone.dsp.gammatone import CENTRE_HZ
from drivetone.dsp.jit import kernel
from drivetone.features.mel import BIN_HZ, MEL_HOP_SAMPLES, WINDOW_SAMPLES

_LOADING = 2e-3  # of the noise power: bounds the gain on microphone mismatch and lets identical channels through


@cache
def _bands_to_bins() -> Array:
    return np.stack([np.interp(BIN_HZ, CENTRE_HZ, band) for band in np.eye(BAND_COUNT)]).astype(np.float32)


def spread_mask(mask: Array, frame_count: int) -> Array:
    """The mask (hops, bands) on the grid of the same audio's spectrogram, (frames, bins)."""
    position = (np.arange(frame_count) * MEL_HOP_SAMPLES + WINDOW_SAMPLES / 2) / HOP_SAMPLES - 0.5
    before = np.minimum(position.astype(int), len(mask) - 2)
    later = np.minimum(position - before, 1).astype(np.float32)[:, None]
    return (mask[before] * (1 - later) + mask[before + 1] * later) @ _bands_to_bins()


def beam_weights(spectra: Array, share: Array) -> Array:
    """Weights (2, bins) for spectra (2, frames, bins) in which the driver has `share` (frames, bins) of the power.

    The weighted sum estimates the driver as the mean of the two microphones hears them.
    """
    sums = _weighted_covariances(spectra[0].view(np.float32), spectra[1].view(np.float32), share).astype(np.float64)
    # Each is the Hermitian matrix [[a, c], [conj(c), b]], scaled to unit trace.
    speech, noise = (sums + 1e-30) / (sums[:, :1] + sums[:, 1:2] + 2e-30)
    speech_a, speech_b, speech_c = speech[0], speech[1], speech[2] + 1j * speech[3]
    noise_a, noise_b, noise_c = noise[0] + _LOADING, noise[1] + _LOADING, noise[2] + 1j * noise[3]
    first, second = (speech_a + speech_c) / 2, (speech_c.conj() + speech_b) / 2
    trace = noise_b * speech_a + noise_a * speech_b - 2 * (noise_c * speech_c.conj()).real
    weights = np.stack([noise_b * first - noise_c * second, noise_a * second - noise_c.conj() * first]) / trace
    return weights.conj().astype(np.complex64)


@kernel
def _weighted_covariances(first: Array, second: Array, share: Array) -> Array:
    sums = np.zeros((2, 4, share.shape[1]), np.float32)
    for frame in range(len(share)):
        for other in range(2):
            for k in range(share.shape[1]):
                weight = (np.float32(other) - share[frame, k]) ** 2
                a, ai, b, bi = (
                    first[frame, 2 * k],
                    first[frame, 2 * k + 1],
                    second[frame, 2 * k],
                    second[frame, 2 * k + 1],
                )
                sums[other, 0, k] += weight * (a * a + ai * ai)
                sums[other, 1, k] += weight * (b * b + bi * bi)
                sums[other, 2, k] += weight * (a * b + ai * bi)
                sums[other, 3, k] += weight * (ai * b - a * bi)
    return sums
