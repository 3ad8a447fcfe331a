"""The section that turns raw scores into rates."""

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.container import array, numbers

DECADES = np.arange(19) / 2  # Knot k is the raw score that one stranger in 10^DECADES[k] reaches.
_LARGEST = 2**30 - len(DECADES)


def calibration_section(knots: NDArray[np.float64], measured: float) -> bytes:
    """`knots` is [with map, code alone][site of 1, 2, 4 ... people][DECADES]. Rates rarer than
    one in 10^`measured` are marked as extrapolated."""
    whole = np.maximum.accumulate(np.ceil(knots).clip(-_LARGEST, _LARGEST), axis=2)
    rising = whole + np.arange(len(DECADES))
    return numbers(round(measured * 65536), knots.shape[1]) + array(rising, "<i4")


def placeholder_section() -> bytes:
    """Lets a model give raw scores before it is calibrated. It accepts nobody."""
    return calibration_section(np.full((2, 1, len(DECADES)), float(_LARGEST)), 0)
