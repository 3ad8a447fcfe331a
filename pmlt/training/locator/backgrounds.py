"""Reads a folder of pictures without faces."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pmlt.data.faces import LeftOut
from pmlt.data.pictures import read_picture
from pmlt.errors import BadInput

HELD_OUT_ONE_IN = 8
_SHORTER_SIDE = 480  # The locator never sees a background in more detail than this.


def read_backgrounds(folder: Path) -> tuple[list[NDArray[np.uint8]], list[LeftOut]]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder", "unreadable")
    pictures, left_out = [], []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        try:
            pixels = read_picture(path).pixels
        except BadInput as error:
            left_out.append(LeftOut.because(path, error))
            continue
        factor = max(1, min(pixels.shape) // _SHORTER_SIDE)
        pictures.append(np.asarray(Image.fromarray(pixels).reduce(factor)))
    if len(pictures) < HELD_OUT_ONE_IN:
        raise BadInput(
            f"a locator needs at least {HELD_OUT_ONE_IN} pictures without a face, "
            f"but {folder} has {len(pictures)}",
            "too_little_data",
        )
    return pictures, left_out
