import itertools

import numpy as np
import pytest

import pmlt
from pmlt.turbo import Hmm, Schedule


def enumerate_chain(evidence, transitions, start):
    length, states = evidence.shape
    single, double = np.zeros((length, states)), np.zeros((length - 1, states, states))
    for path in itertools.product(range(states), repeat=length):
        steps = range(length - 1), path[:-1], path[1:]
        weight = start[path[0]] * evidence[range(length), path].prod() * transitions[steps].prod()
        single[range(length), path] += weight
        double[steps] += weight
    total = single[0].sum()
    return np.log(total), single / total, double / total


def random_model(rng, rows, columns, states):
    shapes = (rows, columns - 1, states), (rows - 1, columns, states), rows, columns
    return Hmm(*(rng.dirichlet(np.ones(states), shape) for shape in shapes))


@pytest.mark.parametrize(
    ("rows", "columns", "states", "annealing"), [(3, 4, 3, 1), (4, 3, 3, 0.25), (2, 9, 2, 1)]
)
def test_passes_equal_enumerated_paths(rows, columns, states, annealing):
    rng = np.random.default_rng(rows)
    hmm, logs = random_model(rng, rows, columns, states), rng.normal(size=(rows, columns, states))
    result = hmm.infer(logs, Schedule(4, annealing=annealing))
    tables = [(hmm.horizontal, hmm.row_starts), (hmm.vertical.swapaxes(0, 1), hmm.column_starts)]
    posterior = np.ones_like(logs)
    for number, power in enumerate([1, annealing, (annealing + 1) / 2, 1]):
        axis = number % 2
        prior = posterior**power / (posterior**power).sum(2, keepdims=True)
        chains = map(enumerate_chain, (np.exp(logs) * prior).swapaxes(0, axis), *tables[axis])
        totals, single, double = map(np.array, zip(*chains, strict=True))
        before, posterior = posterior, single.swapaxes(0, axis)
        if number >= 2:
            assert result.log_likelihoods[axis] == pytest.approx(totals.sum())
            assert result.posteriors[axis] == pytest.approx(posterior)
            assert result.transitions[axis] == pytest.approx(double.swapaxes(0, axis))
    forth, back = (posterior * np.log(posterior / before)), (before * np.log(before / posterior))
    assert result.divergences[-1] == pytest.approx((forth + back).sum())


def test_the_joint_multiplies_every_factor():
    hmm = Hmm([[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [0.2, 0.8]], [0.25, 0.75])
    emissions = np.arange(1, 9).reshape(2, 2, 2) / 10
    expected = (0.1 * 0.4 * 0.6 * 0.8) * (0.1 * 0.7) * (0.4 * 0.8) * (0.25 * 0.75) * 0.5**2
    assert hmm.log_joint(np.log(emissions), [[0, 1], [1, 1]]) == pytest.approx(np.log(expected))


def test_decoding_repairs_flipped_bits_and_stops_early():
    picture = np.kron([[0, 1], [1, 0]], np.ones((8, 8), int))
    seen = picture.copy()
    seen[2::4, 2::4] ^= 1
    stay = [[0.85, 0.15], [0.15, 0.85]]
    logs = np.log(np.where(seen[..., None] == [0, 1], 0.8, 0.2))
    result = Hmm(stay, stay).infer(logs, Schedule(200, tolerance=1e-6))
    assert np.array_equal(result.states, picture)
    assert len(result.divergences) < 50 and result.divergences[-1] < 1e-5


def test_reestimation_recovers_transitions():
    rng = np.random.default_rng(0)
    truth = np.array([[0.9, 0.1], [0.3, 0.7]])
    states = np.zeros((60, 100), int)
    for x in range(1, 100):
        states[:, x] = rng.random(60) < truth[states[:, x - 1], 1]
    logs = -(((states + rng.normal(0, 0.15, states.shape))[..., None] - [0, 1]) ** 2) / 0.045
    flat = np.full((2, 2), 0.5)
    hmm = Hmm(flat, flat, flat[0])
    for _ in range(3):
        hmm = hmm.reestimated([hmm.infer(logs, Schedule(2))])
    assert hmm.horizontal == pytest.approx(truth, abs=0.03)
    assert hmm.vertical == pytest.approx(np.array([[0.75, 0.25]] * 2), abs=0.04)
    assert hmm.row_starts == pytest.approx([1, 0], abs=0.01) and hmm.column_starts is None


def test_a_chain_with_no_path_scores_very_low():
    logs = np.array([[[0, -np.inf], [-np.inf, 0]]] * 2)
    result = Hmm(np.eye(2), np.eye(2)).infer(logs, Schedule(3))
    assert -1e4 < result.log_likelihoods[0] < -400
    assert np.isfinite([*result.posteriors]).all() and np.isfinite(result.transitions[0]).all()


@pytest.mark.parametrize(
    ("hmm", "logs", "words"),
    [
        (Hmm(np.eye(2), np.eye(2)), np.zeros((3, 3)), "rows x columns x states"),
        (Hmm(np.eye(2), np.eye(2)), np.full((3, 3, 2), np.nan), "NaN"),
        (Hmm(np.eye(2), np.eye(2)), np.full((3, 3, 2), -np.inf), "finite"),
        (Hmm(np.eye(3), np.eye(2)), np.zeros((3, 3, 2)), "horizontal"),
        (Hmm(np.eye(2), -np.eye(2)), np.zeros((3, 3, 2)), "vertical"),
        (Hmm(np.eye(2), 2 * np.eye(2)), np.zeros((3, 3, 2)), "at most 1"),
    ],
)
def test_bad_input_is_named(hmm, logs, words):
    with pytest.raises(pmlt.Error, match=words):
        hmm.infer(logs)
