"""The variants and their teacher's labels on disk, in shards that survive an interruption."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pmlt.training.terminal import canvas
from pmlt.training.terminal.teacher import Teacher
from pmlt.training.terminal.variants import Variants

SHARD_PAIRS = 512
_CHUNK_PAIRS = 8  # Small enough to stay in the processor's cache.
# Only the teacher looks at the canvas's outer margin.
_TOP, _LEFT, SIDE = 12, 6, 140
SHARD_BYTES = 2 * SHARD_PAIRS * (SIDE * SIDE + 2048)
SHAPE = canvas.SHAPE - (_LEFT, _TOP)


def trim(canvases: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return canvases[..., _TOP : _TOP + SIDE, _LEFT : _LEFT + SIDE]


def _path(folder: Path, shard: int) -> Path:
    return folder / f"variants-{shard:05}.npy"


def missing(folder: Path, shards: int) -> list[int]:
    return [shard for shard in range(shards) if not _path(folder, shard).exists()]


def write_shard(
    folder: Path, shard: int, seed: int, variants: Variants, teacher: Teacher | None
) -> None:
    """Without a teacher, nobody could label invented people."""
    path = _path(folder, shard)
    rng = np.random.default_rng([seed, shard])
    drawn = [
        variants.draw(rng, _CHUNK_PAIRS, invent=teacher is not None)
        for _ in range(SHARD_PAIRS // _CHUNK_PAIRS)
    ]
    labels = np.zeros((SHARD_PAIRS, 2, 0))
    if teacher is not None:
        labels = np.concatenate([teacher(faces.flatten(0, 1)) for faces, _ in drawn])
        labels = labels.reshape(SHARD_PAIRS, 2, -1)
    fields = [
        ("faces", "u1", (2, SIDE, SIDE)),
        ("labels", "f2", labels.shape[1:]),
        ("person", "i4"),
    ]
    pairs = np.empty(SHARD_PAIRS, fields)
    pairs["faces"] = trim(torch.cat([faces for faces, _ in drawn]).numpy())
    pairs["labels"] = labels
    pairs["person"] = np.concatenate([people for _, people in drawn])
    partial = path.with_suffix(".partial.npy")
    np.save(partial, pairs)
    partial.replace(path)


class Corpus:
    """Random access to the shards, through the operating system's page cache."""

    def __init__(self, folder: Path, shards: int) -> None:
        self._shards = [np.asarray(np.load(_path(folder, n), mmap_mode="r")) for n in range(shards)]

    def __len__(self) -> int:
        return len(self._shards) * SHARD_PAIRS

    def column(self, name: str, count: int) -> NDArray[Any]:
        """One field of about the first `count` pairs."""
        return np.concatenate([shard[name] for shard in self._shards[: count // SHARD_PAIRS]])

    def pairs(self, numbers: NDArray[np.int64]) -> NDArray[np.void]:
        pairs = np.empty(len(numbers), self._shards[0].dtype)
        for row, number in enumerate(numbers):
            pairs[row] = self._shards[number // SHARD_PAIRS][number % SHARD_PAIRS]
        return pairs
