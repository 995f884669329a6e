"""The stream network: PNCC+ECA, with its later blocks' outputs pooled as well as its last."""

import torch
from torch import Tensor, nn

from drivetone.features.pncc import PNCC_COUNT
from drivetone_export.models.emotion.pncc_eca import PATH_WIDTH, PnccEca

POOLED_BLOCKS = (2, 3)


class StreamNetwork(PnccEca):
    """PNCC (batch, frames, 60) to (batch, outputs)."""

    def __init__(self, output_count: int, path_width: int = PATH_WIDTH) -> None:
        super().__init__(output_count, path_width=path_width)
        self.statistic_count = 1  # its features come in no blocks of one kind
        with torch.no_grad():
            self.head = nn.Linear(self.eval().pooled(torch.zeros(1, 16, PNCC_COUNT)).shape[1], output_count)
        nn.init.zeros_(self.train().head.weight)

    def pooled(self, pncc: Tensor, valid: Tensor | None = None) -> Tensor:
        """Frames that repeat a short utterance count like any others, so `valid` is not needed."""
        x, means = self.through_paths((pncc - self.centre) / self.spread), []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in POOLED_BLOCKS:
                means.append(x.mean(dim=2).transpose(1, 2).flatten(1))
        return torch.cat([*means, x.mean(dim=(2, 3))], dim=1)

    def forward(self, pncc: Tensor) -> Tensor:
        return self.head(self.pooled(pncc))
