"""Any picture as upright 8-bit pixels."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, UnidentifiedImageError

from pmlt.errors import BadInput

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

MOST_PIXELS = 80_000_000
LONGEST_SIDE = 16384
# Pillow loads all its plug-ins on reaching TIFF, so the common formats go first.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")

_ORIENTATION_TAG = 0x0112
# For each EXIF orientation: what sets it upright, and whether that reverses x and y.
_UPRIGHT = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, (1, 0)),
    3: (Image.Transpose.ROTATE_180, (1, 1)),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, (0, 1)),
    5: (Image.Transpose.TRANSPOSE, (0, 0)),
    6: (Image.Transpose.ROTATE_270, (1, 0)),
    7: (Image.Transpose.TRANSVERSE, (1, 1)),
    8: (Image.Transpose.ROTATE_90, (0, 1)),
}
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")  # Pillow's names; N is little-endian here.
_OVERSHOOT = 0.25  # Resizing a float picture leaves values a little outside 0 to 1.
_FACE_DETAIL = 144  # A face this many pixels wide has more detail than the aligned crop.
_SMALLEST_SHARE = 5  # The locator looks for faces down to a fifth of the shorter side.


class Picture(NamedTuple):
    """Pixels that each cover `step` x `step` of the full, upright picture.

    They are grey, except that a colour array stays RGB: the engine converts only what it reads.
    """

    pixels: NDArray[np.uint8]
    step: int = 1
    origin: tuple[float, float] = (0.0, 0.0)  # the first pixel's centre in the full picture

    def from_full(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return points if self.step == 1 else (points - self.origin) / self.step

    def to_full(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return points if self.step == 1 else points * self.step + self.origin


def read_grey(image: ImageLike) -> NDArray[np.uint8]:
    """Height x width, upright and at full size."""
    pixels = np.ascontiguousarray(read_picture(image, face_width=1).pixels)
    return pixels if pixels.ndim == 2 else np.asarray(Image.fromarray(pixels).convert("L"))


def read_picture(image: ImageLike, face_width: float | None = None) -> Picture:
    """Decodes a JPEG file only as finely as a face of `face_width` pixels needs.

    The default is the smallest face that the locator looks for.
    """
    if isinstance(image, np.ndarray):
        return Picture(_from_array(image))
    if isinstance(image, Image.Image):
        with _named_errors("the picture"):
            _check_size(*image.size)
            return _from_pillow(image, image.size, 1)
    if not isinstance(image, str | os.PathLike):
        raise BadInput(f"a picture is a path, a PIL image or an array, not {type(image).__name__}")
    with _open(image) as file:
        size = file.size
        if file.tile and _DEEP_COLOUR.search(str(file.tile[0].args)):
            _load_deep_colour(file, image)
        spare = (face_width or min(size) / _SMALLEST_SHARE) / _FACE_DETAIL
        step = 1
        if spare >= 2:
            file.draft("L", (max(1, int(size[0] / spare)), max(1, int(size[1] / spare))))
            step = 1 << round(np.log2(max(size) / max(file.size)))
        return _from_pillow(file, size, step)


def check_picture(path: str | os.PathLike[str]) -> None:
    """Refuses a file that does not start like a picture, without decoding it."""
    with _open(path):
        pass


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles a sideways one.
    with (
        _named_errors(os.fspath(path)),
        Path(path).open("rb") as stream,
        Image.open(stream, formats=FORMATS) as file,
    ):
        _check_size(*file.size)
        yield file


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}", error.reason) from None
    except Image.DecompressionBombError:
        raise BadInput(f"{name}: {_too_large()}", "picture_too_large") from None
    except UnidentifiedImageError:
        raise BadInput(
            f"{name}: not a picture in a known format ({', '.join(FORMATS)})", "not_a_picture"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise BadInput(f"{name}: {error.strerror}", "unreadable") from error
        message = f"{name}: the picture is cut short or damaged ({error})"
        raise BadInput(message, "picture_damaged") from error


def _too_large() -> str:
    return f"too large: the limits are {MOST_PIXELS // 10**6} megapixels and {LONGEST_SIDE} a side"


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise BadInput(f"{width} x {height} pixels is {_too_large()}", "picture_too_large")
    if width * height == 0:
        raise BadInput("the picture has no pixels", "not_a_picture")


def _from_pillow(image: Image.Image, full_size: tuple[int, int], step: int) -> Picture:
    image.load()  # A TIFF turns itself upright here, and drops its tag.
    grey = _grey(image)
    origin = [(step - 1) / 2] * 2
    if upright := _UPRIGHT.get(image.getexif().get(_ORIENTATION_TAG, 1)):
        turn, reverses = upright
        grey = grey.transpose(turn)
        sideways = image.getexif()[_ORIENTATION_TAG] > 4
        # The last block of a reduced picture is partial, and reversing an axis puts it first.
        for axis, side in enumerate(full_size[::-1] if sideways else full_size):
            origin[axis] -= reverses[axis] * (-side % step)
    return Picture(np.asarray(grey), step, (origin[0], origin[1]))


def _load_deep_colour(file: Image.Image, path: str | os.PathLike[str]) -> None:
    """Pillow keeps the high bytes of 16-bit colour, which are all but empty for 10-bit data.

    Told that the byte order is the other one, it keeps the low bytes.
    """
    high = np.asarray(file)[..., :3]
    if high.max() >= 1 << 6:
        return

    def swapped(mode: str) -> str:
        return mode[:-1] + ("L" if mode[-1] == "B" else "B")

    with _open(path) as again:
        for place, tile in enumerate(again.tile):
            mode: Any = tile.args
            mode = swapped(mode) if isinstance(mode, str) else (swapped(mode[0]), *mode[1:])
            again.tile[place] = tile._replace(args=mode)
        levels = high.astype(np.uint16) << 8 | np.asarray(again)[..., :3]
    file.paste(Image.fromarray(_eight_bits(levels)))


def _grey(image: Image.Image) -> Image.Image:
    """Alpha is ignored."""
    if image.mode == "L":
        return image
    if image.mode == "F" or image.mode.startswith("I"):
        levels = np.asarray(image)
        if image.mode == "F" and np.isfinite(levels).all() and levels.max() > 1 + _OVERSHOOT:
            levels = np.rint(levels).clip(0, 1 << 16).astype(np.int32)  # Pillow counts to 255.
        return Image.fromarray(_eight_bits(levels))
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.mode in ("P", "RGBa", "La") and image.has_transparency_data:
        image = image.convert("LA" if image.mode == "La" else "RGBA")
    return image.convert("L")


def _from_array(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.ndim != 2 and (array.ndim != 3 or not 1 <= array.shape[2] <= 4):
        raise BadInput(
            "a picture array is height x width, or height x width x 3 for RGB, "
            f"but this one has the shape {array.shape}",
            "not_a_picture",
        )
    _check_size(array.shape[1], array.shape[0])
    if array.ndim == 3:
        array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    return _eight_bits(array)


def _eight_bits(levels: NDArray[Any]) -> NDArray[np.uint8]:
    if levels.dtype == np.uint8:
        return levels
    if levels.dtype.kind not in "fiu":
        raise BadInput(f"a picture holds integers or floats, not {levels.dtype}", "not_a_picture")
    low, high = levels.min(), levels.max()
    floating = levels.dtype.kind == "f"
    if floating and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return np.asarray(np.rint(levels.clip(0, 1).astype(np.float32) * 255), np.uint8)
    if floating or low < 0 or high >= 1 << 16:
        expected = "a float picture runs from 0 to 1" if floating else "pixels run from 0 to 65535"
        raise BadInput(f"{expected}, but these run from {low:g} to {high:g}", "not_a_picture")
    # Sensors leave 10, 12 or 14 bits at the bottom of 16, and the file does not say which.
    depth = next(bits for bits in (8, 10, 12, 14, 16) if int(high) < 1 << bits)
    return np.asarray(levels >> (depth - 8), np.uint8)
