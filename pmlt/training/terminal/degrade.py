"""What a door does to a face. The student sees this; the teacher saw the clean picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pmlt.modelfile.front import crop_section
from pmlt.native import core
from pmlt.training.terminal import canvas, corpus
from pmlt.training.terminal.lighting import Fields

Picture = NDArray[np.float32]

_SIDE = corpus.SIDE
_EYES, _NOSE = corpus.SHAPE[:2], corpus.SHAPE[2]
_INNER = (slice(40, 116, 6), slice(36, 104, 6))


def _cover(rng: np.random.Generator) -> NDArray[np.uint8]:
    """The opacity of a mask, dark glasses, a bar, spectacle frames or a hand-sized object."""
    sheet = Image.new("L", (_SIDE, _SIDE))
    draw = ImageDraw.Draw(sheet)
    x, eye_y = _NOSE[0] + rng.normal(0, 2), _EYES[0, 1] + rng.normal(0, 2)
    kind = rng.random()
    if kind < 0.32:
        top, half = _NOSE[1] + rng.uniform(-13, 5), rng.uniform(38, 54)
        sag, chin = rng.uniform(0, 12) * (kind < 0.2), rng.uniform(0.4, 1) if kind < 0.2 else 1
        right = [(half, top + sag), (half, top + 35), (half * chin, _SIDE)]
        left = [(-across, y) for across, y in reversed(right)]
        draw.polygon([(x + across, y) for across, y in [(0, top), *right, *left]], 255)
    elif kind < 0.46:
        half, height = rng.uniform(35, 50), rng.uniform(9, 16)
        draw.rectangle((x - half, eye_y - height, x + half, eye_y + height), 255)
    elif kind < 0.85:
        half, height, corner = rng.uniform(15, 20), rng.uniform(9, 15), rng.uniform(3, 12)
        lens = int(rng.uniform(190, 255) if kind < 0.62 else rng.uniform(0, 30))
        frame, width = int(rng.uniform(150, 255)), int(rng.integers(1, 4))
        for centre in (x - 22, x + 22):
            box = (centre - half, eye_y - height + 2, centre + half, eye_y + height + 2)
            draw.rounded_rectangle(box, corner, lens, frame, width)
        for start, end in ((-52, -22 - half), (half - 22, 22 - half), (22 + half, 52)):
            draw.line((x + start, eye_y - 4, x + end, eye_y - 4), frame, width)
    else:
        corner_points = rng.uniform(0, _SIDE - 30, 2)
        draw.ellipse((*corner_points, *(corner_points + rng.uniform(25, 65, 2))), 255)
    return np.asarray(sheet)


def _smooth(picture: Picture, step: int) -> Picture:
    result = picture.copy()
    result[step:-step] = (picture[: -2 * step] + picture[2 * step :]) * 0.25 + result[
        step:-step
    ] * 0.5
    result[:, step:-step] = (result[:, : -2 * step] + result[:, 2 * step :]) * 0.25 + result[
        :, step:-step
    ] * 0.5
    return result


class Door:
    """Turns corpus faces into spoiled crops, aligned by the engine from imperfect landmarks."""

    def __init__(self, rng: np.random.Generator, lights: list[Fields]) -> None:
        self._lights = [fields for fields in lights if len(fields)]
        self._covers = np.stack([_cover(rng) for _ in range(2000)])
        self._noise = rng.standard_normal((4 * _SIDE, 4 * _SIDE), np.float32)
        self._crop = crop_section(canvas.CROP_SHAPE)

    def _covered(self, rng: np.random.Generator, picture: Picture, level: float) -> Picture:
        opacity = self._covers[rng.integers(len(self._covers))] * np.float32(1 / 255)
        at_eyes = opacity[int(_EYES[0, 1]) - 4, int(_NOSE[0])] > 0
        shade = rng.uniform(0, 0.35) * level if at_eyes else rng.uniform(10, 245)
        # Cloth has folds; a light field stands in for them.
        folds = self._light(rng)[::-1] * rng.uniform(0, 0.6) + 0.7 if rng.random() < 0.5 else 1
        return np.asarray(picture + opacity * (shade * folds - picture), np.float32)

    def _light(self, rng: np.random.Generator) -> Picture:
        fields = self._lights[rng.integers(len(self._lights))]
        return np.asarray(fields[rng.integers(len(fields)), :, :: 1 - 2 * rng.integers(2)])

    def spare(self, rng: np.random.Generator, face: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The face on a good day: at most mirrored, with landmarks that are nearly right."""
        pixels = np.ascontiguousarray(face[:, :: 1 - 2 * rng.integers(2)])
        landmarks = corpus.SHAPE + rng.normal(0, 0.7, (5, 2))
        return np.asarray(core().align(self._crop, pixels, landmarks))

    def spoil(self, rng: np.random.Generator, face: NDArray[np.uint8]) -> NDArray[np.uint8]:
        flip, cover, light, focus, tone, noise, tight, slip = rng.random(8).tolist()
        picture = face[:, :: -1 if flip < 0.5 else 1].astype(np.float32)
        inner = np.sort(picture[_INNER], axis=None)
        level, already_harsh = float(inner[len(inner) // 2]), inner[25] < 0.2 * inner[-25]
        if cover < 0.16:
            picture = self._covered(rng, picture, level)
        if focus < 0.1:
            picture = _smooth(picture, 1) if focus < 0.06 else _smooth(_smooth(picture, 1), 2)
        elif focus > 0.75:
            picture += (picture - _smooth(picture, 1)) * rng.uniform(0.5, 2.5)
        if light < 0.34 and not already_harsh:
            ambient = 0.0 if light < 0.23 else rng.uniform(0.1, 0.6)
            picture *= self._light(rng) * (1 - ambient) + ambient
        if tone < 0.5:
            picture = (picture.clip(0.5) / (level + 1)) ** rng.uniform(0.7, 1.4) * level
        picture *= 2 ** (rng.uniform(-2.5, -0.5) if tone > 0.92 else rng.uniform(-0.5, 0.45))
        if noise < 0.6:
            top, left = rng.integers(3 * _SIDE, size=2)
            picture += self._noise[top : top + _SIDE, left : left + _SIDE] * (0.4 + 11 * noise**2)
        pixels = picture.clip(0, 255).astype(np.uint8)

        landmarks = corpus.SHAPE + rng.normal(0, 3 if slip < 0.12 else 1, (5, 2))
        if slip > 0.93:
            landmarks += rng.normal(0, 4, 2)
        if tight < 0.2:
            # The picture ends close to the face.
            left, right, top, bottom = rng.integers([10, 10, 10, 0], [33, 33, 33, 24])
            pixels = pixels[top : _SIDE - bottom, left : _SIDE - right]
            landmarks -= (left, top)
        return np.asarray(core().align(self._crop, pixels, landmarks))
