"""The Bayesian intra-personal criterion (thesis 3.2.6 and 5.7.3), the thesis's baseline."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pmlt.errors import BadInput
from pmlt.thesis.features import Maps
from pmlt.thesis.mapping import Floats, Pairs
from pmlt.thesis.subspace import principal_axes

MOST_SAMPLES = 2000  # Time grows with their square.


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A Gaussian about zero with a few axes of its own, and one variance elsewhere (3.22)."""

    axes: NDArray[np.float32]
    variances: Floats
    residual: float

    @classmethod
    def fit(cls, samples: NDArray[Any], features: int) -> "Gaussian":
        axes, variances = principal_axes(samples, features)
        if len(variances) <= features:
            raise BadInput(f"BIC with {features} features needs more samples than that")
        # The samples show only the first eigenvalues. The rest are taken to be a / i (5.52).
        ranks = np.arange(1, samples.shape[1] + 1)
        seen = len(variances)
        tail = (ranks[:seen] * variances).mean() / ranks[seen:]
        residual = (variances[features:].sum() + tail.sum()) / (len(ranks) - features)
        return cls(axes, variances[:features], float(residual))

    def log_densities(self, probes: NDArray[np.float32], means: NDArray[np.float32]) -> Floats:
        """Probes x means."""
        centre = means.mean(0)  # Small numbers keep float32 products accurate.
        probes, means = probes - centre, means - centre
        stretch = np.sqrt(1 / self.residual - 1 / self.variances)
        inside = _squared_distances(probes @ self.axes.T * stretch, means @ self.axes.T * stretch)
        distances = _squared_distances(probes, means) / self.residual - inside
        outside = self.axes.shape[1] - len(self.axes)
        volume = np.log(2 * np.pi * self.variances).sum()
        return np.asarray(-(distances + volume + outside * np.log(2 * np.pi * self.residual)) / 2)


@dataclass(frozen=True, eq=False)
class Bic:
    same_person: Gaussian
    strangers: Gaussian  # of differences, for R-norm
    everyone: Gaussian  # about the mean, for G-norm
    mean: NDArray[np.float32]

    @classmethod
    def fit(
        cls,
        faces: Maps,
        same_person: Pairs,
        strangers: Pairs,
        features: tuple[int, int, int] = (50, 50, 50),
    ) -> "Bic":
        """`features` are for the three Gaussians in order. A pair's order does not matter.

        With more for the strangers, their residual can be the smaller, and R-norm then rewards
        distance.
        """

        def differences(pairs: Pairs) -> NDArray[np.float32]:
            pairs = np.unique(np.sort(pairs), axis=0)
            pairs = pairs[:: -(-len(pairs) // MOST_SAMPLES)]
            return _vectors(faces[pairs[:, 0]]) - _vectors(faces[pairs[:, 1]])

        vectors = _vectors(faces[:: -(-len(faces) // MOST_SAMPLES)])
        mean = vectors.mean(0, keepdims=True)
        return cls(
            Gaussian.fit(differences(same_person), features[0]),
            Gaussian.fit(differences(strangers), features[1]),
            Gaussian.fit(vectors - mean, features[2]),
            mean,
        )

    def scores(
        self, probes: Maps, references: Maps, norm: Literal["none", "r", "g"] = "g"
    ) -> Floats:
        """Probes x references, in nats."""
        rows, columns = _vectors(probes), _vectors(references)
        scores = self.same_person.log_densities(rows, columns)
        if norm == "r":
            return scores - self.strangers.log_densities(rows, columns)
        if norm == "g":
            return scores - self.everyone.log_densities(rows, self.mean)
        if norm != "none":
            raise BadInput(f"BIC's normalisation is none, r or g, not {norm!r}")
        return scores


def _vectors(maps: Maps) -> NDArray[np.float32]:
    return np.asarray(maps.reshape(len(maps), -1), np.float32)


def _squared_distances(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    lengths = (a * a).sum(1, dtype=np.float64)[:, None] + (b * b).sum(1, dtype=np.float64)
    return np.asarray(lengths - 2 * a @ b.T)
