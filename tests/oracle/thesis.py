"""The thesis recipe, written from docs/format/thesis.md. It imports nothing of pmlt."""

import numpy as np
from oracle.model import Cursor, sections
from scipy.special import log_softmax, logsumexp


def square(radius):
    return [(y, x) for y in range(-radius, radius + 1) for x in range(-radius, radius + 1)]


def forward_backward(evidence, weights):
    """chains x length x states, and chains x length - 1 x from x to; all logarithms."""
    ahead, behind = evidence.copy(), np.zeros_like(evidence)
    for t in range(1, evidence.shape[1]):
        ahead[:, t] += np.logaddexp.reduce(ahead[:, t - 1, :, None] + weights[:, t - 1], 1)
        later = (evidence + behind)[:, -t, None]
        behind[:, -t - 1] = np.logaddexp.reduce(weights[:, -t] + later, 2)
    return logsumexp(ahead[:, -1], 1).sum(), log_softmax(ahead + behind, 2)


def smooth(precision, information, variance):
    """Each row's marginals, from the inverse of its whole precision matrix."""
    length = precision.shape[1]
    steps = np.diff(np.eye(length), axis=0)
    whole = precision.swapaxes(1, 2)[..., None] * np.eye(length)
    covariance = np.linalg.inv(whole + steps.T @ steps / variance[:, None, None])
    marginal = 1 / np.einsum("rcii->ric", covariance)
    return marginal, marginal * np.einsum("rcij,rjc->ric", covariance, information)


