"""Batches for the student: the engine's features of spoiled twins, and what they should give."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pmlt.native import core
from pmlt.training.terminal.corpus import Corpus
from pmlt.training.terminal.degrade import Door
from pmlt.training.terminal.matcher import unit
from pmlt.training.terminal.network import BANK, CODE

_TWIN_SHARE = 0.3  # of each target; what twins disagree on is pose and light, not identity


@dataclass(frozen=True)
class Batch:
    features: Tensor  # twins side by side
    people: Tensor  # one for each pair
    targets: Tensor | None


def _basis(labels: NDArray[np.float32]) -> tuple[Tensor, Tensor]:
    """The teacher's mean and its CODE main directions, half whitened so that the few broad ones
    (sex, age) do not drown those that tell similar people apart."""
    spreads, directions = np.linalg.eigh(np.cov(labels.T))
    kept = directions[:, ::-1][:, :CODE] * (spreads[::-1][:CODE] + spreads[-1] / 100) ** -0.25
    kept = np.pad(kept, ((0, 0), (0, CODE - kept.shape[1])))
    return torch.from_numpy(labels.mean(0)), torch.from_numpy(kept).float()


@lru_cache(maxsize=1)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


class Lessons:
    """A batch depends on the seed and the step alone, so a resumed run sees the same ones."""

    def __init__(self, corpus: Corpus, door: Door, seed: int, pairs: int) -> None:
        self._corpus, self._door, self._seed, self._pairs = corpus, door, seed, pairs
        self._bank = BANK.section()
        labels = corpus.pairs(np.arange(min(len(corpus), 8192)))["labels"][:, 0]
        self._basis = _basis(labels.astype(np.float32)) if labels.size else None

    def batch(self, step: int, device: torch.device) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        epoch, start = divmod(step * self._pairs, len(self._corpus))
        order = _order(self._seed, epoch, len(self._corpus))
        pairs = self._corpus.pairs(order.take(start + np.arange(self._pairs), mode="wrap"))
        crops = [self._door.spoil(rng, face) for twins in pairs["faces"] for face in twins]
        features = torch.from_numpy(core().terminal_features(self._bank, np.stack(crops)))
        targets = None
        if self._basis is not None:
            own = (
                torch.from_numpy(pairs["labels"].astype(np.float32)) - self._basis[0]
            ) @ self._basis[1]
            targets = unit(torch.lerp(own, own.flip(1), _TWIN_SHARE)).flatten(0, 1).to(device)
        people = torch.from_numpy(pairs["person"].astype(np.int64))
        return Batch(features.to(device), people.to(device), targets)
