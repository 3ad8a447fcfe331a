"""The probabilistic mapping from a template to a probe (thesis chapters 5 and 6)."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pmlt import native, parallel
from pmlt.thesis.features import Maps
from pmlt.thesis.layout import CELL_PIXELS, Layout

Floats: TypeAlias = NDArray[np.float64]
Pairs: TypeAlias = NDArray[np.int64]  # rows of a probe's number and a reference's

BLOCK = 8  # The kernels take this many Gaussians at a time.
_BATCH = 256


def batches(rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Equal parts that two or four cores share evenly. They do not depend on the workers, so
    neither do sums over them."""
    count = 4 * -(-len(rows) // (4 * _BATCH)) if len(rows) > _BATCH else 1
    return np.array_split(rows, count) if len(rows) else []


def padded(values: Floats, fill: float = 0) -> Floats:
    """Whole blocks along the second axis."""
    widths = [(0, 0), (0, -values.shape[1] % BLOCK), (0, 0)]
    return np.pad(values, widths[: values.ndim], constant_values=fill)


@dataclass(frozen=True, eq=False)
class Mapping:
    """A Gaussian's mean is its slope times the template's shifted cell, plus its offset."""

    layout: Layout
    weights: Floats  # positions x Gaussians; 0 where a position has fewer
    slopes: Floats  # positions x Gaussians x channels, as are the next two
    offsets: Floats
    variances: Floats
    kept: NDArray[np.bool_]  # positions x states: the shifts that pruning left
    steps: Floats  # edges x steps, probabilities
    light: Floats  # channels: the variance of the light's step, S of 6.3.2
    passes: int = 3
    light_rounds: int = 0
    light_passes: int = 10

    def log_likelihoods(self, probes: Maps, references: Maps) -> Floats:
        """Probes x references, in nats."""
        pairs = np.indices((len(probes), len(references))).reshape(2, -1).T
        return self.paired(probes, references, pairs).reshape(len(probes), len(references))

    def paired(self, probes: Maps, references: Maps, pairs: Pairs) -> Floats:
        """The log-likelihood of each pair."""
        work = partial(call_host, "log_likelihoods", self.tables(), probes, references)
        return np.concatenate([np.empty(0), *parallel.map(work, batches(pairs))])

    def peaks(self) -> Floats:
        """Each weighted Gaussian's log density at its mean."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.weights) - np.log(2 * np.pi * self.variances).sum(2) / 2)

    def variability(self) -> Floats:
        """Each position's entropy in nats (5.53), averaged over its Gaussians."""
        entropies = np.log(2 * np.pi * self.variances).sum(2) / 2 + self.layout.channels / 2
        return np.asarray((self.weights * entropies).sum(1).reshape(self.layout.across, -1))

    def elasticity(self) -> tuple[Floats, Floats]:
        """The mean squared step in pixels (5.54), on the horizontal and the vertical edges."""
        across = self.layout.across
        squares = self.steps @ ((CELL_PIXELS * self.layout.steps()) ** 2).sum(1)
        horizontal, vertical = np.split(squares, 2)
        return horizontal.reshape(across, across - 1), vertical.reshape(across - 1, across)

    def tables(self) -> dict[str, Any]:
        """The form in which the compiled module takes it."""
        scales = self.variances**-0.5
        peaks = self.peaks()
        light = np.tile(self.light, (self.layout.edges, 1))
        with np.errstate(divide="ignore"):
            steps = np.log(self.steps)

        def table(values: Floats) -> NDArray[np.float32]:
            return padded(values * scales).swapaxes(1, 2).astype(np.float32, order="C")

        return asdict(self.layout) | {
            "passes": self.passes,
            "light_rounds": self.light_rounds,
            "light_passes": self.light_passes,
            "gaussians": padded(peaks).shape[1],
            "scales": table(np.ones(1)),
            "slopes": table(self.slopes),
            "offsets": table(self.offsets),
            "peaks": padded(peaks - peaks.max(1, keepdims=True), -np.inf).astype(np.float32),
            "constant": peaks.max(1).sum(),
            "kept": self.kept,
            "steps": steps,
            "light": light,
            "light_gains": np.ones_like(light),
        }


def call_host(function: str, *arguments: object) -> Any:
    """Unlike a compiled function, this can travel to a worker with another processor."""
    return getattr(native.host(), function)(*arguments)
