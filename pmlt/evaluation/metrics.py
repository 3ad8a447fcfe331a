"""Error rates as pure functions. A comparison matches when its score is at or above a threshold."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]


class Curve(NamedTuple):
    """Both errors at rising thresholds along the last axis. The last threshold accepts nothing."""

    fmr: Floats
    fnmr: Floats

    @classmethod
    def of(cls, genuine: ArrayLike, impostor: ArrayLike) -> "Curve":
        """A NaN is a false non-match among `genuine`, and no comparison among `impostor`."""
        genuine, impostor = np.asarray(genuine), np.asarray(impostor)
        edges = thresholds(genuine)
        return cls(share_from(impostor[~np.isnan(impostor)], edges), share_below(genuine, edges))

    def eer(self) -> Floats:
        """The lowest rate to which one threshold holds both errors."""
        return np.asarray(np.maximum(self.fmr, self.fnmr).min(-1))

    def fnmr_at_fmr(self, rate: float) -> Floats:
        """At the most lenient threshold whose false matches do not exceed `rate`."""
        lowest = np.where(self.fmr <= rate, self.fnmr, np.inf).min(-1)
        return np.where(np.isfinite(lowest), lowest, np.nan)


class Costs(NamedTuple):
    """The decision cost function of thesis equation 2.1, counted in false rejections."""

    false_accept: float = 1000.0
    impostor_share: float = 0.01

    def of(self, fmr: Floats, fnmr: Floats) -> Floats:
        return (1 - self.impostor_share) * fnmr + self.false_accept * self.impostor_share * fmr


def thresholds(genuine: NDArray[np.floating]) -> Floats:
    """Between two genuine scores, raising a threshold only helps. So these are the best ones."""
    return np.append(np.unique(genuine[np.isfinite(genuine)]).astype(np.float64), np.inf)


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """NaN where there is no whole."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.divide(part, whole, dtype=np.float64))


def share_from(scores: NDArray[np.floating], edges: Floats) -> Floats:
    return share(len(scores) - _count_below(scores, edges), len(scores))


def share_below(scores: NDArray[np.floating], edges: Floats) -> Floats:
    return share(_count_below(scores, edges), len(scores))


def _count_below(scores: NDArray[np.floating], edges: Floats) -> Indices:
    return np.searchsorted(np.sort(np.fmax(scores, -np.inf)), edges)


class McNemar(NamedTuple):
    only_first: int  # trials that the first system got right and the second wrong
    only_second: int
    p: float  # exact and two-sided, if the trials are independent
    p_by_person: float  # with each person as one unit


def mcnemar(first: ArrayLike, second: ArrayLike, people: ArrayLike) -> McNemar:
    """Whether two systems differ, from which trials each got right and whose trials they were."""
    from scipy.special import bdtr, chdtrc

    gains = np.asarray(first, np.int64) - np.asarray(second, np.int64)
    wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
    exact = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    # McNemar's statistic over each person's net gain. With one trial each it is the usual one.
    nets = np.bincount(np.unique(people, return_inverse=True)[1], gains)
    clustered = float(chdtrc(1, nets.sum() ** 2 / (nets**2).sum())) if nets.any() else 1.0
    return McNemar(wins, losses, exact, max(exact, clustered))
