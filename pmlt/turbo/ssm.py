"""The turbo state-space model: continuous states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pmlt import native
from pmlt.errors import BadInput
from pmlt.turbo.schedule import Floats, Schedule, fitted, joined, on_edges, parted, pooled

_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class SsmResult:
    """Each pair has the last horizontal pass first, then the last vertical one."""

    observations: Floats
    log_likelihoods: tuple[float, float]
    means: tuple[Floats, Floats]  # rows x columns
    variances: tuple[Floats, Floats]
    squared_steps: tuple[Floats, Floats]  # each edge's expected squared noise (6.17)
    divergences: list[float]  # between each pass and the one before (4.60)

    @property
    def log_likelihood(self) -> float:
        """The two passes fused (4.44)."""
        return sum(self.log_likelihoods) / 2

    @property
    def states(self) -> Floats:
        """The best state at each position (4.48)."""
        return np.asarray(np.average(self.means, 0, 1 / np.array(self.variances)))


class _Tables(NamedTuple):
    observations: Floats
    noise: Floats
    gain: Floats
    steps: tuple[Floats, Floats]
    step_gains: tuple[Floats, Floats]
    starts: tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Ssm:
    """An observation is `gain` times its state, plus noise (4.21). A state is an edge's gain times
    the state before, plus noise (4.22). Each field is one number, or one for each position, edge
    or chain. All but the gains are variances."""

    noise: ArrayLike
    horizontal: ArrayLike
    vertical: ArrayLike
    gain: ArrayLike = 1.0
    horizontal_gain: ArrayLike = 1.0
    vertical_gain: ArrayLike = 1.0
    row_starts: ArrayLike = np.inf  # about 0
    column_starts: ArrayLike = np.inf

    def infer(self, observations: ArrayLike, schedule: Schedule | None = None) -> SsmResult:
        """`observations` is rows x columns."""
        tables = self._spread(observations)
        seen, noise, gain = tables[:3]
        evidence = np.stack([gain * gain, gain * seen]) / noise
        edges = joined(*tables.steps), joined(*tables.step_gains)
        likelihoods, beliefs, squares = [0.0, 0.0], [0 * evidence] * 2, [np.empty(0)] * 2
        divergences: list[float] = []
        schedule, message = schedule or Schedule(), 0 * evidence
        for vertical, power in schedule.run(divergences):
            prior, start = power * message, 0 * evidence
            start[0].swapaxes(0, not vertical)[0] = 1 / tables.starts[vertical]
            given = (evidence + prior + start)[..., None]
            out, squares[vertical] = native.host().smooth(vertical, *given, *edges)
            beliefs[vertical], heard = np.split(out[..., 0], 2)
            message = beliefs[vertical] - (given[..., 0] - start if schedule.extrinsic else 0)
            own = np.log(2 * np.pi * noise) + seen**2 / noise
            likelihoods[vertical] = _log_likelihood(own, evidence, prior, heard + start)
            if power > 0:
                (p, a), (q, b) = ((belief[0], belief[1] / belief[0]) for belief in beliefs)
                divergences.append(float((p / q + q / p - 2 + (p + q) * (a - b) ** 2).sum() / 2))
        first, second = beliefs
        return SsmResult(
            seen,
            (likelihoods[0], likelihoods[1]),
            (first[1] / first[0], second[1] / second[0]),
            (1 / first[0], 1 / second[0]),
            parted((squares[0] + squares[1])[:, 0], seen.shape),
            divergences,
        )

    def log_joint(self, observations: ArrayLike, states: ArrayLike) -> float:
        """Of one grid of states (4.9). With a result's states it is the best-path score (4.51)."""
        seen, noise, gain, steps, gains, starts = self._spread(observations)
        q = fitted("the states", states, seen.shape)
        terms = [
            (seen - gain * q, noise),
            (q[:, 1:] - gains[0] * q[:, :-1], steps[0]),
            (q[1:] - gains[1] * q[:-1], steps[1]),
            (q[:, 0], starts[0]),
            (q[0], starts[1]),
        ]
        costs = ((np.log(2 * np.pi * v) + error**2 / v)[np.isfinite(v)] for error, v in terms)
        return -sum(float(cost.sum()) for cost in costs) / 2

    def reestimated(self, results: Iterable[SsmResult]) -> "Ssm":
        """One Baum-Welch step for the noise and the edges' variances. What is shared stays so."""
        listed = list(results)
        if not listed:
            raise BadInput("re-estimation needs at least one result")

        def update(old: ArrayLike, squares: list[Floats]) -> Floats:
            count = np.sum([pooled(np.ones_like(square), old) for square in squares], 0)
            total = np.sum([pooled(square, old) for square in squares], 0)
            return np.where(count > 0, total / np.maximum(count, 1), old)

        gain = np.asarray(self.gain)
        errors = [
            np.mean((r.observations - gain * np.array(r.means)) ** 2, 0)
            + gain**2 * np.mean(r.variances, 0)
            for r in listed
        ]
        return replace(
            self,
            noise=update(self.noise, errors),
            horizontal=update(self.horizontal, [r.squared_steps[0] for r in listed]),
            vertical=update(self.vertical, [r.squared_steps[1] for r in listed]),
        )

    def _spread(self, observations: ArrayLike) -> _Tables:
        seen = fitted("the observations", observations, np.shape(observations))
        if seen.ndim != 2 or seen.size == 0:
            raise BadInput("the observations are rows x columns")
        tables = _Tables(
            seen,
            fitted("the noise's variance", self.noise, seen.shape, _TINY),
            fitted("the gain", self.gain, seen.shape),
            on_edges(self.horizontal, self.vertical, seen.shape, lowest=_TINY),
            on_edges(self.horizontal_gain, self.vertical_gain, seen.shape, lowest=-np.inf),
            (
                fitted("the rows' starts", self.row_starts, seen.shape[:1], _TINY),
                fitted("the columns' starts", self.column_starts, seen.shape[1:], _TINY),
            ),
        )
        finite = (*tables[:3], *tables.steps, *tables.step_gains)
        if not all(np.isfinite(table).all() for table in finite) or not tables.gain.all():
            raise BadInput("only the starts may be infinite, and no observation's gain may be 0")
        return tables


def _log_likelihood(own: Floats, evidence: Floats, prior: Floats, heard: Floats) -> float:
    """Integrates each state out in turn. `own` is minus twice the evidence's log at 0."""

    def log_mass(belief: Floats) -> Floats:
        """A flat belief stays unnormalised."""
        precision = np.where(belief[0] > 0, belief[0], 2 * np.pi)
        return np.asarray((np.log(2 * np.pi / precision) + belief[1] ** 2 / precision) / 2)

    masses = log_mass(evidence + prior + heard) - log_mass(prior) - log_mass(heard)
    return float((masses - own / 2).sum())
