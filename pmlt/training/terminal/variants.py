"""Invents people by blending and warping real ones, two pictures of each.

A few thousand real people are too few to learn identity from. A teacher can label any face,
though, so each variant is a new example. Its twin applies the same recipe to other pictures of
the same real people.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pmlt.training.terminal import canvas

Indices = NDArray[np.int64]

_COARSE = 20  # Warps and masks are smooth, so they are worked out on this grid.
_PARENTS = 3
_NEIGHBOURS = 1000
_NODES = canvas.pixel_grid(_COARSE, _COARSE).ravel() * (canvas.SIDE - 1) / (_COARSE - 1)
_SHAPE = canvas.as_complex(canvas.SHAPE)
_INNER = (slice(48, 128), slice(44, 108))


def _bumps(
    points: NDArray[np.complex128], centres: NDArray[np.complex128], width: float
) -> NDArray[np.float64]:
    return np.asarray(
        np.exp(-(abs(points[..., :, None] - centres[..., None, :]) ** 2) / (2 * width**2))
    )


_NOISE_BASIS = _bumps(_NODES, canvas.pixel_grid(10, 10).ravel() * (canvas.SIDE - 1) / 9, 13)
_NOISE_BASIS /= np.linalg.norm(_NOISE_BASIS, axis=1, keepdims=True)


def _enlarge(fields: NDArray[np.floating]) -> torch.Tensor:
    """N x C x nodes to N x C x SIDE x SIDE."""
    coarse = torch.from_numpy(fields).float().unflatten(2, (_COARSE, _COARSE))
    return functional.interpolate(coarse, canvas.SIDE, mode="bilinear", align_corners=True)


def _symmetric_noise(
    rng: np.random.Generator, shape: tuple[int, ...], sign: int
) -> NDArray[np.float64]:
    """Smooth unit noise on the nodes, even (+1) or odd (-1) about the face's axis."""
    cells = rng.normal(size=(*shape, 10, 10))
    cells = (cells + sign * cells[..., ::-1]) / np.sqrt(2)
    return np.asarray(cells.reshape(*shape, -1) @ _NOISE_BASIS.T)


