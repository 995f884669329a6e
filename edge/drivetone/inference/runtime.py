"""What the pipeline needs from a runtime."""

from typing import Protocol

from drivetone.dsp import Array


class Network(Protocol):
    """Float32 arrays in and out, in the order that docs/bundles.md gives. Holds no state between calls."""

    def __call__(self, *inputs: Array) -> list[Array]: ...
