"""What the engine makes of a picture."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt import native


class Quality(NamedTuple):
    recognition: str  # "ok", or why the face cannot be recognised
    enrolment: str  # the same, but stricter
    overall: int  # 0 to 100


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
        return Quality(**self.native.quality())

    def __repr__(self) -> str:
        return f"<Face of quality {self.quality.overall}>"
