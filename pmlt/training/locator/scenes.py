"""Shows a face, or a place without one, as a door's camera might see it.

Both get the same treatment, so that no edge, shadow or patch gives a face away.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt import native
from pmlt.training.locator.material import (
    FACE,
    LIGHT_SIDE,
    LIGHT_SPAN,
    Indices,
    Material,
    Picture,
    Points,
    Poses,
    cut,
)

Floats = NDArray[np.float32]

_BLUR_STEP = 0.05


class Scenes(NamedTuple):
    activations: Picture  # N x side x side, as the networks take them
    blurs: NDArray[np.float64]  # the deviation of the Gaussian applied, in pixels


@cache
def _noise() -> Floats:
    return np.random.default_rng(0).standard_normal(1 << 21, np.float32)


@cache
def _blur_matrices(side: int) -> Floats:
    deviations = np.arange(1, 65)[:, None, None] * _BLUR_STEP
    distances = np.arange(side) - np.arange(side)[:, None]
    # Rounding keeps out tiny numbers, which are slow to multiply.
    weights = np.exp(-(distances**2) / (2 * deviations**2)).round(5)
    return np.asarray(weights / weights.sum(2, keepdims=True), np.float32)


def _each(values: NDArray[np.floating]) -> Floats:
    """One number for each scene, shaped to apply to all its pixels."""
    return values.astype(np.float32)[:, None, None]


class Stage:
    """One batch of scenes. Each pose appears `shift` pixels off the middle, with gain `shown`."""

    def __init__(
        self,
        material: Material,
        rng: np.random.Generator,
        poses: Poses,
        placing: tuple[Points, Points],
        side: int,
    ) -> None:
        self._material, self._rng, self._poses, self._side = material, rng, poses, side
        self._shift, self._shown = placing
        self._steps = poses.gains / self._shown
        self._middles = poses.centres - self._steps * self._shift
        self._axis = (np.arange(side) - (side - 1) / 2).astype(np.float32)

    def render(self, most_blur: float) -> Scenes:
        corners = self._frame()
        pixels = self._cut(*corners)
        self._cover(pixels)
        self._light(pixels)
        self._surround(pixels, *corners)
        blurs = self._blur(pixels, most_blur)
        return Scenes(native.core().even_light(self._expose(pixels)), blurs)

    def _some(self, share: float | NDArray[np.floating]) -> Indices:
        return np.flatnonzero(self._rng.random(len(self._poses)) < share)

    def _between(self, low: float, high: float, chosen: Indices) -> Floats:
        return _each(self._rng.uniform(low, high, len(chosen)))

    def _plane(self, middles: Points, steps: Points) -> Floats:
        """The real part of each pixel's place."""
        across = _each(middles.real) + _each(steps.real) * self._axis
        return np.asarray(across - _each(steps.imag) * self._axis[:, None])

    def _on_face(self, chosen: Indices, direction: complex | Points) -> Floats:
        """How far each pixel lies from the face's centre in a direction, in spans."""
        steps = np.conj(direction) / self._shown[chosen]
        return self._plane(-self._shift[chosen] * steps, steps)

    def _frame(self) -> tuple[Points, Points]:
        """The corners of the part of each picture to use. Some end close to the face."""
        poses, count = self._poses, len(self._poses)
        least = np.array([[0.72], [0.75], [0.72], [0.9]])
        margins = (least + self._rng.random((4, count)) ** 1.5) * abs(poses.gains)
        tight = self._rng.random(count) < 0.3
        margins[self._rng.random((4, count)) > np.where(tight, 0.9, 0.05)] = 1e6
        sizes = self._material.sizes[poses.pictures]
        left = (poses.centres.real - margins[0]).clip(0, sizes.real - 1).round()
        top = (poses.centres.imag - margins[1]).clip(0, sizes.imag - 1).round()
        right = (poses.centres.real + margins[2]).clip(left + 1, sizes.real).round()
        bottom = (poses.centres.imag + margins[3]).clip(top + 1, sizes.imag).round()
        return left + 1j * top, right + 1j * bottom

    def _cut(self, first: Points, last: Points) -> Floats:
        # A slice is copied whole, so leave out what cannot be seen.
        whole = (first == 0) & (last == self._material.sizes[self._poses.pictures])
        reach = np.where(whole, 1e6, abs(self._steps) * (0.71 * self._side + 2))
        edges = []
        for part in np.real, np.imag:
            low = (part(self._middles) - reach).clip(part(first), part(last) - 1).astype(int)
            edges += [low, (part(self._middles) + reach).clip(low + 1, part(last)).astype(int)]
        middles = self._middles - (edges[0] + 1j * edges[2])
        columns = (self._poses.pictures, middles, self._steps, *edges)
        pictures = self._material.pictures
        squares = [
            cut(pictures[number][top:bottom, left:right], middle, step, self._side)
            for number, middle, step, left, right, top, bottom in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        return np.array(squares).astype(np.float32)

    def _cover(self, pixels: Floats) -> None:
        """Masks, dark glasses, and things held before the face."""
        kinds = [  # share; then ranges for x, y, half the width, half the height and the grey
            (0.11, (-0.08, 0.08), (0.92, 1.25), (0.85, 1.25), (1.0, 1.05), (0, 255)),
            (0.07, (-0.05, 0.05), (-0.55, -0.42), (0.85, 1.1), (0.2, 0.38), (0, 50)),
            (0.05, (-1.2, 1.2), (-1.3, 1.3), (0.15, 0.6), (0.15, 0.6), (0, 255)),
        ]
        kind = np.searchsorted(np.cumsum([k[0] for k in kinds]), self._rng.random(len(pixels)))
        for number, (_, *ranges) in enumerate(kinds):
            chosen = np.flatnonzero(kind == number)
            x, y, width, height, grey = (self._between(*bounds, chosen) for bounds in ranges)
            across, down = self._on_face(chosen, 1) - x, self._on_face(chosen, 1j) - y
            rounded = self._between(-1, 1, chosen).clip(0)
            if number == 1:  # two lenses
                lenses = rounded > 0
                across = np.where(lenses, abs(across) - width / 2, across)
                width = np.where(lenses, width * 0.45, width)
            across, down = abs(across) / width, abs(down) / height
            distance = np.maximum(across, down)
            distance += rounded * (np.sqrt(across**2 + down**2) - distance)
            sharpness = _each(abs(self._shown[chosen])) * height
            solid = ((1 - distance) * sharpness + 0.5).clip(0, 1)
            grey = grey * (1 - 0.3 * rounded * across.clip(0, 1) ** 2)
            pixels[chosen] += solid * (grey - pixels[chosen])

    def _light(self, pixels: Floats) -> None:
        """Light measured on other faces, and plain shadows."""
        material, pictures = self._material, self._poses.pictures
        faces = pictures < len(material.faces)
        noses = (material.points[pictures * faces, 2] - self._poses.centres) / self._poses.gains
        frontal = faces & (abs(noses - FACE[2]) < 0.15)
        chosen = self._some(np.where(frontal, 0.33, 0.08) * ~material.in_study[pictures])
        if material.lights and len(chosen):
            steps = LIGHT_SPAN / self._shown[chosen]
            middles = (LIGHT_SIDE - 1) * (0.5 + 0.5j) - steps * self._shift[chosen]
            numbers = self._rng.integers(len(material.lights), size=len(chosen))
            lights = [
                cut(material.lights[number], middle, step, self._side)
                for number, middle, step in zip(
                    numbers.tolist(), middles.tolist(), steps.tolist(), strict=True
                )
            ]
            pixels[chosen] *= np.array(lights) * self._between(0.7 / 255, 1.7 / 255, chosen)
        chosen = self._some(0.12)
        direction = np.exp(2j * np.pi * self._rng.random(len(chosen)))
        beyond = self._on_face(chosen, direction) - self._between(-0.5, 0.7, chosen)
        shade = (0.5 + beyond * self._between(0.4, 5, chosen)).clip(0, 1)
        pixels[chosen] *= 1 - shade * self._between(0.3, 0.95, chosen)

    def _surround(self, pixels: Floats, first: Points, last: Points) -> None:
        """Beyond its edge a picture repeats, as in the engine, or lies on a background."""
        off, half = self._middles - (first + last - 1 - 1j) / 2, (last - first) / 2
        reach = (abs(self._steps.real) + abs(self._steps.imag)) * self._side / 2
        ends = (abs(off.real) + reach > half.real) | (abs(off.imag) + reach > half.imag)
        chosen = self._some(0.55 * ends)
        if not len(chosen):
            return
        off, half, steps = off[chosen], half[chosen], self._steps[chosen]
        depth = np.minimum(
            _each(half.real) - abs(self._plane(off, steps)),
            _each(half.imag) - abs(self._plane(off * -1j, steps * -1j)),
        )
        outside = (0.5 - depth / _each(abs(steps))).clip(0, 1)
        places = self._material.draw_backgrounds(self._rng, len(chosen))
        zoom = places.gains / np.maximum(24, abs(places.gains) / 2)
        behind = self._material.cut(places.pictures, places.centres, zoom, self._side)
        plain = self._rng.random(len(chosen)) < 0.25
        behind[plain] = self._between(-60, 315, chosen[plain]).clip(0, 255)
        pixels[chosen] += outside * (behind - pixels[chosen])

    def _blur(self, pixels: Floats, most: float) -> NDArray[np.float64]:
        chosen = self._some(0.15)
        amounts = (0.15 + 0.85 * self._rng.random(len(chosen)) ** 1.5) * most / _BLUR_STEP
        matrices = _blur_matrices(self._side)[amounts.astype(int) - 1]
        pixels[chosen] = matrices @ pixels[chosen] @ matrices.swapaxes(1, 2)
        blurs = np.zeros(len(pixels))
        blurs[chosen] = amounts.astype(int) * _BLUR_STEP
        return blurs

    def _expose(self, pixels: Floats) -> Picture:
        rng, count = self._rng, len(pixels)
        inverted = self._some(0.25 * (self._poses.pictures >= len(self._material.faces)))
        pixels[inverted] = 255 - pixels[inverted]
        chosen = self._some(0.25)
        curve = np.exp(self._between(-0.6, 0.7, chosen))
        pixels[chosen] = 255 * (pixels[chosen].clip(0.1) / 255) ** curve
        gains = np.exp(np.where(rng.random(count) < 0.12, -2.3 * rng.random(count), 0))
        gains *= np.exp(rng.normal(0, 0.25, count))
        gains[self._material.in_study[self._poses.pictures]] **= 0.3
        haze = rng.uniform(0, 0.7, count) ** 2 * (rng.random(count) < 0.2)
        pixels *= _each(gains * (1 - haze))
        pixels += _each(haze * 255 + rng.uniform(0.5, 3, count))
        strength = rng.exponential(1.2, count) * np.sqrt(gains) * (rng.random(count) < 0.6)
        start = rng.integers(len(_noise()) - pixels.size)
        pixels += _noise()[start : start + pixels.size].reshape(pixels.shape) * _each(strength)
        return pixels.clip(0, 255).astype(np.uint8)
