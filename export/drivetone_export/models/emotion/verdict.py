"""The verdict network: the first layers of Whisper's encoder, with every one's output pooled over the utterance."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional

from drivetone_export.models.emotion.whisper import Dense, WhisperEncoder, halved

VARIANCE_FLOOR = 1e-4


class VerdictNetwork(WhisperEncoder):
    """Log-mel (batch, frames, 80) to (batch, outputs).

    Pairs of frames are averaged before each layer in `halved_before`, which halves the cost of all that follows.
    With `pooled_layers`, only the outputs after so many layers are pooled.
    """

    def __init__(
        self,
        width: int,
        layer_count: int,
        halved_before: tuple[int, ...],
        output_count: int,
        pooled_layers: Collection[int] = (),
    ) -> None:
        super().__init__(width, layer_count)
        self._pooled_layers = set(pooled_layers or range(layer_count + 1))
        self.statistic_count = 2 * len(self._pooled_layers)  # blocks of `width` features
        self.halved_before = halved_before
        pooled_width = width * self.statistic_count
        self.standardise: nn.Module = nn.BatchNorm1d(pooled_width, affine=False, momentum=0.03)
        self.head = Dense(pooled_width, output_count)
        nn.init.zeros_(self.head.weight)

    def pooled(self, mel: Tensor, valid: Tensor | None = None) -> Tensor:
        """`valid` (batch, frames) marks the frames that are not padding."""
        x = self.convolved(mel)[1]
        valid = None if valid is None else valid[:, ::2]
        statistics = [_statistics(x, valid)] if 0 in self._pooled_layers else []
        x = x + self.positions[: x.shape[1]]
        for index, layer in enumerate(self.layers):
            if index in self.halved_before:
                x, valid = halved(x), None if valid is None else valid[:, 1::2]
            x = layer(x, valid)
            if index + 1 in self._pooled_layers:
                statistics.append(_statistics(x, valid))
        return self.standardise(torch.cat(statistics, dim=1))

    def forward(self, mel: Tensor) -> Tensor:
        return self.head(self.pooled(mel))

    def fold_norms(self) -> "VerdictNetwork":
        """The head that ships is fitted anew, with the standardisation inside it."""
        self.standardise = nn.Identity()
        return self.eval()


def _statistics(x: Tensor, valid: Tensor | None) -> Tensor:
    """The mean and the deviation over time."""
    if valid is None:
        mean = x.mean(dim=1, keepdim=True)
        variance = ((x - mean) * (x - mean)).mean(dim=1, keepdim=True)
    else:
        with torch.autocast(x.device.type, enabled=False):
            x, weights = x.float(), functional.normalize(valid.float(), p=1, dim=1).unsqueeze(1)
            mean = weights @ x
            variance = weights @ (x - mean).square()
    return torch.cat([mean, (variance + VARIANCE_FLOOR).sqrt()], dim=2).flatten(1)
