"""The PNCC+ECA network: four parallel paths, five blocks and efficient channel attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from drivetone.features.pncc import PNCC_COUNT

PATH_WIDTH, _LAST_WIDTH = 32, 320
_BLOCKS = ((64, (2, 2)), (96, (2, 2)), (128, (2, 1)), (160, (2, 1)))  # each 3×3 block's width and pooling


class Eca(nn.Module):
    """Efficient channel attention (Wang et al. 2020)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        attention = self.conv(x.mean(dim=(2, 3)).unsqueeze(1)).sigmoid()
        return x * attention.reshape(-1, x.shape[1], 1, 1)


class _Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: tuple[int, int], pool: nn.Module, bias: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, padding=(size[0] // 2, size[1] // 2), bias=bias)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(functional.relu(self.norm(self.conv(x)), inplace=True))


def _mean(time: int, coefficients: int) -> nn.Module:
    # The same to torch either way, but ONNX Runtime's int8 kernel would count zeros beyond an odd edge.
    return nn.AvgPool2d((time, coefficients), ceil_mode=True, count_include_pad=False)


class PnccEca(nn.Module):
    """PNCC (batch, frames, 60) to logits (batch, classes).

    `width` scales every layer's channels. With fewer than five blocks the last 3×3 ones go, and the 1×1 block stays.
    """

    def __init__(
        self, class_count: int, width: float = 1, block_count: int = 5, eca: bool = True, path_width: int = PATH_WIDTH
    ) -> None:
        super().__init__()
        if not 2 <= block_count <= len(_BLOCKS) + 1:
            raise ValueError(f"block_count is {block_count}; it must be 2 to {len(_BLOCKS) + 1}")
        path_width, last_width = round(width * path_width), round(width * _LAST_WIDTH)
        self.centre: Tensor
        self.spread: Tensor
        self.register_buffer("centre", torch.zeros(PNCC_COUNT))
        self.register_buffer("spread", torch.ones(PNCC_COUNT))
        shapes = [
            ((3, 3), nn.MaxPool2d(2, ceil_mode=True)),
            *((size, _mean(2, 2)) for size in ((3, 3), (1, 9), (11, 1))),
        ]
        self.paths = nn.ModuleList(_Unit(1, path_width, size, pool, bias=True) for size, pool in shapes)
        self.blocks = nn.Sequential()
        inputs = len(shapes) * path_width
        for full_width, pooling in _BLOCKS[: block_count - 1]:
            outputs = round(width * full_width)
            self.blocks.append(_Unit(inputs, outputs, (3, 3), _mean(*pooling)))
            inputs = outputs
        self.blocks.append(Eca(inputs) if eca else nn.Identity())
        self.blocks.append(_Unit(inputs, last_width, (1, 1), nn.Identity()))
        self.head = nn.Linear(last_width, class_count)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pncc: Tensor) -> Tensor:
        x = self.blocks(self.through_paths((pncc - self.centre) / self.spread))
        return self.head(functional.dropout(x.mean(dim=(2, 3)), 0.3, self.training))

    def through_paths(self, standardised: Tensor) -> Tensor:
        image = standardised.unsqueeze(3).permute(0, 3, 1, 2)
        return torch.cat([path(image) for path in self.paths], dim=1)

    def fold_norms(self) -> "PnccEca":
        """Merge each batch norm into its convolution, as the exported graph has them."""
        for unit in self.eval().modules():
            if isinstance(unit, _Unit) and isinstance(unit.norm, nn.BatchNorm2d):
                unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
        return self