class Mapping:
    def __init__(self, cursor, model):
        self.model, n, channels = model, model.across, model.channels
        self.passes, self.rounds, self.light_passes, tied = cursor.numbers(4)
        steps, shifts = square(model.reach), square(model.radius)
        logs = cursor.array("i2", 2 if tied else 2 * n * (n - 1), len(steps)) / 128
        logs = logs.repeat(n * (n - 1), 0) if tied else logs
        table = np.full((len(logs), len(shifts), len(shifts)), -np.inf)
        for i, (y, x) in enumerate(shifts):
            for j, (v, u) in enumerate(shifts):
                if (v - y, u - x) in steps:
                    table[:, i, j] = logs[:, steps.index((v - y, u - x))]
        horizontal, vertical = np.split(table, 2)
        self.weights = (
            horizontal.reshape(n, n - 1, *table.shape[1:]),
            vertical.reshape(n - 1, n, *table.shape[1:]).swapaxes(0, 1),
        )

        count, shared, affine = cursor.numbers(3)
        mixtures, blocks = 1 if shared else n * n, -(-count // 8)

        def parameters():
            values = cursor.array("i2", mixtures, blocks, channels // 2, 8, 2).swapaxes(2, 3)
            values = values.reshape(mixtures, 1, -1, channels)
            return values.repeat(n * n // mixtures, 0)

        self.levels = cursor.array("i4", n * n)
        self.peaks = cursor.array("i2", mixtures, 1, blocks * 8)
        self.scales = parameters()
        self.slopes = parameters() if affine else self.scales
        self.offsets = parameters()
        counts, lists = cursor.array("u1", n * n), cursor.array("u1", n * n, len(shifts))
        self.allowed = np.array(
            [np.isin(range(len(shifts)), row[:c]) for row, c in zip(lists, counts, strict=True)]
        )
        self.light = cursor.array("i2", channels) / 256

    def densities(self, seen, cells):
        """positions x states x Gaussians."""
        t = ((seen[:, None, None] * self.scales + 128) >> 8) - self.offsets
        t = t - ((cells[:, :, None] * self.slopes + 128) >> 8)
        return np.maximum(self.peaks - ((t * t).sum(3) >> 6), -175 * 128) / 128

    def turbo(self, densities, passes):
        emissions = logsumexp(densities, 2) + self.levels[:, None] / 128
        emissions = np.where(self.allowed, emissions, -np.inf)
        emissions = np.maximum(emissions, emissions.max(1, keepdims=True) - 80)
        emissions = emissions.reshape(self.model.across, self.model.across, -1)
        prior, totals = 0, []
        for i in range(passes):
            evidence = (emissions + prior).swapaxes(0, i % 2)
            total, posterior = forward_backward(evidence, self.weights[i % 2])
            prior = posterior.swapaxes(0, i % 2)
            totals.append(total)
        return np.mean(totals[-2:]), prior.reshape(len(densities), -1)

    def light_in(self, own, seen, cells):
        densities, each = self.densities(seen, cells), np.arange(len(seen))
        states = self.turbo(densities, 2)[1].argmax(1)
        best = each, 0, densities[each, states].argmax(1)
        expected = 256 * self.offsets[best] + cells[each, states] * self.slopes[best]
        precision = np.maximum(16384 / self.scales[best], self.light / 2) ** -2
        evidence = np.array([precision, precision * (own - expected / self.scales[best])])
        evidence = evidence.reshape(2, self.model.across, self.model.across, -1)
        posteriors = [0]
        for i in range(self.light_passes):
            given = (evidence + posteriors[-1]).swapaxes(1, 1 + i % 2)
            posteriors.append(np.array(smooth(*given, self.light**2)).swapaxes(1, 1 + i % 2))
        precision, information = posteriors[-1] + posteriors[-2]
        return np.rint(information / precision).astype(int).reshape(own.shape)

    def log_likelihood(self, probe, reference):
        """In nats."""
        cells = self.model.cells(reference)
        seen = own = self.model.cells(probe)[:, cells.shape[1] // 2]
        for _ in range(self.rounds):
            seen = (own - self.light_in(own, seen, cells)).clip(0, 255)
        return self.turbo(self.densities(seen, cells), self.passes)[0]


class Model:
    def __init__(self, file):
        parts = sections(file)
        cursor = Cursor(parts["GRID"])
        self.across, self.spacing, self.radius, self.reach, self.channels = cursor.numbers(5)
        (self.floor,) = cursor.numbers(1)
        self.gains = cursor.array("u2", self.channels)
        self.side = (self.across - 1) * self.spacing + 2 * self.radius + 1
        shape = self.side, self.side, self.channels
        self.matcher = Mapping(cursor, self)
        cursor.end()

        cursor = Cursor(parts["BACK"])
        (self.kind,) = cursor.numbers(1)
        self.strangers = Mapping(cursor, self) if self.kind in (1, 2) else self.matcher
        count = cursor.numbers(1)[0] if self.kind == 3 else int(self.kind == 1)
        self.backgrounds = cursor.array("u1", count, *shape)
        cursor.end()

        if "ANCH" in parts:
            cursor = Cursor(parts["ANCH"])
            count, self.share, self.fewest = cursor.numbers(3)
            self.anchor_gains = cursor.array("i4", count, count) / 2**20
            self.biases = cursor.array("i4", count) / 2**10
            self.centroids = cursor.array("u1", count, *shape)
            self.anchored = Mapping(cursor, self) if cursor.numbers(1)[0] else self.matcher
            cursor.end()

    def features(self, magnitudes):
        first = (33 - self.side) >> 1
        m = np.moveaxis(magnitudes, 0, 2)[first:, first:][: self.side, : self.side].astype(int)
        if self.floor == 0:
            return np.minimum((m * self.gains + 512) >> 10, 255)
        squares = (m << 16) // (self.floor + m.sum(2, keepdims=True)) * self.gains >> 8
        return np.minimum((np.sqrt(squares).astype(int) + 1) >> 1, 255)

    def cells(self, features):
        """positions x states x channels."""
        places = np.arange(self.across) * self.spacing + self.radius
        shifted = [features[np.ix_(places + y, places + x)] for y, x in square(self.radius)]
        return np.stack(shifted, 2).reshape(self.across**2, -1, self.channels)

    def score(self, probe, reference):
        """In nats."""
        others = [reference] if self.kind == 2 else self.backgrounds
        each = [self.strangers.log_likelihood(probe, other) for other in others]
        background = logsumexp(each) - np.log(len(each)) if each else 0
        return self.matcher.log_likelihood(probe, reference) - background

    def posteriors(self, features):
        each = np.array([self.anchored.log_likelihood(features, c) for c in self.centroids])
        return np.exp(log_softmax((self.anchor_gains @ (each - each[0]) + self.biases) * np.log(2)))
