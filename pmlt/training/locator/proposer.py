"""The first network: for every cell of a small picture, whether a face is there, and its pose."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pmlt import native
from pmlt.modelfile.locator import CELL, USUAL_SPAN
from pmlt.training.layers import Graph
from pmlt.training.locator.fitting import Batch, add_head, add_separable, run
from pmlt.training.locator.material import Material, Points, Poses
from pmlt.training.locator.scenes import Stage
from pmlt.training.terminal.canvas import pixel_grid

_TILE = 144  # the largest picture that the engine gives it at once
_SPANS = 4.8, 13.5  # Levels are an octave apart, so neighbouring ones overlap.
_BATCH_PIXELS = 256 * 32 * 32


def _cells(side: int) -> Points:
    """The cells' centres, from the picture's middle."""
    return (pixel_grid(side // CELL, side // CELL) + 0.5 + 0.5j) * CELL - side * (0.5 + 0.5j)


class Proposer:
    """Results: a logit, x and y of the centre, and the gain less USUAL_SPAN."""

    def __init__(self, material: Material) -> None:
        self._material = material
        self.memory: dict[str, NDArray[Any]] = {}
        self.graph = graph = Graph(_TILE, _TILE, 1)
        tensor = graph.dense(0, 24, 6, CELL, padding=1)
        for _ in range(3):
            tensor = add_separable(graph, tensor)
        graph.outputs = [add_head(graph, tensor, 8)]

    def draw(self, rng: np.random.Generator, progress: float) -> tuple[Batch, Batch]:
        material = self._material
        side = int(rng.choice([20, 32, 32, 40]))
        count = _BATCH_PIXELS // side**2
        faces, parts = count * 5 // 8, count // 16
        poses = material.draw_faces(rng, faces + parts)
        poses += material.draw_backgrounds(rng, count - faces - parts)
        spans = np.exp(rng.uniform(np.log(_SPANS[0]), np.log(_SPANS[1]), count))
        spans[faces : faces + parts] = rng.uniform(22, 45, parts)
        tilts = np.angle(poses.gains) * (np.arange(count) < faces)
        tilts += rng.uniform(-0.5, 0.5, count) * (rng.random(count) < 0.45)
        shown = spans * np.exp(1j * tilts)
        room = np.maximum(side / 2 - 0.75 * spans, 2)
        room[faces : faces + parts] = spans[faces : faces + parts]
        shift = room * (rng.uniform(-1, 1, count) + 1j * rng.uniform(-1, 1, count))
        scenes = Stage(material, rng, poses, (shift, shown), side).render(0.9)

        offsets = shift[:, None, None] - _cells(side)
        distances, spans = abs(offsets), spans[:, None, None]
        on_face = -offsets / shown[:, None, None]
        # Around a labelled face there may be others.
        unsure = (abs(on_face) > 1.3) & (abs(on_face) < 3) & (on_face.imag < 1.4)
        unsure[faces + parts :] = False
        distances[faces:] = np.inf
        positive = distances < 2.9
        negative = (distances > 3 + 0.3 * spans) & ~unsure
        gains = np.broadcast_to(shown[:, None, None] - USUAL_SPAN, offsets.shape)
        targets = np.stack([offsets.real, offsets.imag, gains.real, gains.imag], -1)
        weights = (distances < 4) / spans
        batch = scenes.activations, positive, negative, weights, targets.astype(np.float32)
        *mirrored, targets = (np.flip(part, 2).copy() for part in batch)
        return batch, (*mirrored, targets * np.array([-1, 1, 1, -1], np.float32))

    def loss(self, results: torch.Tensor, batch: Batch) -> torch.Tensor:
        positive, negative, weights, targets = (torch.from_numpy(p).to(results) for p in batch[1:])
        logits = results[..., 0]
        # Easy negatives are nearly all there is, so each counts by how wrong it is.
        wrong = positive * functional.softplus(-logits)
        wrong = wrong + negative * functional.softplus(logits) * logits.sigmoid().detach().sqrt()
        errors = functional.smooth_l1_loss(results[..., 1:5], targets, reduction="none", beta=0.3)
        return (wrong.sum() + (errors.sum(3) * weights).sum()) / positive.sum()

    @torch.no_grad()
    def mistakes(self, rng: np.random.Generator, views: int) -> Poses:
        """The places in the backgrounds that look most like faces to it."""
        side, each = 64, 6
        material = self._material
        places = material.draw_backgrounds(rng, views)
        steps = places.gains / 7
        found = []
        for chosen in np.array_split(np.arange(views), 1 + views // 64):
            squares = material.cut(
                places.pictures[chosen], places.centres[chosen], steps[chosen], side
            )
            results = run(self.graph, native.core().even_light(squares)).cpu()
            logits = results[..., 0]
            peaks = logits.where(logits == functional.max_pool2d(logits, 3, 1, 1), -99)
            best = peaks.flatten(1).topk(each).indices.numpy()
            found.append(
                (best, np.take_along_axis(results.flatten(1, 2).numpy(), best[..., None], 1))
            )
        cells, values = (np.concatenate(part) for part in zip(*found, strict=True))
        centres = _cells(side).ravel()[cells] + values[..., 1] + 1j * values[..., 2]
        gains = USUAL_SPAN + values[..., 3].clip(-5, 8) + 1j * values[..., 4]
        return Poses(
            places.pictures.repeat(each),
            (places.centres[:, None] + steps[:, None] * centres).ravel(),
            (steps[:, None] * gains).ravel(),
        )
