"""How many passes to make, and how strongly each listens to the last (thesis 4.7)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmlt.errors import BadInput

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Schedule:
    """Passes are horizontal, vertical and so on."""

    passes: int = 20  # at most
    tolerance: float = 0.0  # Stops once the symmetric divergence changes by less.
    annealing: float = 1.0  # the first prior's power, which rises evenly to 1
    # As published, a prior is the whole posterior, so each pass counts the evidence once more.
    # An extrinsic prior is only what the neighbours said, which makes this belief propagation.
    extrinsic: bool = False

    def __post_init__(self) -> None:
        if self.passes < 2 or not self.tolerance >= 0 or not 0 < self.annealing <= 1:
            raise BadInput(
                "a schedule needs 2 or more passes, a tolerance from 0, "
                "and an annealing above 0 and at most 1"
            )

    def run(self, divergences: list[float]) -> Iterator[tuple[bool, float]]:
        """Yields whether each pass is vertical, and its prior's power.

        From the second pass on, the caller appends its divergence from the pass before.
        """
        yield False, 0.0
        for number, power in enumerate(np.linspace(self.annealing, 1, self.passes - 1)):
            yield number % 2 == 0, float(power)
            if number > 0 and abs(divergences[-1] - divergences[-2]) < self.tolerance:
                return


def fitted(name: str, values: ArrayLike, shape: tuple[int, ...], lowest: float = -np.inf) -> Floats:
    """`values` broadcast to `shape`, or an error that names them."""
    try:
        array = np.asarray(values, np.float64)
        spread = np.broadcast_to(array, shape)
    except (TypeError, ValueError):
        raise BadInput(f"{name} must be numbers that fit the shape {shape}") from None
    if not (array >= lowest).all():
        raise BadInput(f"{name} must not be NaN or below {lowest:g}")
    return spread


def on_edges(
    horizontal: ArrayLike, vertical: ArrayLike, grid: tuple[int, ...], *item: int, lowest: float
) -> tuple[Floats, Floats]:
    """The parameters of every edge, each numbered by its left or upper end."""
    rows, columns = grid
    return (
        fitted("the horizontal parameters", horizontal, (rows, columns - 1, *item), lowest),
        fitted("the vertical parameters", vertical, (rows - 1, columns, *item), lowest),
    )


def joined(horizontal: Floats, vertical: Floats) -> Floats:
    """In the order of the compiled module."""
    return np.concatenate([horizontal.ravel(), vertical.ravel()])


def parted(edges: Floats, grid: tuple[int, ...]) -> tuple[Floats, Floats]:
    rows, columns = grid
    horizontal, vertical = np.split(edges, [rows * (columns - 1)])
    item = edges.shape[1:]
    return horizontal.reshape(rows, columns - 1, *item), vertical.reshape(rows - 1, columns, *item)


def pooled(values: Floats, like: ArrayLike) -> Floats:
    """Sums `values` over the axes along which `like` is broadcast to them."""
    shape = np.shape(like)
    values = values.sum(tuple(range(values.ndim - len(shape))))
    return np.asarray(values.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))
