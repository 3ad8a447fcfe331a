"""Training faces on a canvas: the aligned crop with a margin for warps and jitter."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

SIDE = 152
# Eyes, nose tip and mouth corners in the 128 px crop.
CROP_SHAPE = np.array([[42, 45], [86, 45], [64, 70], [45.75, 96], [82.25, 96]])
# Half a pixel off the grid in x, so that a mirrored canvas keeps the same shape.
CROP_ORIGIN = np.array([11.5, 18.0])
SHAPE = CROP_SHAPE + CROP_ORIGIN
MIRRORED_POINTS = [1, 0, 2, 4, 3]


def as_complex(points: NDArray[np.floating]) -> NDArray[np.complex128]:
    return np.asarray(points[..., 0] + 1j * points[..., 1], dtype=np.complex128)


def as_points(values: NDArray[np.complexfloating]) -> NDArray[np.float64]:
    return np.stack([values.real, values.imag], axis=-1).astype(np.float64)


def similarity(
    source: NDArray[np.floating], target: NDArray[np.floating]
) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Least-squares complex gain and offset that take `source` points to `target` points."""
    a, b = as_complex(source), as_complex(target)
    centre, goal = a.mean(-1, keepdims=True), b.mean(-1, keepdims=True)
    gain = ((a - centre).conj() * b).sum(-1, keepdims=True)
    gain /= (abs(a - centre) ** 2).sum(-1, keepdims=True)
    return gain, goal - gain * centre


def resample(images: torch.Tensor, points: torch.Tensor, mode: str = "bilinear") -> torch.Tensor:
    """Reads N x H x W images at N x h x w x 2 pixel positions, repeating their edges."""
    half = (torch.tensor([images.shape[2], images.shape[1]]) - 1) / 2
    grid = points / half - 1
    return functional.grid_sample(images[:, None], grid, mode, "border", align_corners=True)[:, 0]


def pixel_grid(width: int, height: int) -> NDArray[np.complex128]:
    return np.asarray(np.arange(width) + 1j * np.arange(height)[:, None], dtype=np.complex128)


def place(
    picture: NDArray[np.uint8], landmarks: NDArray[np.floating]
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """The face on its canvas, and its five landmarks there."""
    known = len(landmarks)
    gain, offset = similarity(landmarks, SHAPE[:known])
    points = SHAPE.copy()
    points[:known] = as_points(gain * as_complex(landmarks) + offset)
    image = torch.from_numpy(picture.astype(np.float32))[None]
    factor = max(1, round(1 / abs(gain[0])))
    source = ((pixel_grid(SIDE, SIDE) - offset) / gain - (factor - 1) * (0.5 + 0.5j)) / factor
    grid = torch.from_numpy(as_points(np.asarray(source, complex))).float()[None]
    canvas = resample(functional.avg_pool2d(image, factor), grid, "bicubic")[0]
    return canvas.round().clamp(0, 255).byte().numpy(), points
