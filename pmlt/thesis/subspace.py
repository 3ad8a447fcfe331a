"""Principal axes of a few long vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmlt.thesis.mapping import Floats


def principal_axes(samples: NDArray[Any], count: int) -> tuple[NDArray[np.float32], Floats]:
    """Up to `count` unit vectors, and every positive mean square, largest first.

    The rows of `samples` are taken as they are: centre them first.
    """
    samples = np.asarray(samples, np.float32)
    squares, mixes = np.linalg.eigh((samples @ samples.T).astype(np.float64))
    squares, mixes = squares[::-1], mixes.T[::-1]
    squares = squares[squares > 1e-6 * squares[0]]
    count = min(count, len(squares))
    axes = (mixes[:count] / np.sqrt(squares[:count, None])).astype(np.float32) @ samples
    return axes, squares / len(samples)
