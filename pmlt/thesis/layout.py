"""Where the thesis recipe looks: a sparse grid on the probe, and a dense one on the template."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.front import GRID

CELL_PIXELS = 4


@dataclass(frozen=True)
class Layout:
    """Lengths are in cells. A map is side x side x channels."""

    across: int = 7  # positions in a row, and in a column
    spacing: int = 4
    radius: int = 2  # the longest shift along an axis
    reach: int = 2  # the longest step between neighbours' shifts
    channels: int = 24

    @property
    def positions(self) -> int:
        return self.across**2

    @property
    def edges(self) -> int:
        """The horizontal ones come first, each kind row by row."""
        return 2 * self.across * (self.across - 1)

    @property
    def side(self) -> int:
        return (self.across - 1) * self.spacing + 2 * self.radius + 1

    @property
    def window(self) -> slice:
        """The rows or columns of the Gabor bank's grid that a map keeps."""
        first = (GRID + 1 - self.side) // 2
        return slice(first, first + self.side)

    @property
    def centres(self) -> slice:
        """The rows or columns of a map that hold the positions."""
        return slice(self.radius, self.side - self.radius, self.spacing)

    def shifts(self) -> NDArray[np.int64]:
        """dy and dx of each state."""
        return _square(self.radius)

    def steps(self) -> NDArray[np.int64]:
        """dy and dx of each step."""
        return _square(self.reach)


def _square(radius: int) -> NDArray[np.int64]:
    return np.indices((2 * radius + 1,) * 2).reshape(2, -1).T - radius
