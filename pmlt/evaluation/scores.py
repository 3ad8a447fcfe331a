"""Every probe against every enrolled person, read in blocks so that memory stays bounded."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmlt.evaluation.metrics import Curve, Floats, Indices, share, share_below, thresholds

BLOCK = 1 << 21  # scores
_IN_MEMORY = 1 << 24


def gather(blocks: Iterable[NDArray[np.floating]], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Stacks blocks of rows, in a temporary file if they are many.

    A float32 holds the engine's scores exactly up to 256.
    """
    if shape[0] * shape[1] <= _IN_MEMORY:
        return np.concatenate([np.empty((0, shape[1])), *blocks], dtype=np.float32)
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.astype(np.float32).tobytes())
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r", shape=shape))


class ScoreTable:
    """Probes x people, higher being more alike, with NaN where a face was not acquired.

    `people` has each probe's own column, or a number past the last column for a stranger.
    A pair is an impostor comparison when the two people are in different `groups`. By default
    each person is a group.
    """

    def __init__(self, scores: ArrayLike, people: ArrayLike, groups: Indices | None = None) -> None:
        self.scores: NDArray[Any] = np.asarray(scores)
        self.people = np.asarray(people, np.intp)
        self.columns: int = self.scores.shape[1]
        self.population = max(self.columns, int(self.people.max(initial=0)) + 1)
        self.groups = np.arange(self.population) if groups is None else groups
        self.mated = self.people < self.columns
        self.every = np.arange(len(self.people))
        self._origins = np.zeros(self.columns)

    def margins(self, thresholds: Floats) -> "ScoreTable":
        """The same table, read as how far each score is above its column's threshold."""
        table = ScoreTable(self.scores, self.people, self.groups)
        table._origins = thresholds
        return table

    @cached_property
    def genuine(self) -> Floats:
        """Each probe's score against its own person; NaN if there is none."""
        own = np.minimum(self.people, self.columns - 1)
        return np.where(self.mated, self.scores[self.every, own] - self._origins[own], np.nan)

    @cached_property
    def ranks(self) -> Floats:
        """Where each probe's own person comes, after any ties. Infinite if there is no score."""
        ahead = np.empty(len(self.people))
        for rows, block in self.blocks(self.every):
            ahead[rows] = (block >= self.genuine[rows, None]).sum(1)
        return np.where(np.isnan(self.genuine), np.inf, ahead)

    def blocks(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        height = max(1, BLOCK // self.columns)
        for start in range(0, len(rows), height):
            some = rows[start : start + height]
            yield some, self.scores[some] - self._origins

    def impostors(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Blocks with NaN in place of everything but impostor comparisons."""
        for some, block in self.blocks(rows):
            block[self.groups[self.people[some], None] == self.groups[: self.columns]] = np.nan
            yield some, block

    def count_impostors(self, rows: Indices, edges: Floats) -> tuple[NDArray[np.int64], int]:
        """How many reach each edge, and how many there are."""
        reaching, total = np.zeros(len(edges), np.int64), 0
        for _, block in self.impostors(rows):
            ordered = np.sort(block[~np.isnan(block)])
            reaching += len(ordered) - np.searchsorted(ordered, edges)
            total += len(ordered)
        return reaching, total

    @cached_property
    def curve(self) -> Curve:
        genuine = self.genuine[self.mated]
        edges = thresholds(genuine)
        return Curve(share(*self.count_impostors(self.every, edges)), share_below(genuine, edges))

    def rank1(self) -> float:
        return float(share((self.ranks == 1).sum(), self.mated.sum()))

    def eer(self) -> float:
        return float(self.curve.eer())

    def fnmr_at_fmr(self, rate: float) -> float:
        return float(self.curve.fnmr_at_fmr(rate))
