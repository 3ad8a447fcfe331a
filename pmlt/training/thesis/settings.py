"""What can be chosen when training the thesis recipe (docs/thesis.md)."""

from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from pmlt.errors import BadInput
from pmlt.modelfile.front import GRID, Bank
from pmlt.thesis.layout import Layout

# Eyes, nose tip and mouth corners in the crop.
_SHAPES = {
    "five-point": [[39, 44], [89, 44], [64, 72.5], [43.25, 102], [84.75, 102]],
    "published": [[32, 27.5], [96, 27.5], [64, 64], [37.5, 101.5], [90.5, 101.5]],
}
_RANGES = {
    "seed": (0, 2**63),
    "pairs": (4, 10**6),
    "light_pairs": (0, 10**6),
    "scales": (1, 8),
    "orientations": (2, 16),
    "lowest": (0.05, 1.0),
    "highest": (0.1, 1.8),
    "across": (1, 16),
    "spacing": (1, GRID),
    "radius": (0, 3),
    "reach": (0, 6),
    "passes": (2, 16),
    "gaussians": (1, 16),
    "least_slope": (0.0, 1.0),
    "least_deviation": (4.0, 64.0),  # The engine's formats rely on the lower bound.
    "first_iterations": (1, 1000),
    "iterations": (1, 1000),
    "split": (1e-4, 1.0),
    "prune": (0.0, 0.5),
    "light_rounds": (1, 8),
    "light_passes": (2, 16),
    "light_iterations": (0, 1000),
    "cohort": (1, 1024),
    "anchors": (0, 32),
    "eigenvectors": (1, 1000),
    "sharpness": (1e-4, 0.5),
    "shortlist": (0.001, 1.0),
}


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    pairs: int = 3000  # of one person's pictures, at most
    light_pairs: int = 600  # more, from people whose pictures differ in `condition`

    crop: Literal["five-point", "published"] = "five-point"
    features: Literal["normalised", "published"] = "normalised"
    log: bool = True
    scales: int = 4
    orientations: int = 6
    lowest: float = np.pi / 16  # radians a pixel; pi / 24 as published
    highest: float = 0.55 * np.pi  # pi / 3 as published

    across: int = 7
    spacing: int = 4  # in cells of 4 pixels, as are the next two
    radius: int = 2  # 0 is rigid matching
    reach: int = 2
    passes: int = 3

    gaussians: int = 16
    mean: Literal["additive", "affine"] = "affine"
    # Left free, a large mixture explains the probe by itself, and learns to ignore the template.
    least_slope: float = 0.4
    least_deviation: float = 22.0  # feature levels. Narrower Gaussians magnify rounding noise.
    mixtures: Literal["position", "face"] = "position"
    transitions: Literal["general", "separable", "parametric"] = "general"
    tying: Literal["symmetry", "none", "face"] = "symmetry"
    first_iterations: int = 4
    iterations: int = 4  # after each split; 12 as published
    split: float = 0.2  # deviations; 0.01 as published
    prune: float = 0.04  # A shift or a step with a lower share is dropped.

    lighting: bool = False
    light_training: Literal["mixed", "published"] = "mixed"
    light_rounds: int = 2  # 3 as published
    light_passes: int = 4  # 10 as published
    light_iterations: int = 3

    norm: Literal["g", "r", "cohort", "none"] = "g"
    cohort: int = 32

    anchors: int = 32  # With 0, a search scores everyone in full.
    search: Literal["whitened", "published"] = "whitened"
    centroids: Literal["mled", "ml"] = "mled"
    eigenvectors: int = 50
    sharpness: float = 0.01  # of the published search
    shortlist: float = 0.115  # of a gallery

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if get_origin(field.type) is Literal and value not in get_args(field.type):
                choices = ", ".join(get_args(field.type))
                raise BadInput(f"{field.name} is {value!r}, but must be one of {choices}")
            lowest, highest = _RANGES.get(field.name, (value, value))
            if not lowest <= value <= highest:
                raise BadInput(f"{field.name} is {value}, but must be from {lowest} to {highest}")
        if self.layout().side > GRID:
            raise BadInput(f"across, spacing and radius need more than the crop's {GRID} cells")
        if self.layout().channels % 2:
            raise BadInput("scales times orientations must be even")
        if self.lowest >= self.highest:
            raise BadInput("the lowest frequency must be below the highest")
        if self.anchors == 1:
            raise BadInput("anchors is 1, but must be 0 or from 2 to 32")
        self.bank().section()

    def layout(self) -> Layout:
        reach = min(self.reach, 2 * self.radius)
        return Layout(
            self.across, self.spacing, self.radius, reach, self.scales * self.orientations
        )

    def bank(self) -> Bank:
        offset = 1.0 if self.log else None
        return Bank(self.scales, self.orientations, self.lowest, self.highest, log_offset=offset)

    def shape(self) -> NDArray[np.float64]:
        return np.array(_SHAPES[self.crop], np.float64)
