"""The raw score that strangers reach at each rate, from a limited sample of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from pmlt.modelfile.calibration import DECADES

_EXCEEDANCES = 10  # pairs of people that must lie beyond a rate for it to count as measured
_RESAMPLES = 60
_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Strangers:
    """Raw scores between different people, with the numbers of the two people."""

    scores: NDArray[np.float64]
    first: NDArray[np.int64]
    second: NDArray[np.int64]

    def people(self) -> int:
        return len(np.union1d(self.first, self.second))

    def measured_decades(self) -> float:
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        pairs = len(np.unique(low * (high.max() + 1) + high))
        return float(max(np.log10(pairs / _EXCEEDANCES), 0.75))


def knots(strangers: Strangers, rng: np.random.Generator) -> NDArray[np.float64]:
    """A score for each of DECADES, on the safe side: the fewer the people, the higher.

    Measured rates are quantiles. Beyond them the scores rise in a straight line against the
    quantiles of Student's t, with the slope of the last stretch that was measured. Each knot is an
    upper confidence bound over resampled people.
    """
    order = np.argsort(-strangers.scores)
    scores, first, second = strangers.scores[order], strangers.first[order], strangers.second[order]
    measured = strangers.measured_decades()
    rates = np.minimum(10.0 ** -np.append(DECADES, [max(measured - 1.5, 0.3), measured]), 0.999)
    deviations = stats.t.isf(rates, strangers.people() - 1)
    reach = (deviations[:-2] - deviations[-1]) / (deviations[-1] - deviations[-2])

    samples = []
    for _ in range(_RESAMPLES):
        weights = rng.exponential(size=max(first.max(), second.max()) + 1)
        above = np.cumsum(weights[first] * weights[second])
        quantiles = scores[np.searchsorted(above, rates * above[-1])]
        extended = quantiles[-1] + reach * (quantiles[-1] - quantiles[-2])
        samples.append(np.where(reach > 0, extended, quantiles[:-2]))
    return np.asarray(np.quantile(samples, _CONFIDENCE, axis=0))
