"""Whisper's encoder (Radford et al. 2022) as an utterance classifier: any length, no 30 s padding."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from drivetone.errors import DrivetoneError
from drivetone.features.mel import MEL_COUNT, mel_edges_hz

HEAD_WIDTH = 64
_MAX_POSITIONS = 400  # 8 s
FULL_RATE_LAYERS = 2  # later layers see pairs of frames averaged, which halves their cost


class Dense(nn.Module):
    """A linear layer stored as (inputs, outputs), so that its weight keeps its name in an exported graph."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * 0.02)
        self.bias = nn.Parameter(torch.zeros(outputs))

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor) -> "Dense":
        dense = cls(*weight.shape)
        dense.load_state_dict({"weight": weight, "bias": bias})
        return dense

    def forward(self, x: Tensor) -> Tensor:
        product = x @ self.weight
        return product + (self.bias if product.dtype == self.bias.dtype else self.bias.to(product.dtype))


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.merge = Dense(width, 3 * width), Dense(width, width)
        self.expand, self.shrink = Dense(width, 4 * width), Dense(4 * width, width)

    def forward(self, x: Tensor, valid: Tensor | None = None) -> Tensor:
        x = x + self._dropped(self.merge(self._attended(x, valid)))
        return x + self._dropped(self.shrink(functional.gelu(self.expand(self.feed_norm(x)))))

    def _attended(self, x: Tensor, valid: Tensor | None = None) -> Tensor:
        batch = x.shape[0]
        projected = self.query_key_value(self.attention_norm(x)).reshape(batch, -1, 3 * self.heads, HEAD_WIDTH)
        query, key, value = projected.transpose(1, 2).split(self.heads, dim=1)
        # Spelt out, because the fused CPU kernel's backward pass is slower on short inputs.
        likeness = query @ key.transpose(2, 3) * HEAD_WIDTH**-0.5
        if valid is not None:
            likeness = likeness.masked_fill(~valid[:, None, None], -torch.inf)
        return (likeness.softmax(dim=-1) @ value).transpose(1, 2).flatten(2)

    def _dropped(self, branch: Tensor) -> Tensor:
        """Stochastic depth."""
        return branch * functional.dropout(torch.ones_like(branch[:, :1, :1]), 0.05) if self.training else branch


class WhisperEncoder(nn.Module):
    def __init__(self, width: int, layer_count: int) -> None:
        super().__init__()
        # The two convolutions are matrix products over three stacked frames, which int8 kernels run fastest.
        self.first, self.second = Dense(3 * MEL_COUNT, width), Dense(3 * width, width)
        self.positions: Tensor
        self.register_buffer("positions", torch.zeros(_MAX_POSITIONS, width))
        self.layers = nn.ModuleList(Layer(width) for _ in range(layer_count))

    def convolved(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of the first convolution and of the second."""
        first = functional.gelu(self.first(_neighbours(mel, 1)))
        return first, functional.gelu(self.second(_neighbours(first, 2)))


class WhisperClassifier(WhisperEncoder):
    """Log-mel (batch, frames, 80) to logits (batch, classes), from the last layer alone."""

    def __init__(self, width: int, layer_count: int, class_count: int) -> None:
        super().__init__(width, layer_count)
        self.norm = nn.LayerNorm(width)
        self.head = Dense(width, class_count)

    def encode(self, mel: Tensor) -> Tensor:
        x = self.convolved(mel)[1]
        x = x + self.positions[: x.shape[1]]
        for index, layer in enumerate(self.layers):
            if index == FULL_RATE_LAYERS:
                x = halved(x)
            x = layer(x)
        return self.norm(x)

    def forward(self, mel: Tensor) -> Tensor:
        return self.head(functional.dropout(self.encode(mel).mean(dim=1), 0.1, self.training))


def halved(x: Tensor) -> Tensor:
    """The mean of each pair of frames."""
    return (x[:, :-1:2] + x[:, 1::2]) * 0.5


def _neighbours(x: Tensor, stride: int) -> Tensor:
    x = functional.pad(x, (0, 0, 1, 1))
    return torch.cat([x[:, :-2:stride], x[:, 1:-1:stride], x[:, 2::stride]], dim=2)


def for_our_bands(kernel: Tensor) -> Tensor:
    """A first convolution, (outputs, bands, taps), that interpolates its own bands. Whisper large-v3 has 128."""
    ours_hz, theirs_hz = (mel_edges_hz(count)[1:-1] for count in (MEL_COUNT, kernel.shape[1]))
    shares = np.array([np.interp(theirs_hz, ours_hz, band) for band in np.eye(MEL_COUNT)], np.float32)
    return torch.from_numpy(shares) @ kernel


def published_weights(name: str, layer_count: int) -> dict[str, Tensor]:
    """The first layers of a Whisper model on the Hugging Face hub. `name` may end in @REVISION."""
    repository, _, revision = name.partition("@")
    published = load_file(hf_hub_download(repository, "model.safetensors", revision=revision or None))
    source = {key.removeprefix("model.encoder."): value.float() for key, value in published.items()}
    stored_count = sum(key.startswith("layers.") and key.endswith(".fc1.bias") for key in source)
    if layer_count > stored_count:
        raise DrivetoneError(f"{name} has {stored_count} layers, not {layer_count}; set 'layers' to that or fewer")
    source["conv1.weight"] = for_our_bands(source["conv1.weight"])
    width = len(source["conv1.bias"])
    state = {"positions": source["embed_positions.weight"][:_MAX_POSITIONS]}

    def take(ours: str, theirs: str) -> None:
        weight = source[f"{theirs}.weight"]
        state[f"{ours}.weight"] = weight.permute(2, 1, 0).flatten(0, 1) if weight.ndim == 3 else weight.t()
        state[f"{ours}.bias"] = source[f"{theirs}.bias"]

    take("first", "conv1")
    take("second", "conv2")
    take("norm", "layer_norm")
    for layer in (f"layers.{index}" for index in range(layer_count)):
        source[f"{layer}.self_attn.k_proj.bias"] = torch.zeros(width)
        for part in ("weight", "bias"):
            source[f"{layer}.joined.{part}"] = torch.cat([source[f"{layer}.self_attn.{p}_proj.{part}"] for p in "qkv"])
        take(f"{layer}.query_key_value", f"{layer}.joined")
        take(f"{layer}.attention_norm", f"{layer}.self_attn_layer_norm")
        take(f"{layer}.merge", f"{layer}.self_attn.out_proj")
        take(f"{layer}.feed_norm", f"{layer}.final_layer_norm")
        take(f"{layer}.expand", f"{layer}.fc1")
        take(f"{layer}.shrink", f"{layer}.fc2")
    return state


def pretrained(name: str, layer_count: int, class_count: int) -> WhisperClassifier:
    """Those layers, with a new head."""
    weights = published_weights(name, layer_count)
    network = WhisperClassifier(len(weights["first.bias"]), layer_count, class_count)
    network.load_state_dict(network.state_dict() | weights)
    return network
