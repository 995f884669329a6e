"""SpeechVGG: VGG-16 on 1024 ms of log spectrogram."""

import torch
from torch import Tensor, nn

SIDE = 128  # frames and bins
FULL_WIDTH = 64
_BLOCKS = ((2, 1), (2, 2), (3, 4), (3, 8), (3, 8))  # convolutions, and their channels in widths
_FROZEN_BLOCKS = 3


class SpeechVgg(nn.Module):
    """(batch, SIDE, SIDE) to logits. `width` is the first block's channels; every other layer scales with it.

    The published network has no batch norm, and from random weights it barely learns from a small corpus. So it is
    trained `normalised`, and `fold_norms` then gives the published layers, with the same outputs.
    """

    def __init__(self, classes: int, width: int = FULL_WIDTH, normalised: bool = False) -> None:
        super().__init__()

        def activation(norm: nn.Module) -> list[nn.Module]:
            return [norm if normalised else nn.Identity(), nn.ReLU(inplace=True)]

        self.body, channels, dense = nn.Sequential(), 1, 64 * width
        for count, factor in _BLOCKS:
            for number in range(1, count + 1):
                self.body.append(nn.Conv2d(channels, factor * width, 3, padding=1))
                if number == count:  # the same as pooling after the ReLU, for a quarter of its work
                    self.body.append(nn.MaxPool2d(2))
                channels = factor * width
                self.body.extend(activation(nn.BatchNorm2d(channels, affine=False)))
        self.head = nn.Sequential(nn.Flatten())
        for inputs in (channels * (SIDE >> len(_BLOCKS)) ** 2, dense):
            self.head.extend([nn.Linear(inputs, dense), *activation(nn.BatchNorm1d(dense, affine=False))])
        self.head.append(nn.Linear(dense, classes))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, spectrograms: Tensor) -> Tensor:
        return self.head(self.body(spectrograms[..., None].permute(0, 3, 1, 2)))

    def transfer(self, trained: "SpeechVgg") -> None:
        """Take another's convolutions, and freeze those of the first blocks."""
        self.body.load_state_dict(trained.body.state_dict(), strict=False)  # it has no norms left
        convolutions = [layer for layer in self.body if isinstance(layer, nn.Conv2d)]
        for layer in convolutions[: sum(count for count, _ in _BLOCKS[:_FROZEN_BLOCKS])]:
            layer.requires_grad_(False)

    @torch.no_grad()
    def fold_norms(self) -> None:
        """Move each norm into the layer before it. Its scale is positive, so it passes through the pooling."""
        for layers in (self.body, self.head):
            for index, layer in enumerate(layers):
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    weight, bias = layer.weight, layer.get_parameter("bias")
                elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    spread = (layer.get_buffer("running_var") + layer.eps).sqrt()
                    weight.movedim(0, -1).div_(spread)
                    bias.sub_(layer.get_buffer("running_mean")).div_(spread)
                    layers[index] = nn.Identity()
