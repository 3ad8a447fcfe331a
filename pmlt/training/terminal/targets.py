"""Turns the teacher's embeddings of twins into what the student's code should be."""

import numpy as np
from numpy.typing import NDArray

from pmlt.training.terminal.network import CODE

Floats = NDArray[np.floating]

_TWIN_SHARE = 0.3  # of each target; what twins disagree on is pose and light, not identity
_FEWEST_FOR_A_CAMERA = 30


def _camera_marks(twins: Floats, cameras: NDArray[np.int64]) -> list[Floats]:
    """The teacher sees each camera as a family likeness. A student that copied that would let
    strangers in, so these directions go: each set's mean, and the main way its twins differ."""
    counts = np.bincount(cameras)
    marks = []
    for camera in np.argsort(-counts, kind="stable")[1 : CODE // 16]:
        if counts[camera] >= _FEWEST_FOR_A_CAMERA:
            own = twins[cameras == camera]
            marks += [
                own.mean((0, 1)),
                np.linalg.svd(own[:, 0] - own[:, 1], full_matrices=False)[2][0],
            ]
    return marks


class Targets:
    def __init__(self, twins: Floats, cameras: NDArray[np.int64]) -> None:
        """Fitted to a sample of N x 2 embeddings, and the set that each pair starts from."""
        self._mean = twins.mean((0, 1))
        spreads, directions = np.linalg.eigh(np.cov(twins[:, 0].T))
        # Half whitened, so that a few broad directions (sex, age) do not drown those that tell
        # similar people apart.
        kept = directions[:, ::-1][:, :CODE] * (spreads[::-1][:CODE] + spreads[-1] / 100) ** -0.25
        kept = np.pad(kept, ((0, 0), (0, CODE - kept.shape[1])))
        if marks := _camera_marks((twins - self._mean) @ kept, cameras):
            unwanted = np.linalg.qr(np.transpose(marks))[0]
            kept -= kept @ unwanted @ unwanted.T
        self._basis = kept.astype(np.float32)

    def codes(self, twins: Floats) -> NDArray[np.float32]:
        """2 N x CODE, twins side by side."""
        own = (twins - self._mean) @ self._basis
        mixed = (own + _TWIN_SHARE * (own[:, ::-1] - own)).reshape(-1, CODE)
        return np.asarray(mixed / np.linalg.norm(mixed, axis=1, keepdims=True), np.float32)

    @staticmethod
    def worth(twins: Floats) -> NDArray[np.float32]:
        """0 for twins made from one photograph, which any scrap of background gives away, and 1
        for twins that share only the person."""
        return np.asarray(
            ((0.88 - (twins[:, 0] * twins[:, 1]).sum(1)) / 0.12).clip(0, 1), np.float32
        )
