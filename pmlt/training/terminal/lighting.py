"""Fields of light and shadow to multiply a training face by."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pmlt.training.terminal import corpus

Fields = NDArray[np.float32]

_STEP = 2  # Heads are modelled at half resolution.
_SMALLEST_SERIES = 8


def _head(rng: np.random.Generator) -> NDArray[np.float64]:
    """The height of a random head above the picture, in pixels."""
    y, x = np.mgrid[: corpus.SIDE : _STEP, : corpus.SIDE : _STEP] + (_STEP - 1) / 2
    x, y = x - corpus.SHAPE[2, 0], y - corpus.SHAPE[0, 1]

    def vary(value: float) -> float:
        return value * rng.uniform(0.75, 1.25)

    def bump(across: float, down: float, width: float, height: float) -> NDArray[np.float64]:
        spread = ((abs(x) - across) / vary(width)) ** 2 + ((y - down) / vary(height)) ** 2
        return np.asarray(np.exp(-spread / 2))

    inside = 1 - (abs(x) / rng.uniform(47, 56)) ** 2.3 - (abs(y - 8) / rng.uniform(72, 82)) ** 2.8
    ridge = np.interp(y, [-6, rng.uniform(21, 27), 33], [0, 1, 0])
    nose = ridge * np.exp(-((x / (vary(3.5) + 3.5 * ridge)) ** 2) / 2)
    features = vary(15) * nose + vary(4) * bump(10, 27, 4, 4) - vary(8) * bump(19, 0, 11, 6.5)
    features += vary(3) * bump(22, 1, 6, 3.5) + vary(2.5) * bump(20, -12, 14, 4)
    features += vary(3) * bump(29, 24, 10, 10) + vary(4) * bump(0, 49, 14, 7)
    features += vary(3) * bump(0, 72, 12, 7) - vary(2) * bump(0, 51, 15, 1.5)
    return np.asarray(vary(48) * np.sqrt(inside.clip(0)) + features)


def _lit(height: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """One hard lamp up to 80 degrees off axis: shading, cast shadows and a sheen."""
    tilt, turn = np.radians(rng.uniform(15, 80)), rng.uniform(0, 2 * np.pi)
    lamp = np.array([np.sin(tilt) * np.sin(turn), np.sin(tilt) * np.cos(turn), np.cos(tilt)])
    down, across = np.gradient(ndimage.gaussian_filter(height, 0.6), _STEP)
    normals = np.stack([-down, -across, np.ones_like(height)], -1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    margin = 20
    padded = np.pad(height, margin)
    blocked = np.zeros_like(height)
    for distance in range(2, margin, 2):
        top, left = (margin + np.rint(distance * lamp[:2] / np.sin(tilt))).astype(int)
        ahead = padded[top : top + len(height), left : left + len(height)]
        blocked = np.maximum(blocked, ahead - height - distance * _STEP / np.tan(tilt))
    halfway = (lamp + np.array([0, 0, 1])) / (2 * np.cos(tilt / 2))
    sheen = rng.uniform(0, 0.5) * (normals @ halfway).clip(0) ** 20
    direct = ((normals @ lamp).clip(0) + sheen) * (1 - blocked / 2).clip(0)
    # The photograph already has the shading of a frontal light.
    direct /= 0.4 + 0.6 * normals[..., 2]
    return np.asarray(ndimage.gaussian_filter(direct, 0.6) + 10 ** rng.uniform(-1.7, -0.6))


def _scaled(fields: list[NDArray[np.float64]]) -> Fields:
    stack = np.array(fields, np.float32)
    bright = np.percentile(stack[:, 36:120:4, 32:108:4], 92, axis=(1, 2), keepdims=True)
    return np.asarray(np.minimum(stack / bright, 1.6), np.float32)


def modelled(rng: np.random.Generator, count: int) -> Fields:
    lit = (_lit(_head(rng), rng) for _ in range(count))
    return _scaled([ndimage.zoom(f, _STEP, order=1, mode="nearest", grid_mode=True) for f in lit])


def observed(
    canvases: NDArray[np.uint8], landmarks: NDArray[np.float64], people: NDArray[np.int64]
) -> Fields:
    """Real light. A person's pictures with the very same landmarks differ only in their light,
    so each one divided by the best lit of them is a field. There may be none."""
    series = defaultdict(list)
    for canvas, points, person in zip(canvases, landmarks, people, strict=True):
        series[person, points.tobytes()].append(corpus.trim(canvas))
    fields = []
    for pictures in series.values():
        if len(pictures) >= _SMALLEST_SERIES:
            smooth = ndimage.gaussian_filter(np.array(pictures, float), (0, 1.3, 1.3)) + 1
            darkest = np.percentile(smooth[:, 36:120, 32:108], 10, axis=(1, 2))
            fields += list(smooth / smooth[darkest.argsort()[-3:]].mean(0))
    return _scaled(fields) if fields else np.empty(0, np.float32)
