"""The pictures that the locator learns from.

Points are complex numbers. A face's pose is a centre and a gain, which take FACE to its
landmarks: the gain's size is the span between the eyes, and its angle is the tilt.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pmlt import native
from pmlt.modelfile.locator import CENTRE, SHAPE, SPAN
from pmlt.training.terminal.canvas import as_complex, as_points, similarity

Points = NDArray[np.complex128]
Indices = NDArray[np.int64]
Picture = NDArray[np.uint8]

FACE = as_complex((SHAPE - CENTRE) / SPAN)
LIGHT_SIDE, LIGHT_SPAN = 48, 18
_LARGEST_SPAN = 64  # More detail than this is never seen.
_FEWEST_LIGHTS = 8


@dataclass
class Poses:
    """Where faces are, or might be."""

    pictures: Indices
    centres: Points
    gains: Points

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, chosen: Indices | NDArray[np.bool_]) -> "Poses":
        return Poses(self.pictures[chosen], self.centres[chosen], self.gains[chosen])

    def __add__(self, other: "Poses") -> "Poses":
        return Poses(
            np.r_[self.pictures, other.pictures],
            np.r_[self.centres, other.centres],
            np.r_[self.gains, other.gains],
        )


def pose_of(points: Points) -> tuple[Points, Points]:
    """The centres and gains of five landmarks, or of the first three, fitted as the engine does."""
    gain, offset = similarity(as_points(points), as_points(FACE[: points.shape[-1]]))
    return (-offset / gain)[..., 0], 1 / gain[..., 0]


def cut(picture: Picture, centre: complex, step: complex, side: int) -> Picture:
    """A square around `centre`, through the engine's own sampler."""
    corner = centre - step * (side - 1) * (0.5 + 0.5j)
    square: Picture = native.core().resample(
        picture, step.real, step.imag, corner.real, corner.imag, side, side
    )
    return square


@dataclass(frozen=True)
class Portrait:
    picture: Picture
    points: Points  # three or five
    person: str

    @classmethod
    def trimmed(cls, picture: Picture, landmarks: NDArray[np.float64], person: str) -> "Portrait":
        """Keeps only the face's surroundings, so that large photos cost no more than small ones."""
        points = as_complex(landmarks)
        centre, gain = map(complex, pose_of(points))
        reach = 3.5 * abs(gain)
        left, top = (max(0, round(at - reach)) for at in (centre.real, centre.imag))
        near = picture[top : round(centre.imag + reach), left : round(centre.real + reach)]
        factor = int(np.ceil(abs(gain) / _LARGEST_SPAN))
        points = (points - complex(left, top) - (factor - 1) * (0.5 + 0.5j)) / factor
        return cls(np.asarray(Image.fromarray(near).reduce(factor)), points, person)

    def stretched(self, factor: float) -> "Portrait":
        """A longer face, or with a factor under 1 a rounder one."""
        height, width = self.picture.shape
        taller = max(1, round(height * factor))
        picture = Image.fromarray(self.picture).resize((width, taller), Image.Resampling.LANCZOS)
        down = (self.points.imag + 0.5) * taller / height - 0.5
        return Portrait(np.asarray(picture), self.points.real + 1j * down, self.person)


def _patterns(rng: np.random.Generator, count: int) -> list[Picture]:
    """Blank, gradient, striped and noisy pictures, which photographs seldom show."""
    y, x = np.mgrid[:256, :256] / 128 - 1
    made = []
    for number in range(count):
        along = x * rng.normal() + y * rng.normal()
        grain = rng.integers(4, 256)
        noise = Image.fromarray(rng.integers(0, 256, (grain, grain), np.uint8))
        kinds = [
            np.asarray(noise.resize((256, 256), Image.Resampling.BICUBIC)) / 128 - 1,
            rng.uniform(-1, 1, x.shape),
            along,
            np.hypot(x, y) - 1,
            np.sin(along * rng.uniform(3, 40)) * np.cos(y * rng.uniform(0, 30)),
            0 * x,
        ]
        grey = rng.uniform(0, 255) + kinds[number % len(kinds)] * rng.uniform(20, 160)
        made.append(grey.clip(0, 255).astype(np.uint8))
    return made


