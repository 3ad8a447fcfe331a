import numpy as np
import pytest
from scipy import stats

from pmlt.modelfile.calibration import DECADES
from pmlt.training import tail

DIMENSIONS = 40


def true_rates(people, seed):
    """Strangers are random directions, whose cosines follow a known beta law."""
    rng = np.random.default_rng(seed)
    codes = rng.normal(size=(people, DIMENSIONS))
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    first, second = np.tril_indices(people, -1)
    knots = tail.knots(tail.Strangers((codes[first] * codes[second]).sum(1), first, second), rng)
    half = (DIMENSIONS - 1) / 2
    return stats.beta.sf((knots + 1) / 2, half, half)


@pytest.mark.parametrize("people", [8, 20, 150])
def test_thresholds_are_never_hopeful_on_average(people):
    reached = np.mean([true_rates(people, seed) for seed in range(20)], axis=0)
    assert np.all(reached[2:] <= 1.1 * 10 ** -DECADES[2:])


def test_many_people_give_a_close_threshold_and_few_a_cautious_one():
    at = list(DECADES).index(3)
    many, few = (np.median([true_rates(n, seed)[at] for seed in range(5)]) for n in (300, 8))
    assert 0.5e-3 < many < 1e-3
    assert few < many / 10


def test_repeating_pictures_does_not_pass_for_more_people():
    first, second = np.tril_indices(46, -1)
    repeated = tail.Strangers(np.zeros(20 * len(first)), np.tile(first, 20), np.tile(second, 20))
    assert repeated.measured_decades() == pytest.approx(np.log10(1035 / 10))
