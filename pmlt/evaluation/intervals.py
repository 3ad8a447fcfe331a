"""Confidence intervals that resample people, since one person's comparisons go together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmlt.evaluation.metrics import Floats, Indices, share
from pmlt.evaluation.scores import ScoreTable

_TAIL = 0.025
_CELLS = 20_000_000  # in any table of people x resamples or people x thresholds


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. NaN stands for one that these probes cannot give."""

    value: float
    low: float
    high: float
    trials: int
    events: int | None = None  # if it is a plain share of the trials

    @classmethod
    def of(
        cls, value: float | Floats, resampled: Floats, trials: int, events: int | None = None
    ) -> "Estimate":
        value = float(value)
        found = resampled[np.isfinite(resampled)]
        if np.isnan(value) or not len(found):
            return cls(value, np.nan, np.nan, trials, events)
        low, high = np.quantile(found, [_TAIL, 1 - _TAIL])
        # Resampling cannot show what never happened, so that case gets the exact binomial bound.
        unseen = 1 - _TAIL ** (1 / trials)
        low = min(low, value, 1 - unseen if value == 1 else np.inf)
        high = max(high, value, unseen if value == 0 else 0)
        return cls(value, float(low), float(high), trials, events)


class Resamples:
    """Draws of the people with replacement, as weights. Each result has a row for each draw."""

    def __init__(self, population: int, seed: int = 0) -> None:
        self._population = population
        self._size = int(np.clip(_CELLS // population, 200, 1000))
        random = np.random.default_rng(seed)
        self._weights = np.empty((self._size, population), np.float32)
        for draw in self._weights:
            draw[:] = np.bincount(
                random.integers(population, size=population), minlength=population
            )

    def thin(self, edges: Floats) -> Floats:
        """As many thresholds as fit in memory, closest together where errors are rare."""
        if len(edges) <= self._size:
            return edges
        places = np.linspace(0, 1, self._size) ** 2 * (len(edges) - 1)
        return edges[np.unique(places.round().astype(np.intp))]

    def rate(self, happened: NDArray[np.bool_], people: Indices) -> Estimate:
        drawn = self.share_from(happened.astype(np.float64), people, np.ones(1))[:, 0]
        events = int(happened.sum())
        return Estimate.of(share(events, len(people)), drawn, len(people), events)

    def share_from(self, scores: Floats, people: Indices, edges: Floats) -> Floats:
        """The share of `scores` at or above each edge. A NaN reaches none."""
        counts = self._counts(edges)
        np.add.at(counts, (people, np.searchsorted(edges, np.fmax(scores, -np.inf), "right")), 1)
        return self._shares(counts, self._weights)

    def impostors_from(self, table: ScoreTable, rows: Indices, edges: Floats) -> Floats:
        """The share of impostor comparisons at or above each edge.

        A comparison has two people. A draw's effect on the share is taken as the product of its
        effects on the probes' side and on the enrolled side, which needs no table of pairs.
        """
        probing, enrolled = self._counts(edges), self._counts(edges)
        width = len(edges) + 1
        for some, block in table.impostors(rows):
            compared = ~np.isnan(block)
            bins = np.searchsorted(edges, block[compared], "right")
            for counts, who in (
                (probing, table.people[some, None]),
                (enrolled, np.arange(table.columns)),
            ):
                starts = np.broadcast_to(who * width, block.shape)[compared]
                np.add.at(counts.ravel(), starts + bins, np.int32(1))
        plain = self._shares(enrolled, np.ones((1, self._population), np.float32))
        both = self._shares(probing, self._weights) * self._shares(enrolled, self._weights)
        return np.minimum(both / np.where(plain == 0, 1, plain), 1)

    def _counts(self, edges: Floats) -> NDArray[np.int32]:
        """People x how many edges a score reaches."""
        return np.zeros((self._population, len(edges) + 1), np.int32)

    @staticmethod
    def _shares(counts: NDArray[np.int32], weights: NDArray[np.float32]) -> Floats:
        present = np.flatnonzero(counts.any(1))
        own = np.cumsum(counts[present, ::-1], 1, np.int32)[:, ::-1]
        reaching = weights[:, present] @ own.astype(np.float32, order="C")
        return share(reaching[:, 1:], reaching[:, :1])
