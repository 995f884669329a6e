"""The verdict network, for an utterance of any length."""

from drivetone.features.mel import MEL_COUNT
from drivetone.inference.litert import SUITS_XNNPACK
from drivetone_export.models.emotion.verdict import VARIANCE_FLOOR
from drivetone_export.models.emotion.whisper import HEAD_WIDTH
from drivetone_export.packaging.tflite.graph import ANY_LENGTH, Graph, Tensor
from drivetone_export.packaging.tflite.layers import channels, dense, dense_of_one_range, layer_norm, mean, pool
from drivetone_export.packaging.tflite.weights import Stored

_SWAP_TIME_AND_HEADS = [0, 2, 1, 3]


def _frame_numbers(g: Graph, x: Tensor) -> Tensor:
    """Counted out, not sliced by SHAPE, so that every size is known before the graph runs."""
    ones = g("ADD", g("ZEROS_LIKE", channels(g, x, 0, 1)), [1.0])
    return g("CAST", g("CUMSUM", g("RESHAPE", ones, [1, -1, 1]), 1, exclusive=True), dtype="int32")


def _attention(g: Graph, projected: Tensor, width: int) -> Tensor:
    parts = [channels(g, projected, index * width, width) for index in range(3)]
    split = [g("RESHAPE", part, [1, -1, width // HEAD_WIDTH, HEAD_WIDTH]) for part in parts]
    query, key, value = (g("TRANSPOSE", part, _SWAP_TIME_AND_HEADS) for part in split)
    likeness = g("BATCH_MATMUL", g("MUL", query, [HEAD_WIDTH**-0.5]), key, adjY=True)
    attended = g("BATCH_MATMUL", g("SOFTMAX", likeness, beta=1.0), value)
    return g("RESHAPE", g("TRANSPOSE", attended, _SWAP_TIME_AND_HEADS), [1, -1, 1, width])


def _statistics(g: Graph, x: Tensor) -> list[Tensor]:
    middle = mean(g, x, 1, 2)
    centred = g("SUB", x, middle)
    return [middle, g("SQRT", g("ADD", mean(g, g("MUL", centred, centred), 1, 2), [VARIANCE_FLOOR]))]


def whisper_flatbuffer(stored: Stored, halved_before: tuple[int, ...]) -> bytes:
    g, width = Graph(), stored.arrays["positions"].shape[1]

    def linear(x: Tensor, name: str, frames: int = 1, stride: int = 1) -> Tensor:
        if f"{name}.1.bias" in stored.arrays:  # shrunk to two thin matrices
            return linear(linear(x, f"{name}.0", frames, stride), f"{name}.1")
        weights = stored.weight(f"{name}.weight"), stored.weight(f"{name}.bias")
        return dense(g, x, *weights, frames=frames, stride=stride) if frames > 1 else dense_of_one_range(g, x, *weights)

    x = g("RESHAPE", g.input("frames", 1, ANY_LENGTH, MEL_COUNT), [1, -1, 1, MEL_COUNT])
    x = g("GELU", linear(x, "first", frames=3))
    x = g("GELU", linear(x, "second", frames=3, stride=2))
    statistics = _statistics(g, x)
    x = g("ADD", x, g("GATHER", stored.arrays["positions"], _frame_numbers(g, x)))
    for index in range(sum(name.endswith(".feed_norm.bias") for name in stored.arrays)):
        if index in halved_before:
            x = pool(g, x, "AVERAGE_POOL_2D", 1, keep_remainder=False)
        layer = f"layers.{index}"
        projected = linear(layer_norm(g, x, stored, f"{layer}.attention_norm"), f"{layer}.query_key_value")
        x = g("ADD", x, linear(_attention(g, projected, width), f"{layer}.merge"))
        expanded = g("GELU", linear(layer_norm(g, x, stored, f"{layer}.feed_norm"), f"{layer}.expand"))
        x = g("ADD", x, linear(expanded, f"{layer}.shrink"))
        statistics += _statistics(g, x)
    logits = linear(g("CONCATENATION", *statistics, axis=3), "head")
    return g.flatbuffer(**{SUITS_XNNPACK: g("RESHAPE", logits, [1, -1])})
