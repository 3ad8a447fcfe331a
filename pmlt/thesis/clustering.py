"""Clusters of faces under a mapping, and searches that use them (thesis chapter 7)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.special import log_softmax

from pmlt import parallel
from pmlt.errors import BadInput
from pmlt.thesis.features import Maps
from pmlt.thesis.mapping import Floats, Mapping, Pairs, batches, call_host
from pmlt.thesis.subspace import principal_axes

Metric = Literal["l1", "l2", "cosine", "divergence"]

_LEAST_SHARE = 1e-3  # A face below it does not move a centroid.
_ANCHORING = 1e-5  # A precision that holds a cell where it is if no face reaches it.
_SUBSPACE_FACES = 1000
_RIDGE = 1e-4
_LOG_SPREAD = 0.3  # nats: small, so that no posterior drowns the others


@dataclass(frozen=True, eq=False)
class Clusters:
    mapping: Mapping
    centroids: Maps
    weights: Floats

    def log_likelihoods(self, faces: Maps) -> Floats:
        """Faces x clusters: the first anchor vector of 7.5.1."""
        return self.mapping.log_likelihoods(faces, self.centroids)

    def log_posteriors(self, faces: Maps, sharpness: float = 0.01) -> Floats:
        """Faces x clusters: 7.6 raised to the power `sharpness`, and normalised again."""
        joint = self.log_likelihoods(faces) + np.log(self.weights)
        return np.asarray(log_softmax(sharpness * joint, axis=1))

    def assign(self, faces: Maps, threshold: float = 1.0) -> NDArray[np.bool_]:
        """Faces x clusters: each face's best cluster, and any with this posterior (7.12)."""
        logs = self.log_posteriors(faces, 1.0)
        with np.errstate(divide="ignore"):
            return np.asarray(logs >= np.minimum(logs.max(1, keepdims=True), np.log(threshold)))


@dataclass(frozen=True, eq=False)
class Anchors:
    """Posterior anchor vectors (7.5.1), from a linear map of the clusters' log-likelihoods."""

    clusters: Clusters
    gains: Floats  # posteriors x clusters. Adding one number to every cluster changes nothing.
    biases: Floats

    @classmethod
    def sharpened(cls, clusters: Clusters, sharpness: float = 0.01) -> "Anchors":
        """As published: `Clusters.log_posteriors`."""
        gains = sharpness * np.eye(len(clusters.weights))
        return cls(clusters, gains, sharpness * np.log(clusters.weights))

    @classmethod
    def whitened(cls, clusters: Clusters, faces: Maps, pairs: Pairs) -> "Anchors":
        """Plays down what differs within `pairs`, which are each of one person.

        Clusters form mostly by pose and light, so without this a change of either leads a search
        to the wrong people.
        """
        count = len(clusters.weights)
        centring = np.eye(count) - 1 / count
        logs = clusters.log_likelihoods(faces) @ centring
        changes = logs[pairs[:, 0]] - logs[pairs[:, 1]]
        within = changes.T @ changes / (2 * len(pairs))
        within += (_RIDGE * np.trace(within) / count + 1e-2) * np.eye(count)
        ratios, axes = eigh(np.cov(logs.T), within)
        # Each axis counts by the share of its variance that lies between people.
        axes = centring @ axes * np.sqrt(np.maximum(1 - 1 / np.maximum(ratios, 1), 1e-4))
        axes *= _LOG_SPREAD / max(np.sqrt((logs @ axes).var(0).mean()), _LOG_SPREAD)
        return cls(clusters, axes.T, -logs.mean(0) @ axes)

    def log_posteriors(self, faces: Maps) -> Floats:
        logs = self.clusters.log_likelihoods(faces) @ self.gains.T + self.biases
        return np.asarray(log_softmax(logs, axis=1))


def cluster(
    mapping: Mapping,
    faces: Maps,
    count: int = 20,
    *,
    centroids: Literal["ml", "mled"] = "mled",
    eigenvectors: int = 50,
    iterations: int = 6,
    balance: float = 100.0,
    seed_faces: int = 256,
) -> Clusters:
    """Seeds by agglomerating `seed_faces` evenly spread faces, then runs EM on them all."""
    if not 1 <= count <= min(len(faces), seed_faces):
        raise BadInput(f"{count} clusters need as many faces, but there are {len(faces)}")
    if centroids not in ("ml", "mled"):
        raise BadInput(f"centroids are 'ml' or 'mled', not {centroids!r}")
    seeds = _spread(faces, seed_faces)
    labels, medoids = agglomerate(mapping.log_likelihoods(seeds, seeds), count, balance)
    clusters = Clusters(
        mapping, seeds[medoids].astype(np.float32), np.bincount(labels) / len(seeds)
    )
    space = _Space.of(faces, eigenvectors) if centroids == "mled" else None
    for _ in range(iterations):
        shares = np.exp(clusters.log_posteriors(faces, 1.0))
        moved = move_centroids(mapping, faces, clusters.centroids, shares, space)
        clusters = Clusters(mapping, moved, (shares.sum(0) + 1e-3) / (len(faces) + 1e-3 * count))
    return clusters