class Variants:
    """Draws twins from real faces. Mirror images count as further pictures of a person."""

    def __init__(
        self, canvases: NDArray[np.uint8], landmarks: NDArray[np.float64], people: Indices
    ) -> None:
        self._canvases = torch.from_numpy(np.concatenate([canvases, canvases[:, :, ::-1]]))
        points = canvas.as_complex(landmarks)
        mirrored = canvas.SIDE - 1 - points[:, canvas.MIRRORED_POINTS].conj()
        self._landmarks = np.concatenate([points, mirrored])
        self._people = np.concatenate([people, people])
        order = np.argsort(self._people, kind="stable")
        self._pictures = np.split(order, np.cumsum(np.bincount(self._people))[:-1])
        weights = np.array([len(rows) for rows in self._pictures]) ** 0.75
        self._chances = weights / weights.sum()
        self._mean_face = self._canvases[:: 1 + len(people) // 1000].float().mean(0)
        self._looks = self._describe()
        self._half_norms = self._looks.square().sum(1) / 2

    def _describe(self) -> torch.Tensor:
        """Pose and light as a short vector, so that only faces that fit together are blended."""
        inner = self._canvases[:, 32:144, 28:124]
        small = torch.cat([functional.avg_pool2d(p.float(), 8) for p in inner.split(1024)])
        small = small.flatten(1)
        small = functional.normalize(small - small.mean(1, keepdim=True))
        pose = torch.from_numpy(canvas.as_points(self._landmarks - _SHAPE)).flatten(1).float()
        return torch.cat([small, pose / 20], dim=1)

    def _parents(self, rng: np.random.Generator, count: int) -> tuple[Indices, Indices]:
        """count x 2 x parents picture numbers, and each twin pair's first person."""
        people = rng.choice(len(self._pictures), count, p=self._chances)
        rows = np.empty((count, 2, _PARENTS), np.int64)
        for twins, person in zip(rows, people, strict=True):
            twins[:, 0] = rng.choice(self._pictures[person], 2, replace=False)
        reach = min(_NEIGHBOURS, len(self._looks))
        near = (self._looks[rows[:, 0, 0]] @ self._looks.T - self._half_norms).topk(reach)
        ranks = (reach * rng.random((count, _PARENTS - 1)) ** 2).astype(np.int64)
        rows[:, 0, 1:] = np.take_along_axis(near.indices.numpy(), ranks, 1)
        looks = self._looks.numpy()
        for first, second in rows:
            for parent in range(1, _PARENTS):
                others = self._pictures[self._people[first[parent]]]
                others = others[others != first[parent]]
                second[parent] = others[((looks[others] - looks[second[0]]) ** 2).sum(1).argmin()]
        return rows, people

    @staticmethod
    def _shares(
        rng: np.random.Generator, count: int, pure: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """count x parents x nodes: from even blends to sharp splices, and a few caricatures."""
        sharpness = rng.uniform(0.3, 2.2, (count, 1, 1)) ** 2
        logits = _symmetric_noise(rng, (count, _PARENTS), 1) * sharpness
        shares = np.exp(logits + rng.normal(0, 0.4, (count, _PARENTS, 1)))
        shares[rng.random(count) < 0.45, 2] = 0
        shares[pure, 1:] = 0
        shares /= shares.sum(1, keepdims=True)
        push = rng.uniform(0.15, 0.45, count) * (rng.random(count) < 0.2) * ~pure
        return np.asarray(shares + push[:, None, None] * np.array([1, 0, -1])[:, None])

    @staticmethod
    def _warps(
        rng: np.random.Generator, count: int, reshaped: NDArray[np.bool_]
    ) -> NDArray[np.complex128]:
        """count x 2 x nodes: a change of build that twins share, and a turn of the head each."""
        build = _symmetric_noise(rng, (count, 1), -1) + 1j * _symmetric_noise(rng, (count, 1), 1)
        build *= (rng.uniform(0.5, 2.6, count) * reshaped)[:, None, None]
        depth = _bumps(_NODES, _SHAPE[2:3], 34)[:, 0] + 0.3 * _bumps(_NODES, _SHAPE[2:3], 11)[:, 0]
        turn = rng.normal(0, 4, (count, 2, 1)) + 1j * rng.normal(0, 3.5, (count, 2, 1))
        moved = _NODES + build + turn * depth * (rng.random((count, 2, 1)) < 0.7)
        # Take out what alignment would undo.
        at_landmarks = _bumps(_SHAPE, _NODES, 5)
        shift = (moved - _NODES) @ (at_landmarks / at_landmarks.sum(1, keepdims=True)).T
        gain, offset = canvas.similarity(canvas.SHAPE, canvas.as_points(_SHAPE + shift))
        return np.asarray(moved - (gain - 1) * _NODES - offset)

    def draw(
        self, rng: np.random.Generator, count: int, invent: bool
    ) -> tuple[torch.Tensor, Indices]:
        """count x 2 canvases, and the real person that each pair starts from."""
        rows, people = self._parents(rng, count)
        pure = rng.random(count) < (0.22 if invent else 1)
        shares = self._shares(rng, count, pure)
        moved = self._warps(rng, count, invent & (~pure | (rng.random(count) < 0.6)))

        points = self._landmarks[rows]
        blended = (points * shares.mean(2)[:, None, :, None]).sum(2)
        spline = _bumps(moved, blended, 24) @ np.linalg.inv(_bumps(blended, blended, 24))
        sources = moved[:, :, None] + (points - blended[:, :, None]) @ spline.swapaxes(2, 3)
        grids = _enlarge(canvas.as_points(sources).reshape(-1, _COARSE**2, 2).swapaxes(1, 2))
        faces = canvas.resample(self._canvases[rows.ravel()].float(), grids.permute(0, 2, 3, 1))
        faces = faces.view(count, 2, _PARENTS, canvas.SIDE, canvas.SIDE)

        level = faces[..., _INNER[0], _INNER[1]].mean((3, 4), keepdim=True) + 1
        base = self._mean_face * level[:, :, :1] / self._mean_face[_INNER].mean()
        # A plain average would be smoother than any real face.
        weights = _enlarge(shares / np.linalg.norm(shares, axis=1, keepdims=True) ** 0.6)
        detail = (faces * (level[:, :, :1] / level) - base) * weights[:, None]
        return (base[:, :, 0] + detail.sum(2)).round().clamp(0, 255).byte(), people
