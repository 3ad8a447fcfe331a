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
from pmlt.training.terminal.network import BANK
from pmlt.training.terminal.targets import Targets


@dataclass(frozen=True)
class Batch:
    features: Tensor  # twins side by side
    people: Tensor  # one for each pair
    worth: Tensor  # each pair's weight as a test of recognition
    targets: Tensor | None


@lru_cache(maxsize=1)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


class Lessons:
    """A batch depends on the seed and the step alone, so a resumed run sees the same ones."""

    def __init__(
        self, corpus: Corpus, cameras: NDArray[np.int64], door: Door, seed: int, pairs: int
    ) -> None:
        """`cameras` numbers the set that each real person comes from."""
        self._corpus, self._door, self._seed, self._pairs = corpus, door, seed, pairs
        self._bank = BANK.section()
        self.spared = 0.0  # the share of pictures that the door leaves unspoiled
        labels, people = corpus.column("labels", 8192), corpus.column("person", 8192)
        self._targets = Targets(labels.astype(np.float32), cameras[people]) if labels.size else None

    def _crop(self, rng: np.random.Generator, face: NDArray[np.uint8]) -> NDArray[np.uint8]:
        spare = self.spared > 0 and rng.random() < self.spared
        return self._door.spare(rng, face) if spare else self._door.spoil(rng, face)

    def batch(self, step: int, device: torch.device) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        epoch, start = divmod(step * self._pairs, len(self._corpus))
        order = _order(self._seed, epoch, len(self._corpus))
        pairs = self._corpus.pairs(order.take(start + np.arange(self._pairs), mode="wrap"))
        crops = [self._crop(rng, face) for twins in pairs["faces"] for face in twins]
        features = core().terminal_features(self._bank, np.stack(crops))
        worth, targets = np.ones(self._pairs, np.float32), None
        if self._targets is not None:
            labels = pairs["labels"].astype(np.float32)
            worth = self._targets.worth(labels)
            targets = torch.from_numpy(self._targets.codes(labels)).to(device)
        arrays = features, pairs["person"].astype(np.int64), worth
        features, people, weights = (torch.from_numpy(values).to(device) for values in arrays)
        return Batch(features, people, weights, targets)
