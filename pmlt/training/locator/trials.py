"""Whole pictures on which to try a locator."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from pmlt.face import Detection
from pmlt.modelfile.locator import FACE_WIDTH, SPAN
from pmlt.training.locator.material import Picture, Points, Portrait, pose_of
from pmlt.training.terminal.canvas import as_complex


def paste(
    rng: np.random.Generator, portrait: Portrait, background: Picture, most_tilt: float = 0
) -> Portrait:
    """The portrait at a random place, with its face wholly inside and from a fifth to four fifths
    of the shorter side wide. `most_tilt` is in degrees, and replaces the face's own tilt."""
    centre, gain = map(complex, pose_of(portrait.points))
    height, width = background.shape
    face = min(height, width) * 0.2 * 4 ** rng.random()
    tilt = np.radians(rng.uniform(-most_tilt, most_tilt)) if most_tilt else np.angle(gain)
    step = gain / (face * SPAN / FACE_WIDTH * np.exp(1j * tilt))
    place = complex(*(rng.uniform(face / 2, side - face / 2) for side in (width, height)))
    # Pillow's transform does not filter, and counts from the corner of a pixel.
    factor = max(1, round(abs(step)))
    source = Image.fromarray(portrait.picture).reduce(factor).convert("LA")
    half = 0.5 + 0.5j
    corner, along = (centre + half - step * (place + half)) / factor, step / factor
    affine = along.real, -along.imag, corner.real, along.imag, along.real, corner.imag
    moved = source.transform(
        (width, height), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
    )
    scene = Image.fromarray(background).copy()
    scene.paste(moved, mask=moved)
    return Portrait(np.asarray(scene), place + (portrait.points - centre) / step, portrait.person)


def landmark_error(faces: Sequence[Detection], points: Points) -> float:
    """The nearest face's mean distance from `points`, as a share of that between their eyes."""
    errors = [abs(as_complex(face.landmarks)[: len(points)] - points).mean() for face in faces]
    return float(min(errors, default=np.inf) / abs(points[1] - points[0]))


def views(
    rng: np.random.Generator, backgrounds: Sequence[Picture], count: int
) -> Iterator[Picture]:
    """Parts of the backgrounds, mirrored and turned, to make more of a few."""
    for number in range(count):
        picture = backgrounds[number % len(backgrounds)]
        sides = np.ceil(np.array(picture.shape) * rng.uniform(0.5, 1)).astype(int)
        top, left = rng.integers(0, picture.shape - sides + 1)
        part = picture[top : top + sides[0], left : left + sides[1]][:, :: rng.choice([1, -1])]
        yield np.rot90(part, rng.choice([0, 0, 0, 1, 2, 3]))