def agglomerate(
    log_likelihoods: Floats, count: int, balance: float = 100.0
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each face's cluster and each cluster's medoid, from a table of probes x templates (7.3.1)."""
    faces = np.arange(len(log_likelihoods))
    labels, sizes = faces.copy(), np.ones(len(faces))
    totals = np.array(log_likelihoods, np.float64)  # clusters x candidate medoids
    own = totals.diagonal().copy()

    def costs(i: int) -> Floats:
        members = labels == i
        merged = (totals[:, members] + totals[i, members]).max(1)
        np.maximum.at(merged, labels, totals[i] + totals[labels, faces])
        a, b = sizes[i] / len(faces), np.maximum(sizes, 1) / len(faces)
        entropy = a * np.log(a) + b * np.log(b) - (a + b) * np.log(a + b)
        cost = own[i] + own - merged - balance * entropy
        return np.where((sizes > 0) & (faces != i), cost, np.inf)

    table = np.array([costs(i) for i in faces.tolist()])
    for _ in range(len(faces) - count):
        i, j = divmod(int(table.argmin()), len(faces))
        labels[labels == j] = i
        totals[i] += totals[j]
        sizes[i], sizes[j] = sizes[i] + sizes[j], 0
        own[i] = totals[i, labels == i].max()
        table[j] = table[:, j] = np.inf
        table[i] = table[:, i] = costs(i)
    alive = np.flatnonzero(sizes)
    medoids = np.where(labels == alive[:, None], totals[alive], -np.inf).argmax(1)
    return np.searchsorted(alive, labels), medoids


class _Space(NamedTuple):
    """The subspace that MLED keeps centroids in (7.27)."""

    mean: NDArray[np.float32]
    axes: NDArray[np.float32]

    @classmethod
    def of(cls, faces: Maps, count: int) -> "_Space":
        samples = _spread(faces, _SUBSPACE_FACES).reshape(-1, faces[0].size).astype(np.float32)
        mean = samples.mean(0)
        samples -= mean
        return cls(mean, principal_axes(samples, count)[0])

    def solve(self, precision: Floats, information: Floats) -> Floats:
        """7.29."""
        pull = self.axes @ (information.ravel() - precision.ravel() * self.mean)
        weights = np.linalg.solve((self.axes * precision.ravel()) @ self.axes.T, pull)
        return np.asarray(self.mean + weights @ self.axes, np.float64).reshape(precision.shape)


def move_centroids(
    mapping: Mapping, faces: Maps, centroids: Maps, shares: Floats, space: _Space | None = None
) -> Maps:
    """One EM step (7.11). `shares` is faces x centroids."""
    work = partial(_centroid_sums, mapping.tables(), faces, centroids)
    tasks = [
        (c, members, shares[members, c])
        for c in range(len(centroids))
        for members in batches(np.flatnonzero(shares[:, c] > _LEAST_SHARE))
    ]
    precisions = np.full(centroids.shape, _ANCHORING)
    informations = precisions * centroids
    for task, (precision, information) in zip(tasks, parallel.map(work, tasks), strict=True):
        precisions[task[0]] += precision[0]
        informations[task[0]] += information[0]
    if space is None:
        moved = informations / precisions
    else:
        moved = np.array(list(map(space.solve, precisions, informations)))
    return np.asarray(moved.clip(0, 255), np.float32)


def _centroid_sums(
    tables: dict[str, Any], faces: Maps, centroids: Maps, task: tuple[int, NDArray[np.intp], Floats]
) -> Any:
    c, members, shares = task
    pairs = np.stack([members, np.zeros_like(members)], 1)
    return call_host("centroid_sums", tables, faces, centroids[c : c + 1], pairs, shares)


def _spread(faces: Maps, most: int) -> Maps:
    return np.asarray(faces[np.linspace(0, len(faces) - 1, min(most, len(faces))).astype(int)])


def anchor_distances(probes: Floats, references: Floats, metric: Metric = "divergence") -> Floats:
    """Probes x references (7.5.2). The symmetric divergence needs posteriors, not their logs."""
    if metric == "divergence":
        tiny = np.finfo(float).tiny
        logs, others = np.log(np.maximum(probes, tiny)), np.log(np.maximum(references, tiny))
        own = (probes * logs).sum(1)[:, None] + (references * others).sum(1)
        return np.asarray(own - probes @ others.T - logs @ references.T)
    from scipy.spatial.distance import cdist

    names = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}
    if metric not in names:
        raise BadInput(f"the metric is {metric!r}, but must be divergence, {', '.join(names)}")
    return np.asarray(cdist(probes, references, names[metric]))


def sharing_a_cluster(
    probes: NDArray[np.bool_], references: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Probes x references to compare, from two results of `Clusters.assign`."""
    return np.asarray(probes.astype(np.float32) @ references.T.astype(np.float32) > 0)


def nearest(distances: Floats, count: int) -> NDArray[np.bool_]:
    """Probes x references to compare: each probe's `count` nearest."""
    chosen = np.zeros(distances.shape, bool)
    np.put_along_axis(chosen, distances.argsort(1, kind="stable")[:, :count], True, 1)
    return chosen


class Binning(NamedTuple):
    penetration: float  # the mean share of the references that a probe is compared with
    error: float  # the share of probes that are not compared with their own reference


def binning(compared: NDArray[np.bool_], own: NDArray[np.intp]) -> Binning:
    """`compared` is probes x references, and `own` has each probe's own column."""
    return Binning(float(compared.mean()), float(1 - compared[np.arange(len(own)), own].mean()))
