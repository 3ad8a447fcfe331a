"""The second network: whether a roughly aligned patch is a face, its landmarks and its blur."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pmlt import native
from pmlt.modelfile.locator import PATCH, SHRINK, SPAN
from pmlt.training.layers import Graph
from pmlt.training.locator.fitting import Batch, add_head, add_separable, run
from pmlt.training.locator.material import FACE, Material, Picture, Points, Poses, pose_of
from pmlt.training.locator.scenes import Scenes, Stage
from pmlt.training.terminal.canvas import MIRRORED_POINTS, as_complex, as_points

_SPAN = SPAN / SHRINK  # in the patch
_FACES, _OTHERS = 184, 72  # in a batch
_RELABEL = 0.07, 0.2, 0.45, 0.7  # shares of the training
_MOST_BLUR = 2.6
_LEAST_CHANCE = 0.02


def misalign(rng: np.random.Generator, amounts: NDArray[np.float64]) -> tuple[Points, Points]:
    """Shifts and gains in the patch. An amount of 1 is about the proposer's error."""
    x, y, size, tilt = rng.normal(size=(4, len(amounts))).clip(-2.5, 2.5) * amounts
    return 0.1 * _SPAN * (x + 1j * y), _SPAN * np.exp(0.11 * size + 0.14j * tilt)


def show(
    material: Material, rng: np.random.Generator, poses: Poses, placing: tuple[Points, Points]
) -> Scenes:
    return Stage(material, rng, poses, placing, PATCH).render(_MOST_BLUR)


def plain(
    material: Material, poses: Poses, placing: tuple[Points, Points]
) -> tuple[Picture, Points, Points]:
    """Unspoiled grey patches, with each one's middle and step in its picture."""
    steps = poses.gains / placing[1]
    middles = poses.centres - steps * placing[0]
    return material.cut(poses.pictures, middles, steps, PATCH), middles, steps


class Refiner:
    """Results: a logit, x and y of each landmark's offset, and the blur in crop pixels.

    The second output is the features that those come from.
    """

    def __init__(self, material: Material, others: Poses) -> None:
        """`others` are places without a face. It returns to those that it gets wrong."""
        self._material, self._others = material, others
        self.memory: dict[str, NDArray[Any]] = {
            "chances": np.full(len(others), 0.15),  # of drawing each of the others
            "queue": np.empty(0, np.int64),
            "relabelled": np.array(0),
        }
        self._labels_in_use = 0
        self.graph = graph = Graph(PATCH, PATCH, 1)
        tensor = graph.dense(0, 32, 6, 4, padding=1)
        for _ in range(2):
            tensor = add_separable(graph, tensor)
        tensor = graph.block(graph.dense(tensor, 40, 3, 2), 72, 40)
        features = graph.dense(tensor, 64, 5, padding=0)
        graph.outputs = [add_head(graph, features, 16), features]

    @torch.no_grad()
    def _landmarks(self, faces: Poses, placing: tuple[Points, Points]) -> Points:
        """The mean of what it finds in each plain patch and in its mirror image."""
        patches, middles, steps = plain(self._material, faces, placing)
        both = native.core().even_light(np.concatenate([patches, patches[:, :, ::-1]]))
        results = run(self.graph, both).flatten(1).cpu().numpy()
        own, mirrored = as_complex(results[:, 1:11].reshape(2, -1, 5, 2))
        offsets = (own - mirrored[:, MIRRORED_POINTS].conj()) / 2
        return np.asarray(middles[:, None] + steps[:, None] * (FACE * _SPAN + offsets))

    def _new_labels(self, rng: np.random.Generator) -> Points:
        """Labels are a few pixels off, at random. Having seen thousands, the network is steadier
        than they are, and would only learn to hedge if it went on fitting each one."""
        self.graph.eval()
        faces = self._material.faces
        found = []
        for rows in np.array_split(np.arange(len(faces)), 1 + len(faces) // 128):
            first = self._landmarks(faces[rows], misalign(rng, np.zeros(len(rows))))
            closer = Poses(rows, *pose_of(first))
            placings = (misalign(rng, np.full(len(rows), 0.2)) for _ in range(2))
            found.append(np.mean([self._landmarks(closer, placing) for placing in placings], 0))
        return np.concatenate(found)

    def _use_labels(self) -> None:
        if self._labels_in_use != self.memory["relabelled"]:
            self._material.relabel(self.memory["labels"])
            self._labels_in_use = int(self.memory["relabelled"])

    def draw(self, rng: np.random.Generator, progress: float) -> tuple[Batch, Batch]:
        material, memory = self._material, self.memory
        self._use_labels()
        if (due := sum(progress >= share for share in _RELABEL)) > memory["relabelled"]:
            memory.update(labels=self._new_labels(rng), relabelled=np.array(due))
            self._use_labels()
        if not len(memory["queue"]):
            chances = memory["chances"] / memory["chances"].sum()
            memory["queue"] = rng.choice(len(chances), 64 * _OTHERS, p=chances)
        others, memory["queue"] = np.split(memory["queue"], [_OTHERS])
        faces = material.draw_faces(rng, _FACES)
        amounts = rng.choice([0.4, 0.9, 1.4], _FACES, p=[0.52, 0.36, 0.12])
        shift, shown = misalign(rng, np.r_[amounts, np.full(_OTHERS, 0.4)])
        scenes = show(material, rng, faces + self._others[others], (shift, shown))

        shapes = (material.points[faces.pictures] - faces.centres[:, None]) / faces.gains[:, None]
        offsets = shift[:_FACES, None] + shown[:_FACES, None] * shapes - FACE * _SPAN
        weights = material.known[faces.pictures] * np.where(amounts < 0.5, 1, 0.6)[:, None]
        blurs = scenes.blurs[:_FACES] * SHRINK
        mirrored = (
            scenes.activations[:, :, ::-1].copy(),
            as_points(-offsets[:, MIRRORED_POINTS].conj()),
            weights[:, MIRRORED_POINTS],
        )
        return (scenes.activations, as_points(offsets), weights, blurs, others), (
            *mirrored,
            blurs,
            others,
        )

    def loss(self, results: torch.Tensor, batch: Batch) -> torch.Tensor:
        offsets, weights, blurs = (torch.from_numpy(part).to(results) for part in batch[1:4])
        faces, others = results.flatten(1)[:_FACES], results.flatten(1)[_FACES:, 0]
        self.memory["chances"][batch[4]] = others.detach().sigmoid().cpu().numpy() + _LEAST_CHANCE
        wrong = functional.softplus(-faces[:, 0]).sum() + functional.softplus(others).sum()
        errors = (faces[:, 1:11].unflatten(1, (5, 2)) - offsets).square().sum(2)
        distances = ((errors + 0.02).sqrt() * weights).mean()
        blur = functional.smooth_l1_loss(faces[:, 11], blurs, beta=0.5)
        total: torch.Tensor = 1.2 * wrong / len(results) + distances + 0.1 * blur
        return total
