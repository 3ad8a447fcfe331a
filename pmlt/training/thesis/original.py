"""The float original of a thesis model, which `pmlt check` holds the export against."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.thesis import NAT
from pmlt.thesis.model import Model


class Original:
    """Floating point from the Gabor bank on."""

    def __init__(self, path: Path) -> None:
        self.model = Model.load(path)

    def describe(self, crops: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        return list(self.model.features.maps(np.asarray(crops)))

    def raw_scores(
        self, probes: list[NDArray[np.float32]], references: list[NDArray[np.float32]]
    ) -> NDArray[np.float64]:
        return self.model.scores(np.stack(probes), np.stack(references)) * NAT
