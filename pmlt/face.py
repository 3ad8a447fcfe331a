"""What the engine makes of a picture."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt import native


class Quality(NamedTuple):
    recognition: str  # "ok", or why the face cannot be recognised
    enrolment: str  # the same, but stricter
    overall: int  # 0 to 100; from 50 up, good enough to enrol
    eye_distance: float  # pixels
    highlights: int  # the grey level that a tenth of the face exceeds
    shadows: int  # the level that three quarters of it exceed
    blur: float  # the deviation of a Gaussian, in pixels of the crop
    turn: int  # degrees, roughly; positive towards the picture's right
    confidence: int  # that this is a face, 0 to 100
    typicality: float  # the log-likelihood under the background model


class Detection(NamedTuple):
    """A face that the locator found, in pixels of the upright picture."""

    landmarks: NDArray[np.float64]
    size: float
    confidence: int  # 0 to 100


@dataclass(frozen=True, eq=False, repr=False)
class Face:
    """One picture of a person, as `Engine.extract` describes it."""

    native: Any
    landmarks: NDArray[np.float64]  # in pixels of the upright picture

    @property
    def template(self) -> bytes:
        """The short code, then the map of local features. This is personal data."""
        return bytes(self.native.template())

    @property
    def crop(self) -> NDArray[np.uint8]:
        """The aligned face."""
        return np.frombuffer(self.native.crop(), np.uint8).reshape(-1, native.core().CROP_SIDE)

    @property
    def quality(self) -> Quality:
        # A large picture reaches the engine reduced.
        eye_distance = float(np.linalg.norm(self.landmarks[1] - self.landmarks[0]))
        return Quality(**self.native.quality())._replace(eye_distance=eye_distance)

    def __repr__(self) -> str:
        return f"<Face of quality {self.quality.overall}>"
