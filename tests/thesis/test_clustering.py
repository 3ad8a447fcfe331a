import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import entropy, multivariate_normal

from pmlt.check import compare
from pmlt.thesis import clustering
from pmlt.thesis.bic import Bic, Gaussian
from pmlt.thesis.layout import Layout
from pmlt.training.thesis.baum_welch import blank

LAYOUT = Layout(across=4, spacing=1, radius=0, reach=0, channels=4)


@pytest.mark.parametrize("balance", [0, 30])
def test_agglomeration_equals_a_search_over_all_merges(balance):
    table = np.random.default_rng(0).normal(size=(14, 14)) + 5 * np.eye(14)

    def worth(groups):
        likelihood = sum(table[np.ix_(g, g)].sum(0).max() for g in groups)
        return likelihood + balance * entropy([len(g) for g in groups])

    groups = [[n] for n in range(14)]
    while len(groups) > 4:
        merges = itertools.combinations(groups, 2)
        groups = max(
            ([g for g in groups if g not in (a, b)] + [a + b] for a, b in merges), key=worth
        )
    labels, medoids = clustering.agglomerate(table, 4, balance)
    assert sorted(map(sorted, groups)) == sorted(
        np.flatnonzero(labels == c).tolist() for c in range(4)
    )
    assert set(medoids) == {g[table[np.ix_(g, g)].sum(0).argmax()] for g in groups}


@pytest.mark.parametrize("centroids", ["ml", "mled"])
def test_em_recovers_centroids_through_an_affine_mean(centroids):
    rng = np.random.default_rng(0)
    truth, labels = rng.uniform(60, 200, (3, 4, 4, 4)), np.repeat([0, 1, 2], [40, 80, 120])
    pull = 0.2 * truth[labels].mean(0)
    faces = 0.8 * truth[labels] + pull + rng.normal(0, 6, (240, 4, 4, 4))
    start = blank(LAYOUT)
    mapping = replace(
        start,
        slopes=0.8 * start.slopes,
        offsets=pull.reshape(16, 1, 4),
        variances=36 * start.slopes,
    )
    clusters = clustering.cluster(mapping, faces, 3, centroids=centroids, eigenvectors=30)
    order = np.argsort(clusters.weights)
    assert clusters.weights[order] == pytest.approx([1 / 6, 2 / 6, 3 / 6], abs=1e-3)
    assert np.sqrt(((clusters.centroids[order] - truth) ** 2).mean()) < 2
    assigned = clusters.assign(faces)
    assert np.array_equal(assigned[:, order], labels[:, None] == [0, 1, 2])
    assert clusters.assign(faces, 0).all()
    compared = clustering.sharing_a_cluster(assigned[[0, 50]], assigned)
    assert clustering.binning(compared, np.array([1, 2])) == (0.25, 0.5)


def test_mled_stays_in_its_subspace():
    faces = np.random.default_rng(0).uniform(90, 160, (30, 4, 4, 4))
    clusters = clustering.cluster(blank(LAYOUT), faces, 5, eigenvectors=2, iterations=1)
    offsets = (clusters.centroids - faces.mean(0)).reshape(5, -1)
    assert np.linalg.matrix_rank(offsets, 1e-2) == 2


def test_whitened_anchors_ignore_what_varies_within_a_person():
    rng = np.random.default_rng(0)
    kinds = rng.normal(0, 1, (6, 4, 4, 4))
    mixes = np.c_[rng.normal(0, 4, (200, 4)).repeat(2, 0), rng.normal(0, 12, (400, 2))]
    faces = 128 + np.tensordot(mixes, kinds, 1) + rng.normal(0, 0.5, (400, 4, 4, 4))
    mapping = replace(blank(LAYOUT), variances=np.full((16, 1, 4), 100.0))
    clusters = clustering.Clusters(mapping, faces[:24:2], np.full(12, 1 / 12))
    published = clustering.Anchors.sharpened(clusters)
    assert published.log_posteriors(faces) == pytest.approx(clusters.log_posteriors(faces))

    def missed(anchors):
        vectors = np.exp(anchors.log_posteriors(faces[300:]))
        distances = clustering.anchor_distances(vectors[::2], vectors[1::2])
        return clustering.binning(clustering.nearest(distances, 3), np.arange(50)).error

    assert missed(published) > 0.5
    assert missed(clustering.Anchors.whitened(clusters, faces, np.arange(300).reshape(-1, 2))) < 0.1


def test_anchor_distances():
    p, q = np.array([[0.5, 0.5]]), np.array([[0.1, 0.9], [0.5, 0.5]])
    expected = {
        "divergence": entropy(p[0], q[0]) + entropy(q[0], p[0]),
        "l1": 0.8,
        "l2": 0.32**0.5,
        "cosine": 1 - 0.5 / (0.5 * 0.82) ** 0.5,
    }
    for metric, distance in expected.items():
        distances = clustering.anchor_distances(p, q, metric)
        assert distances[0] == pytest.approx([distance, 0], abs=1e-12)
        assert clustering.nearest(distances, 1).tolist() == [[False, True]]


def test_bic_s_density_is_that_of_its_full_covariance():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(10, 16)) * np.arange(16, 0, -1)
    gaussian = Gaussian.fit(samples, 3)
    values, vectors = np.linalg.eigh(samples.T @ samples / 10)
    values, vectors = values[::-1], vectors[:, ::-1]
    tail = (np.arange(1, 11) * values[:10]).mean() / np.arange(11, 17)
    values[3:] = np.r_[values[3:10], tail].mean()
    probes, means = rng.normal(50, 5, (2, 4, 16)).astype(np.float32)
    expected = multivariate_normal(cov=vectors * values @ vectors.T).logpdf(probes[:, None] - means)
    assert gaussian.log_densities(probes, means) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("norm", ["none", "r", "g"])
def test_bic_ignores_what_varies_within_a_person(norm):
    rng = np.random.default_rng(0)
    nuisance = rng.normal(0, 20, (2, 64))
    faces = rng.normal(0, 3, (80, 64)).repeat(2, 0) + rng.normal(size=(160, 2)) @ nuisance
    faces += rng.normal(size=faces.shape)
    pairs = np.arange(120).reshape(-1, 2)
    bic = Bic.fit(faces[:120], pairs, np.roll(pairs, 1), (2, 4, 4))
    probes, references = faces[120::2], faces[121::2]
    assert (((probes[:, None] - references) ** 2).sum(2).argmin(1) == range(20)).mean() < 0.5
    assert (bic.scores(probes, references, norm).argmax(1) == range(20)).all()


def test_check_counts_the_decisions_that_differ():
    original = np.random.default_rng(0).normal(size=(200, 20)) * 100
    people = np.arange(200) % 20
    original[range(200), people] = 1000
    exported = original.copy()
    assert compare(exported, original, people, 990).failures() == []
    exported[range(5), range(5)] = 980
    assert compare(exported, original, people, 990).failures() == ["owners"]
    assert compare(original + 10, original, people, 0).failures() == ["strangers"]
