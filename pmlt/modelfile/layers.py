"""A network of int8 layers as the engine reads it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.container import array, numbers

HIGHEST = 127  # Activations run from 0 to this.
MIDDLE = 64  # What stands for zero in a network's input and signed outputs.

Shape = tuple[int, int, int]  # height, width, channels


class Kind(IntEnum):
    DENSE = 0
    DEPTHWISE = 1
    ENLARGE = 2


@dataclass(frozen=True)
class Step:
    """One layer's place in the network. Tensor 0 is the input, and step n writes tensor n + 1."""

    kind: Kind
    source: int
    shape: Shape
    kernel: int = 1
    stride: int = 1
    padding: int = 0
    adds: int | None = None  # the tensor that the result is added to, and replaces
    relu: bool = True


@dataclass(frozen=True)
class Filter:
    weights: NDArray[np.floating]  # outputs x (row, column, channel), whole numbers
    multipliers: NDArray[np.floating]
    biases: NDArray[np.floating]


def _place(shapes: list[Shape], steps: list[Step], outputs: list[int]) -> tuple[list[int], int]:
    """An offset for each tensor, and the memory used. Larger tensors choose first."""
    home = list(range(len(shapes)))
    last = list(range(len(shapes)))
    for tensor, step in enumerate(steps, 1):
        if step.adds is not None:
            home[tensor] = home[step.adds]
        last[home[step.source]] = last[home[tensor]] = tensor
    for tensor in outputs:
        last[home[tensor]] = len(shapes)
    sizes = {tensor: -(-int(np.prod(shapes[tensor])) // 32) * 32 for tensor in set(home)}
    offsets: dict[int, int] = {}
    for tensor in sorted(sizes, key=lambda tensor: (tensor != 0, -sizes[tensor], tensor)):
        offset = 0
        for other in sorted(offsets, key=offsets.__getitem__):
            together = other <= last[tensor] and tensor <= last[other]
            if together and offsets[other] < offset + sizes[tensor]:
                offset = max(offset, offsets[other] + sizes[other])
        offsets[tensor] = offset
    return [offsets[tensor] for tensor in home], max(offsets[t] + sizes[t] for t in sizes)


def _weights(kind: Kind, weights: NDArray[np.floating]) -> NDArray[np.floating]:
    if kind == Kind.DEPTHWISE:
        return weights.T
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % 4)))
    return padded.reshape(len(weights) // 8, 8, -1, 4).swapaxes(1, 2)


def network_bytes(
    source: Shape, steps: list[Step], filters: list[Filter | None], outputs: list[int]
) -> bytes:
    shapes = [source, *(step.shape for step in steps)]
    offsets, memory = _place(shapes, steps, outputs)
    tensors = [numbers(offset, *shape) for offset, shape in zip(offsets, shapes, strict=True)]
    parts = [numbers(memory, len(steps), len(outputs)), *(tensors[t] for t in [0, *outputs])]
    for step, values, written in zip(steps, filters, tensors[1:], strict=True):
        parts.append(
            numbers(step.kind, step.kernel, step.stride, step.padding, step.adds is not None)
        )
        parts += [tensors[step.source], written]
        if values is not None:
            parts += [array(values.biases, "<i4"), array(values.multipliers, "<i2")]
            parts.append(array(_weights(step.kind, values.weights), "i1"))
    return b"".join(parts)


def read_filters(
    data: bytes, source: Shape, steps: list[Step], outputs: list[int]
) -> list[Filter | None]:
    """Undoes `network_bytes`. Raises ValueError if `data` describes other layers than these."""
    shapes = [source, *(step.shape for step in steps)]
    at = 4 * (3 + 4 * (1 + len(outputs)))

    def take(count: int, kind: str) -> NDArray[np.float64]:
        nonlocal at
        values = np.frombuffer(data, kind, count, at)
        at += values.nbytes
        return values.astype(np.float64)

    filters: list[Filter | None] = []
    for step in steps:
        take(13, "<i4")
        if step.kind == Kind.ENLARGE:
            filters.append(None)
            continue
        count = step.shape[2]
        depth = step.kernel**2 * (shapes[step.source][2] if step.kind == Kind.DENSE else 1)
        biases, multipliers = take(count, "<i4"), take(count, "<i2")
        places = _weights(step.kind, np.arange(1.0, 1 + count * depth).reshape(count, depth))
        weights = np.empty(1 + count * depth)
        weights[places.ravel().astype(int)] = take(places.size, "i1")
        filters.append(Filter(weights[1:].reshape(count, depth), multipliers, biases))
    if network_bytes(source, steps, filters, outputs) != data:
        raise ValueError("the layers differ")
    return filters
