import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_curve, top_k_accuracy_score

from pmlt.evaluation import ScoreTable, scores
from pmlt.evaluation.intervals import Estimate, Resamples
from pmlt.evaluation.metrics import Costs, Curve, mcnemar

few_values = st.lists(st.integers(0, 12).map(float), min_size=1, max_size=40)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(few_values, few_values, st.sampled_from([0, 0.001, 0.1, 0.25, 1]))
def test_curve_agrees_with_scikit_learn_on_ties(genuine, impostor, rate):
    labels = [1] * len(genuine) + [0] * len(impostor)
    fmr, hits, _ = roc_curve(labels, genuine + impostor, drop_intermediate=False)
    curve = Curve.of(genuine, impostor)
    assert curve.eer() == pytest.approx(np.maximum(fmr, 1 - hits).min())
    assert curve.fnmr_at_fmr(rate) == pytest.approx(1 - hits[fmr <= rate].max())
    assert Costs(9, 0.25).of(*curve).min() == pytest.approx((0.75 * (1 - hits) + 2.25 * fmr).min())


def test_equal_error_of_two_normal_distributions():
    normal = stats.norm.ppf((np.arange(20000) + 0.5) / 20000)
    assert Curve.of(normal + 3, normal).eer() == pytest.approx(stats.norm.sf(1.5), abs=1e-4)


def test_empty_input_gives_no_figure():
    for curve in (Curve.of([], [1.0]), Curve.of([1.0], [])):
        assert np.isnan(curve.eer())
        assert np.isnan(curve.fnmr_at_fmr(0.1))


def test_a_failure_to_acquire_is_a_miss_and_no_impostor():
    table = ScoreTable([[5, 1], [np.nan, np.nan], [6, 4], [3, 3], [2, 2]], [0, 0, 1, 1, 2])
    assert table.ranks.tolist() == [1, np.inf, 2, 2, np.inf]
    assert table.rank1() == 1 / 4
    assert table.curve.fmr.tolist() == [2 / 5, 1 / 5, 1 / 5, 0]  # at 3, 4, 5 and above
    assert table.curve.fnmr.tolist() == [1 / 4, 2 / 4, 3 / 4, 1]


def simulated(random, count=40, each=8):
    """Some people are hard to recognise, and some look like everyone."""
    people = np.repeat(np.arange(count), each)
    common = random.normal(0, 0.4, count)
    table = random.normal(size=(len(people), count)) + common + common[people, None]
    table[np.arange(len(people)), people] += random.normal(2.5, 1.2, count)[people]
    return ScoreTable(table, people)


def test_blocks_on_disk_give_the_same_figures(monkeypatch):
    whole = simulated(np.random.default_rng(0))
    monkeypatch.setattr(scores, "BLOCK", 300)
    monkeypatch.setattr(scores, "_IN_MEMORY", 0)
    stored = scores.gather(np.array_split(whole.scores, 7), whole.scores.shape)
    table = ScoreTable(stored, whole.people)
    own = whole.people[:, None] == np.arange(40)
    fmr, hits, _ = roc_curve(own.ravel(), stored.ravel(), drop_intermediate=False)
    assert table.eer() == pytest.approx(np.maximum(fmr, 1 - hits).min())
    assert table.fnmr_at_fmr(0.01) == pytest.approx(1 - hits[fmr <= 0.01].max())
    for rank in (1, 5):
        assert (table.ranks <= rank).mean() == top_k_accuracy_score(whole.people, stored, k=rank)


def test_intervals_cover_the_truth_where_binomial_ones_do_not():
    true_fmr = stats.norm.sf(1.5, scale=np.sqrt(1 + 2 * 0.4**2))
    true_fnmr = stats.norm.cdf(1.5, 2.5, np.sqrt(1 + 0.8**2 + 1.2**2))
    random, draws, edge = np.random.default_rng(1), Resamples(40), np.array([1.5])
    covered = []
    for _ in range(150):
        table = simulated(random)
        (events,), trials = table.count_impostors(table.every, edge)
        drawn = draws.impostors_from(table, table.every, edge)
        fmr = Estimate.of(events / trials, drawn, trials)
        fnmr = draws.rate(table.genuine < 1.5, table.people)
        binomial = abs(fmr.value - true_fmr) < 1.96 * np.sqrt(true_fmr * (1 - true_fmr) / trials)
        covered.append([fmr.low < true_fmr < fmr.high, fnmr.low < true_fnmr < fnmr.high, binomial])
    of_fmr, of_fnmr, of_binomial = np.mean(covered, 0)
    assert 0.88 < of_fmr < 0.995
    assert 0.88 < of_fnmr < 0.995
    assert of_binomial < 0.5


@pytest.mark.parametrize("events", [0, 60])
def test_no_error_seen_still_leaves_doubt(events):
    estimate = Resamples(20).rate(np.arange(60) < events, np.arange(60) % 20)
    exact = stats.binomtest(events, 60).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(exact))


def test_mcnemar():
    first = np.repeat([True, False, True, False], [12, 3, 30, 5])
    second = np.repeat([False, True, True, False], [12, 3, 30, 5])
    apart = mcnemar(first, second, np.arange(50))
    assert apart[:2] == (12, 3)
    assert apart.p == apart.p_by_person == pytest.approx(stats.binomtest(12, 15).pvalue)
    # If one person made all of the first system's wins, they prove little.
    together = mcnemar(first, second, np.maximum(np.arange(50), 11))
    assert together.p_by_person == pytest.approx(stats.chi2.sf(9**2 / (12**2 + 3), 1))
    assert mcnemar(first, first, np.arange(50)) == (0, 0, 1, 1)
