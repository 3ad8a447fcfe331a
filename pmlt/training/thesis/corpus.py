"""Chooses the pairs to train on, and aligns their pictures."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pmlt import native, parallel
from pmlt.data.faces import Row
from pmlt.data.pictures import read_grey
from pmlt.errors import BadInput
from pmlt.modelfile.front import CROP_SIDE, crop_section
from pmlt.thesis.mapping import Pairs
from pmlt.training.thesis.settings import Settings

Progress = Callable[[str, int, int], object]


@dataclass(frozen=True, eq=False)
class Corpus:
    crops: NDArray[np.uint8]
    people: NDArray[np.intp]  # of each crop
    steady: Pairs  # of people who have one `condition`
    lit: Pairs  # of people who have several, taken as a change of light

    @property
    def pairs(self) -> Pairs:
        return np.concatenate([self.steady, self.lit])

    def strangers(self, seed: int) -> Pairs:
        """Each picture with one of somebody else (8.4.1)."""
        random = np.random.default_rng(seed)
        partners = np.arange(len(self.people))
        while (same := self.people[partners] == self.people).any():
            partners[same] = random.integers(len(partners), size=same.sum())
        return np.stack([np.arange(len(partners)), partners], 1)


def gather(rows: Sequence[Row], settings: Settings, progress: Progress = lambda *_: None) -> Corpus:
    groups: dict[str, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        groups[row.person].append(number)
    people = [group for group in groups.values() if len(group) > 1]
    if len(people) < 2:
        raise BadInput(
            "the thesis recipe needs two or more pictures each of at least 2 people, "
            f"but only {len(people)} have that many",
            "too_little_data",
        )
    random = np.random.default_rng(settings.seed)
    steady = [group for group in people if len({rows[i].condition for i in group}) == 1]
    lit = [group for group in people if len({rows[i].condition for i in group}) > 1]
    first = _draw(steady or lit, settings.pairs, random)
    pairs = np.concatenate([first, _draw(lit if steady else [], settings.light_pairs, random)])
    used, renumbered = np.unique(pairs, return_inverse=True)
    person = {number: i for i, group in enumerate(people) for number in group}
    whose = np.array([person[number] for number in used.tolist()])
    crops = align([rows[i] for i in used], settings.shape(), progress)
    renumbered = renumbered.reshape(-1, 2)
    return Corpus(crops, whose, renumbered[: len(first)], renumbered[len(first) :])


def align(
    rows: Sequence[Row], shape: NDArray[np.float64], progress: Progress = lambda *_: None
) -> NDArray[np.uint8]:
    """The engine's crop of each row, which must have landmarks."""
    crops = np.empty((len(rows), CROP_SIDE, CROP_SIDE), np.uint8)
    for i, crop in enumerate(parallel.map(partial(_align, crop_section(shape)), rows, batch=32)):
        crops[i] = crop
        progress("aligning faces", i + 1, len(rows))
    return crops


def _align(section: bytes, row: Row) -> NDArray[np.uint8]:
    picture = read_grey(row.path)
    try:
        return np.asarray(native.core().align(section, picture, row.landmarks))
    except BadInput as error:
        raise BadInput(f"{row.path}: {error}", error.reason) from None


def _draw(people: list[list[int]], count: int, random: np.random.Generator) -> Pairs:
    """Up to `count` pairs, in both orders. People take turns, so that nobody dominates."""
    wanted = count // 2
    sizes = np.array([math.comb(len(group), 2) for group in people], np.int64)
    turns = 1
    while np.minimum(sizes, turns).sum() < min(wanted, sizes.sum()):
        turns *= 2
    drawn = []
    for number in random.permutation(len(people)):
        picks = random.choice(sizes[number], min(sizes[number], turns), replace=False)
        for turn, pick in enumerate(picks.tolist()):
            later = (1 + math.isqrt(1 + 8 * pick)) // 2
            drawn.append((turn, people[number][pick - math.comb(later, 2)], people[number][later]))
    drawn.sort(key=lambda entry: entry[0])
    pairs = np.array(drawn[:wanted], np.int64).reshape(-1, 3)[:, 1:]
    return np.concatenate([pairs, pairs[:, ::-1]])
