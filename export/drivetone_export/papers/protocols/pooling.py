"""An utterance as the statistics of every layer of an encoder. Nothing here depends on any other utterance."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from drivetone.dsp import Array
from drivetone.features.mel import log_mel, spectrogram
from drivetone_export.models.emotion.whisper import WhisperEncoder
from drivetone_export.scenes.voices import active_frames
from drivetone_export.training.loop import DEVICE, mixed_precision

_ACTIVITY_FRAME_SAMPLES = 512
_MARGIN_SAMPLES = 1024
_LONGEST_FRAMES = 800  # the encoder's table of positions
_LENGTH_STEP = 8
_BATCH_SIZE = 16


def utterance_frames(audio: Array) -> Array:
    """Log-mel frames without the outer silence. Lengths are rounded down, so that utterances can share batches."""
    active = np.flatnonzero(active_frames(audio)) * _ACTIVITY_FRAME_SAMPLES
    voice = audio[max(0, active[0] - _MARGIN_SAMPLES) : active[-1] + _ACTIVITY_FRAME_SAMPLES + 2 * _MARGIN_SAMPLES]
    frames = log_mel(np.abs(spectrogram(voice)) ** 2)[:_LONGEST_FRAMES]
    return frames[: len(frames) // _LENGTH_STEP * _LENGTH_STEP]


@torch.no_grad()
def layer_statistics(network: WhisperEncoder, frames: Sequence[Array]) -> Array:
    """(utterances, layers, 2, width): the mean and the standard deviation over time of each layer's output."""
    network.eval().to(DEVICE)
    pooled: list[Tensor] = []

    def pool(_layer: object, _input: object, output: Tensor) -> None:
        x = functional.layer_norm(output.float(), output.shape[-1:])
        mean = x.mean(dim=1, keepdim=True)
        pooled.append(torch.cat([mean, (x - mean).square().mean(dim=1, keepdim=True).sqrt()], dim=1))

    hooks = [layer.register_forward_hook(pool) for layer in network.layers]
    lengths = np.array([len(x) for x in frames])
    statistics = np.empty((len(frames), len(network.layers), 2, network.positions.shape[1]), np.float32)
    with mixed_precision():
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for batch in np.array_split(alike, -(-len(alike) // _BATCH_SIZE)):
                network(torch.from_numpy(np.stack([frames[i] for i in batch])).to(DEVICE))
                statistics[batch] = torch.stack(pooled, dim=1).cpu().numpy()
                pooled.clear()
    for hook in hooks:
        hook.remove()
    return statistics
