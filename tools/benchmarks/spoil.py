"""Covered and misaligned probes, made the same way for every system."""

import zlib
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pmlt.data.faces import Row
from pmlt.data.pictures import read_grey

Probe = tuple[NDArray[np.uint8], NDArray[np.float64]]


def clean(row: Row) -> Probe:
    assert row.landmarks is not None
    return read_grey(row.path), row.landmarks


def _painted(
    row: Row, anchor: list[int], half_width: float, top: float, bottom: float, grey: int
) -> Probe:
    """A rectangle level with the eyes, in eye distances from the mean of the `anchor` points."""
    picture, landmarks = clean(row)
    points = landmarks @ [1, 1j]
    box = np.array([-1, 1, 1, -1]) * half_width + 1j * np.array([top, top, bottom, bottom])
    corners = points[anchor].mean() + box * (points[1] - points[0])
    image = Image.fromarray(picture).copy()
    ImageDraw.Draw(image).polygon([(corner.real, corner.imag) for corner in corners], grey)
    return np.asarray(image), landmarks


def masked(row: Row) -> Probe:
    """A plain patch two eye distances wide, from the nose tip down."""
    return _painted(row, [2], 1, 0, 4, 200)


def barred(row: Row) -> Probe:
    """A dark bar over the eyes, 1.8 by 0.6 eye distances."""
    return _painted(row, [0, 1], 0.9, -0.3, 0.3, 15)


def misaligned(row: Row) -> Probe:
    """Every landmark moved the same way by 8 pixels of the crop, whose eyes are 44 apart."""
    picture, landmarks = clean(row)
    angle = zlib.crc32(f"{row.person}/{row.path.name}".encode()) / 2**32 * 2 * np.pi
    distance = np.linalg.norm(landmarks[1] - landmarks[0]) * 8 / 44
    return picture, landmarks + distance * np.array([np.cos(angle), np.sin(angle)])


CONDITIONS: dict[str, Callable[[Row], Probe]] = {
    "clean": clean,
    "masked": masked,
    "eyes covered": barred,
    "misaligned": misaligned,
}
