"""The sections LOCR and QUAL (docs/format/locator.md)."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.container import array, numbers
from pmlt.modelfile.front import crop_section

# Where the refiner expects the five landmarks in a 128 px crop.
SHAPE = np.array([[42, 45], [86, 45], [64, 70], [45.75, 96], [82.25, 96]])
CENTRE = np.array([64, 66])  # the middle of the refiner's patch in that crop
SPAN = 44  # between the eyes of SHAPE
FACE_WIDTH = 100  # in that crop
PATCH = 40  # the side of the refiner's patch
SHRINK = 3  # crop pixels for each pixel of the patch
CELL = 4  # pixels from one proposal to the next
USUAL_SPAN = 9  # The proposer gives a face's span in pixels, less this.
STEPS = 8  # Both networks count their results in eighths.


def locator_section(proposer: bytes, refiner: bytes, logits: tuple[float, float, float]) -> bytes:
    """`logits` are the least that the proposer, the first look and the last look must give."""
    return crop_section(SHAPE) + array(np.array(logits) * STEPS, "<i4") + proposer + refiner


@dataclass(frozen=True)
class Limits:
    """The worst that a face may measure, in the units of pmlt.Quality."""

    eye_distance: float
    highlights: float
    shadows: float
    blur: float
    turn: float
    confidence: float
    typicality: float

    def pack(self) -> bytes:
        return array(np.array(astuple(self)) * (256, 1, 1, 256, 1, 1, 256), "<i4")


@dataclass(frozen=True)
class Mixture:
    """Gaussians with diagonal covariance over the refiner's feature bytes."""

    offsets: NDArray[np.float64]  # each one's log density at its mean, with its weight
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]  # at least 2

    def log_densities(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """Samples x components."""
        precisions = self.deviations**-2
        distances = features**2 @ precisions.T - 2 * features @ (self.means * precisions).T
        return np.asarray(self.offsets - (distances + (self.means**2 * precisions).sum(1)) / 2)

    def pack(self) -> bytes:
        return b"".join(
            [
                numbers(*self.means.shape),
                array(self.offsets * 256, "<i4"),
                array(self.means, "u1"),
                array(256 / self.deviations, "u1"),
            ]
        )


def quality_section(recognition: Limits, enrolment: Limits, background: Mixture) -> bytes:
    return recognition.pack() + enrolment.pack() + background.pack()
