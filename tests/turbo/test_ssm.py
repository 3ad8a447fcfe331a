import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import pmlt
from pmlt.turbo import Schedule, Ssm
from tools.benchmarks import turbo as experiments


def condition(seen, noise, gain, steps, gains, start, prior=None):
    """One chain as a joint Gaussian. A prior is one more observation of each state."""
    length = len(seen)
    innovations = np.eye(length) - np.diag(gains, -1)
    spread = np.linalg.inv(innovations)
    covariance = spread @ np.diag([start, *steps]) @ spread.T
    look = np.diag(gain)
    if prior is not None:
        seen, noise, look = (
            np.r_[seen, prior[0]],
            np.r_[noise, prior[1]],
            np.r_[look, np.eye(length)],
        )
    total = look @ covariance @ look.T + np.diag(noise)
    weights = covariance @ look.T @ np.linalg.inv(total)
    mean, covariance = weights @ seen, covariance - weights @ look @ covariance
    squares = (innovations @ mean) ** 2 + np.diag(innovations @ covariance @ innovations.T)
    return multivariate_normal(cov=total).logpdf(seen), mean, np.diag(covariance), squares[1:]


def test_passes_equal_gaussian_conditioning():
    rng = np.random.default_rng(0)
    shapes = (3, 5), (3, 4), (2, 5), (3, 5), (3, 4), (2, 5), 3, 5
    ssm, seen = Ssm(*(rng.uniform(0.5, 1.5, shape) for shape in shapes)), rng.normal(size=(3, 5))
    result = ssm.infer(seen, Schedule(2, annealing=0.5))
    rows = seen, ssm.noise, ssm.gain, ssm.horizontal, ssm.horizontal_gain, ssm.row_starts
    first = list(map(np.array, zip(*map(condition, *rows), strict=True)))
    columns = seen, ssm.noise, ssm.gain, ssm.vertical, ssm.vertical_gain, ssm.column_starts
    priors = zip(first[1].T, first[2].T / 0.5, strict=True)
    chains = map(condition, *(table.T for table in columns), priors)
    second = [np.array(part).T for part in zip(*chains, strict=True)]
    for axis, (totals, means, variances, squares) in enumerate([first, second]):
        assert result.log_likelihoods[axis] == pytest.approx(totals.sum())
        assert result.means[axis] == pytest.approx(means)
        assert result.variances[axis] == pytest.approx(variances)
        assert result.squared_steps[axis] == pytest.approx(squares)


def test_the_joint_multiplies_every_factor():
    seen, q = np.array([[1.0, 2], [3, 5]]), np.array([[0.5, 1], [2, 1.5]])
    expected = norm(2 * q, 1).logpdf(seen).sum() + norm(0, 4).logpdf(q[0]).sum()
    expected += norm(0.5 * q[:, 0], 2).logpdf(q[:, 1]).sum() + norm(q[0], 3).logpdf(q[1]).sum()
    ssm = Ssm(1, 4, 9, gain=2, horizontal_gain=0.5, column_starts=16)
    assert ssm.log_joint(seen, q) == pytest.approx(expected)


def test_reestimation_recovers_the_steps():
    rng = np.random.default_rng(0)
    rows = [rng.normal(0, deviation, 3000).cumsum() for deviation in (0.5, 2)]
    ssm = Ssm(1e-3, np.ones((2, 1)), 1.0)
    for _ in range(3):
        ssm = ssm.reestimated([ssm.infer(rows, Schedule(2))])
    assert ssm.horizontal[:, 0] == pytest.approx([0.25, 4], rel=0.1)


def test_the_continuous_experiment_against_the_linear_solve():
    schedules = Schedule(2), Schedule(50), Schedule(50, annealing=0.01)
    few, many, annealed = (experiments.continuous(1.0, 2, schedule) for schedule in schedules)
    assert 0 < annealed < many / 2 < few / 4
    assert abs(experiments.continuous(1.0, 2, Schedule(200, extrinsic=True))) < 1e-6


def test_the_discrete_experiment_against_the_best_path():
    schedules = Schedule(2), Schedule(20), Schedule(20, extrinsic=True)
    few, many, extrinsic = (experiments.discrete(0.2, 10, schedule) for schedule in schedules)
    assert 0 <= extrinsic < many < few


def test_the_experiment_s_best_path_is_the_best_of_all():
    logs = np.random.default_rng(1).normal(size=(3, 3, 2))
    grids = np.indices((2,) * 9).reshape(3, 3, -1).transpose(2, 0, 1)
    best = max(experiments.BITS.log_joint(logs, grid) for grid in grids)
    assert experiments.best_log_joint(logs) == pytest.approx(best)


@pytest.mark.parametrize(
    ("ssm", "words"),
    [(Ssm(0, 1, 1), "noise"), (Ssm(1, np.inf, 1), "infinite"), (Ssm(1, 1, [1, 1]), "vertical")],
)
def test_bad_input_is_named(ssm, words):
    with pytest.raises(pmlt.Error, match=words):
        ssm.infer(np.zeros((3, 3)))
