"""Naming the speaker of an utterance with SpeechVGG."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft, special
from torch import Tensor, nn

from drivetone.dsp import Array
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.speaker_id.sizes import Sizes
from drivetone_export.papers.speaker_id.speech_vgg import SIDE, SpeechVgg
from drivetone_export.papers.speaker_id.units import in_whole_hops, levelled, windows
from drivetone_export.papers.speaker_id.weights import arrays_of, fit_in_place, restore
from drivetone_export.recipe import Schedule
from drivetone_export.training.loop import DEVICE, mixed_precision

_WINDOW = np.hanning(2 * SIDE).astype(np.float32)
_LEAST_MAGNITUDE = np.float32(1e-2)  # 60 dB under the voice: a binary mask leaves holes with no logarithm
_BATCH_SIZE = 24
_HELD_OUT_ONE_IN = 12


def audible(powers: Array) -> Array:
    """Which frames lie within 40 dB of the loudest. Silence says nothing about the speaker."""
    return powers >= 1e-4 * powers.max()


def spectrogram(audio: Array) -> Array:
    """Log magnitudes (frames, SIDE) in float16, repeated if they would not fill the network's input."""
    frames = windows(in_whole_hops(levelled(audio), SIDE), len(_WINDOW), SIDE)
    magnitudes = np.abs(fft.rfft(frames * _WINDOW)[:, :SIDE])
    kept = np.log(magnitudes[audible(np.square(magnitudes).sum(axis=1))] + _LEAST_MAGNITUDE)
    return np.resize(kept, (max(SIDE, len(kept)), SIDE)).astype(np.float16)


def _standardised(crops: Sequence[Array], mean: Array, spread: Array) -> Tensor:
    return (
        (torch.from_numpy(np.stack(crops)).float() - torch.from_numpy(mean)).div_(torch.from_numpy(spread)).to(DEVICE)
    )


def _logits(network: nn.Module, crops: Sequence[Array], mean: Array, spread: Array) -> Tensor:
    with mixed_precision():
        return network(_standardised(crops, mean, spread)).float()


def _network(arrays: Arrays) -> SpeechVgg:
    network = SpeechVgg(len(arrays["vgg.speakers"]), len(arrays["vgg.body.0.bias"]))
    restore(network, "vgg", arrays)
    return network


class Identifier:
    def __init__(self, arrays: Arrays) -> None:
        self.speakers: list[str] = arrays["vgg.speakers"].tolist()
        self._network, self._mean, self._spread = _network(arrays), arrays["vgg.mean"], arrays["vgg.spread"]

    @torch.no_grad()
    def __call__(self, audio: Array) -> Array:
        """Each speaker's probability, from the mean logits of windows that overlap by half or more."""
        frames = spectrogram(audio)
        starts = np.linspace(0, len(frames) - SIDE, -(-2 * len(frames) // SIDE) - 1).astype(int)
        crops = [frames[start : start + SIDE] for start in starts]
        groups = (crops[first : first + _BATCH_SIZE] for first in range(0, len(crops), _BATCH_SIZE))
        logits = torch.cat([_logits(self._network, group, self._mean, self._spread) for group in groups])
        return special.softmax(logits.mean(dim=0).cpu().numpy())


def held_out_voices(labels: Array, rng: np.random.Generator) -> Array:
    """A few voices of each speaker, on which to choose the checkpoint."""
    return np.concatenate([rng.permutation(np.flatnonzero(labels == n))[::_HELD_OUT_ONE_IN] for n in np.unique(labels)])


def train_identifier(
    spectrograms: Sequence[Array],
    speakers: Sequence[str],
    sizes: Sizes,
    rng: np.random.Generator,
    pretrained: Arrays | None = None,
) -> Arrays:
    """`spectrograms` holds one for each of `speakers`, then as many again for each further copy of those voices.

    It starts from `pretrained`, an identifier of other speakers, or else from random weights.
    """
    names, labels = np.unique(speakers, return_inverse=True)
    copies = np.arange(len(spectrograms)).reshape(-1, len(labels))
    held = held_out_voices(labels, rng)
    taught = np.setdiff1d(np.arange(len(labels)), held)
    sample = np.concatenate([spectrograms[i][::8] for i in copies[:, taught].ravel().tolist()]).astype(np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(0.01)

    def batches(_epoch: int) -> list[Array]:
        shape = (max(len(taught), sizes.least_crops) // _BATCH_SIZE, _BATCH_SIZE)
        return list(copies[rng.integers(len(copies), size=shape), np.resize(rng.permutation(taught), shape)])

    def truth(chosen: Array) -> Tensor:
        return torch.from_numpy(labels[chosen % len(labels)]).to(DEVICE)

    def loss(network: nn.Module, chosen: Array) -> Tensor:
        # Crops wrap round, so that the ends of an utterance are heard as often as its middle, and at any place.
        crops = [np.roll(spectrograms[i], rng.integers(len(spectrograms[i])), axis=0)[:SIDE] for i in chosen]
        return nn.functional.cross_entropy(_logits(network, crops, mean, spread), truth(chosen), label_smoothing=0.1)

    def held_out(network: nn.Module) -> tuple[float, float]:
        chosen = copies[:2, held].ravel()
        crops = [spectrograms[i][(len(spectrograms[i]) - SIDE) // 2 :][:SIDE] for i in chosen.tolist()]
        groups = (crops[first : first + _BATCH_SIZE] for first in range(0, len(crops), _BATCH_SIZE))
        logits = torch.cat([_logits(network, group, mean, spread) for group in groups])
        right = (logits.argmax(dim=1) == truth(chosen)).float().mean()
        return nn.functional.cross_entropy(logits, truth(chosen)).item(), right.item()

    torch.manual_seed(int(rng.integers(1 << 31)))
    network = SpeechVgg(len(names), sizes.vgg_width, normalised=True)
    if pretrained:
        network.transfer(_network(pretrained))
        schedule = Schedule(epochs=sizes.transfer_epochs, learning_rate=1.5e-3, head_rate_factor=1, weight_decay=0.1)
    else:
        schedule = Schedule(
            epochs=sizes.vgg_epochs, learning_rate=1.5e-3, head_rate_factor=0.3, weight_decay=0.1, muon=True
        )
    curve = fit_in_place(network, "speech-vgg", schedule, batches, loss, held_out)
    network.fold_norms()
    return arrays_of(network, "vgg") | {
        "vgg.speakers": names,
        "vgg.mean": mean,
        "vgg.spread": spread,
        "vgg.curve": curve,
    }