class Material:
    """Faces, then backgrounds, in one list of pictures."""

    def __init__(self, portraits: Sequence[Portrait], backgrounds: Sequence[Picture]) -> None:
        patterns = _patterns(np.random.default_rng(0), max(6, len(backgrounds) // 12))
        self.pictures = [*(p.picture for p in portraits), *backgrounds, *patterns]
        self.sizes = np.array([complex(*picture.shape[::-1]) for picture in self.pictures])
        count = len(portraits)
        self.points = np.empty((count, 5), np.complex128)
        self.known = np.zeros((count, 5), np.bool_)
        alike = defaultdict(list)
        for number, portrait in enumerate(portraits):
            centre, gain = pose_of(portrait.points)
            self.points[number] = centre + gain * FACE
            self.points[number, : len(portrait.points)] = portrait.points
            self.known[number, : len(portrait.points)] = True
            key = portrait.person, portrait.points.tobytes(), portrait.picture.shape
            alike[key].append(number)
        self.faces = Poses(np.arange(count), *pose_of(self.points))
        self._given = self.points

        # Many pictures of a person with the very same landmarks are a study of light: the head
        # stayed still. Such landmarks are a guess, which the refiner replaces as it learns.
        self.studies = [np.array(rows) for rows in alike.values() if len(rows) >= _FEWEST_LIGHTS]
        self.in_study = np.zeros(len(self.pictures), np.bool_)
        for rows in self.studies:
            self.known[rows] = False
            self.in_study[rows] = True
        self.lights = [light for rows in self.studies for light in self._lights(rows)]

        _, people, counts = np.unique(
            [p.person for p in portraits], return_inverse=True, return_counts=True
        )
        shares = np.where(self.in_study[:count], 1.25, counts[people] ** -0.4)
        # Turned heads are rare, and the hardest.
        noses = (self.points[:, 2] - self.faces.centres) / self.faces.gains
        shares *= 1 + 8 * (abs(noses.real) - 0.15).clip(0, 0.25)
        self._chances = np.cumsum(shares) / shares.sum()

    def _lights(self, rows: Indices) -> list[Picture]:
        """Each picture over their mean, and its mirror image: the light without the face."""
        centre, step = self.faces.centres[rows[0]], self.faces.gains[rows[0]] / LIGHT_SPAN
        faces = np.array([cut(self.pictures[row], centre, step, LIGHT_SIDE) for row in rows])
        ratios = (faces + 0.5) / (faces.mean(0) + 0.5)
        ratios /= np.percentile(ratios, 99, axis=(1, 2), keepdims=True)
        lights = np.rint(255 * ratios.clip(0, 1)).astype(np.uint8)
        return [*lights, *lights[:, :, ::-1].copy()]

    def relabel(self, found: Points) -> None:
        """Moves the landmarks most of the way to those found, unless the two plainly disagree."""
        given = self._given
        apart = abs(found - given).mean(1) / abs(pose_of(given)[1])
        self.points = given + (found - given) * np.where(apart < 0.18, 0.7, 0)[:, None]
        for rows in self.studies:
            self.points[rows] = as_complex(np.median(as_points(found[rows]), 0))
            self.known[rows] = True
        self.faces = Poses(self.faces.pictures, *pose_of(self.points))

    def cut(self, pictures: Indices, centres: Points, steps: Points, side: int) -> Picture:
        places = zip(pictures.tolist(), centres.tolist(), steps.tolist(), strict=True)
        return np.array([cut(self.pictures[n], centre, step, side) for n, centre, step in places])

    def draw_faces(self, rng: np.random.Generator, count: int) -> Poses:
        return self.faces[np.searchsorted(self._chances[:-1], rng.random(count))]

    def draw_backgrounds(self, rng: np.random.Generator, count: int) -> Poses:
        """Places without a face, at any angle but mostly upright."""
        pictures = rng.integers(len(self.faces), len(self.pictures), count)
        sizes = self.sizes[pictures]
        centres = sizes.real * rng.random(count) + 1j * sizes.imag * rng.random(count)
        spans = np.minimum(sizes.real, sizes.imag) * 0.03 * 10 ** rng.random(count)
        tilts = rng.normal(0, 0.15, count) + np.pi / 2 * rng.choice([0, 0, 0, 1, 2, 3], count)
        return Poses(pictures, centres, spans * np.exp(1j * tilts))

    def draw_near_misses(self, rng: np.random.Generator, count: int) -> Poses:
        """Parts of faces, collars, and faces far too small, turned over or off centre.

        They stay close to the labelled face, because a photo may hold other faces.
        """

        def between(low: float, high: float) -> NDArray[np.float64]:
            return rng.uniform(low, high, count)

        around = np.exp(1j * between(0, 2 * np.pi))
        kinds = [  # shift, size, tilt
            (around * between(0, 1.4), between(0.2, 0.48), between(-0.3, 0.3)),
            (between(-1.2, 1.2) + 1j * between(1.5, 2.4), between(0.4, 1.2), between(-0.3, 0.3)),
            (around * between(0, 0.8), between(2.3, 3.2), between(-0.3, 0.3)),
            (around * between(0, 0.3), between(0.7, 1.3), between(1.3, 2 * np.pi - 1.3)),
            (around * between(0.8, 1.3), between(0.5, 1.4), between(-0.4, 0.4)),
        ]
        kind = rng.choice(len(kinds), count, p=[0.3, 0.2, 0.08, 0.17, 0.25])
        shift, size, tilt = np.array(kinds)[kind, :, np.arange(count)].T
        faces = self.draw_faces(rng, count)
        centres = faces.centres + faces.gains * shift
        return Poses(faces.pictures, centres, faces.gains * size * np.exp(1j * tilt))
