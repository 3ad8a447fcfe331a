"""Fits a mapping to pairs of faces by EM, with mixture splitting (thesis 5.5 and 6.5)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from operator import add

import numpy as np

from pmlt import parallel
from pmlt.thesis.features import Maps
from pmlt.thesis.layout import Layout
from pmlt.thesis.mapping import Floats, Mapping, Pairs, batches, call_host
from pmlt.training.thesis import transitions
from pmlt.training.thesis.settings import Settings

_STEEPEST_SLOPE = 1.25  # The engine's formats rely on it.
_SPLIT_COUNT = 50
_FIRST_LIGHT = 0.02  # of the features' variance


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over pairs. The shapes are in host/statistics.hpp."""

    log_likelihood: float
    shifts: Floats
    steps: Floats
    light: Floats
    counts: Floats
    moments: Floats

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True, eq=False)
class Examples:
    probes: Maps
    references: Maps
    pairs: Pairs

    def expect(self, mapping: Mapping) -> Statistics:
        work = partial(call_host, "mapping_sums", mapping.tables(), self.probes, self.references)
        return reduce(add, (Statistics(**sums) for sums in parallel.map(work, batches(self.pairs))))


def iterations(settings: Settings) -> int:
    """How often `grow` calls `tick`."""
    return settings.first_iterations + (settings.gaussians - 1).bit_length() * settings.iterations


def grow(
    examples: Examples, settings: Settings, tick: Callable[[], object] = lambda: None
) -> Iterator[Mapping]:
    """Yields the mapping with one Gaussian, then with up to 2, 4 and so on."""
    mapping = _rigid_start(examples, settings)
    for stage in range((settings.gaussians - 1).bit_length() + 1):
        if stage > 0:
            mapping = _split(mapping, len(examples.pairs), settings)
        for _ in range(settings.iterations if stage > 0 else settings.first_iterations):
            statistics = examples.expect(mapping)
            mapping = maximise(mapping, statistics, settings)
            tick()
        if stage == 0:  # The mixtures then grow to suit the shifts that are left.
            mapping = transitions.prune(mapping, statistics.shifts, settings.prune)
        yield mapping


def fit(
    examples: Examples, settings: Settings, tick: Callable[[], object] = lambda: None
) -> Mapping:
    *_, last = grow(examples, settings, tick)
    return last


def maximise(mapping: Mapping, statistics: Statistics, settings: Settings) -> Mapping:
    steps = transitions.estimate(mapping.layout, statistics.steps, settings) * (mapping.steps > 0)
    steps /= steps.sum(1, keepdims=True)
    return replace(_fit_mixtures(mapping, statistics, settings), steps=steps)


def fit_light(
    mapping: Mapping, examples: Examples, settings: Settings, tick: Callable[[], object]
) -> Mapping:
    """Adds the T-SSM, and trains its one diagonal S on pairs with a change of light (6.5.3)."""
    spread = (mapping.weights[..., None] * mapping.variances).sum(1).mean(0)
    mapping = replace(
        mapping,
        light=_FIRST_LIGHT * spread,
        light_rounds=settings.light_rounds,
        light_passes=settings.light_passes,
    )
    for _ in range(settings.light_iterations if mapping.layout.edges else 0):
        light = examples.expect(mapping).light.mean(0) / len(examples.pairs)
        mapping = replace(mapping, light=light)
        tick()
    return mapping


def blank(layout: Layout, passes: int = 3) -> Mapping:
    """One wide Gaussian for each position, and every step equally likely."""
    ones = np.ones((layout.positions, 1, layout.channels))
    steps = np.full((layout.edges, len(layout.steps())), 1 / len(layout.steps()))
    kept = np.ones((layout.positions, len(layout.shifts())), bool)
    light = np.ones(layout.channels)
    return Mapping(layout, ones[..., 0], ones, 0 * ones, 1e4 * ones, kept, steps, light, passes)


def _rigid_start(examples: Examples, settings: Settings) -> Mapping:
    """5.37."""
    start = blank(settings.layout(), settings.passes)
    rigid = replace(start, kept=start.kept & ~start.layout.shifts().any(1))
    additive = replace(settings, mean="additive")
    return replace(_fit_mixtures(rigid, examples.expect(rigid), additive), kept=start.kept)


def _fit_mixtures(mapping: Mapping, statistics: Statistics, settings: Settings) -> Mapping:
    """5.23, 5.26 and 5.29. An affine mean is a regression in each channel."""
    gaussians = mapping.weights.shape[1]
    counts, moments = statistics.counts[:, :gaussians], statistics.moments[:, :gaussians]
    if settings.mixtures == "face":
        counts, moments = (np.broadcast_to(a.sum(0), a.shape) for a in (counts, moments))
    alive = counts >= np.minimum(2, counts.max(1, keepdims=True))
    averages = moments / np.maximum(counts, 1e-9)[..., None, None]
    seen, cell, seen_squared, product, cell_squared = np.moveaxis(averages, 2, 0)
    covariance, cell_variance = product - seen * cell, cell_squared - cell**2
    slopes = np.ones_like(seen)
    if settings.mean == "affine":
        # The added variance keeps a slope low where the cells hardly differ.
        slopes = (covariance / (cell_variance + 1)).clip(settings.least_slope, _STEEPEST_SLOPE)
    variances = seen_squared - seen**2 - 2 * slopes * covariance + slopes**2 * cell_variance
    return replace(
        mapping,
        weights=counts * alive / (counts * alive).sum(1, keepdims=True),
        slopes=slopes,
        offsets=seen - slopes * cell,
        variances=np.maximum(variances, settings.least_deviation**2),
    )


def _split(mapping: Mapping, pairs: int, settings: Settings) -> Mapping:
    """Halves the heaviest Gaussians that have seen enough, as far as there is room (5.38)."""
    layout = mapping.layout
    observations = pairs * (layout.positions if settings.mixtures == "face" else 1)
    size = min(2 * mapping.weights.shape[1], settings.gaussians)
    parents = np.zeros((layout.positions, size), int)
    weights, sides = np.zeros((2, layout.positions, size))
    for position, old in enumerate(mapping.weights):
        heaviest = np.argsort(-old, kind="stable")[: np.count_nonzero(old)]
        count = len(heaviest)
        halved = min(np.count_nonzero(old * observations >= _SPLIT_COUNT), size - count)
        parents[position, : count + halved] = [*heaviest, *heaviest[:halved]]
        sides[position, :halved], sides[position, count : count + halved] = -1, 1
        weights[position, : count + halved] = old[parents[position, : count + halved]]
    chosen = np.arange(layout.positions)[:, None], parents
    variances = mapping.variances[chosen]
    return replace(
        mapping,
        weights=weights / (1 + abs(sides)),
        slopes=mapping.slopes[chosen],
        offsets=mapping.offsets[chosen] + settings.split * sides[..., None] * np.sqrt(variances),
        variances=variances,
    )
