"""The turbo hidden Markov model: discrete states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmlt import native
from pmlt.errors import BadInput
from pmlt.turbo.schedule import Floats, Schedule, fitted, joined, on_edges, parted, pooled

_LEAST = 1e-100  # as in host/arithmetic.hpp


@dataclass(frozen=True, eq=False)
class HmmResult:
    """Each pair has the last horizontal pass first, then the last vertical one."""

    log_likelihoods: tuple[float, float]
    posteriors: tuple[Floats, Floats]  # rows x columns x states
    transitions: tuple[Floats, Floats]  # each edge's posterior, from x to
    divergences: list[float]  # between each pass and the one before (4.59)

    @property
    def log_likelihood(self) -> float:
        """The two passes fused (4.44)."""
        return sum(self.log_likelihoods) / 2

    @property
    def states(self) -> NDArray[np.intp]:
        """The best state at each position (4.47)."""
        return np.asarray((self.posteriors[0] * self.posteriors[1]).argmax(2))

    @property
    def occupancies(self) -> Floats:
        """The weights with which to re-estimate emissions (4.58)."""
        return (self.posteriors[0] + self.posteriors[1]) / 2


@dataclass(frozen=True, eq=False)
class Hmm:
    """Transition probabilities are from x to, for all edges or for each one: rows x columns - 1
    horizontally, rows - 1 x columns vertically. Initial ones are for all chains or for each."""

    horizontal: ArrayLike
    vertical: ArrayLike
    row_starts: ArrayLike | None = None  # None is uniform.
    column_starts: ArrayLike | None = None

    def infer(self, log_emissions: ArrayLike, schedule: Schedule | None = None) -> HmmResult:
        """`log_emissions` is rows x columns x states, and may hold minus infinity."""
        emissions = _checked(log_emissions)
        edges, starts = self._spread(emissions.shape)
        tied = np.ndim(self.horizontal) == np.ndim(self.vertical) == 2
        tables = [np.asarray(self.horizontal), np.asarray(self.vertical)] if tied else edges
        item = emissions.shape[2:] * 2
        with np.errstate(divide="ignore"):
            steps = np.log(joined(*(np.broadcast_to(t, t.shape[:-2] + item) for t in tables)))
        passes = native.host().Hmm(emissions, steps, tied)
        likelihoods, posteriors, counts = (
            [0.0, 0.0],
            [np.ones_like(emissions)] * 2,
            [np.empty(0)] * 2,
        )
        divergences: list[float] = []
        schedule = schedule or Schedule()
        evidence = np.maximum(np.exp(emissions - emissions.max(2, keepdims=True)), _LEAST)
        message = np.ones_like(emissions)
        for vertical, power in schedule.run(divergences):
            message **= power
            message = np.maximum(message / message.sum(2, keepdims=True), _LEAST)
            prior = message.copy()
            prior.swapaxes(0, not vertical)[0] *= starts[vertical]
            likelihoods[vertical], posteriors[vertical] = passes.run_pass(vertical, prior)
            counts[vertical] = passes.steps()
            message = posteriors[vertical] / (evidence * message if schedule.extrinsic else 1)
            if power > 0:
                first, second = posteriors
                divergences.append(float(((first - second) * np.log(first / second)).sum()))
        return HmmResult(
            (likelihoods[0], likelihoods[1]),
            (posteriors[0], posteriors[1]),
            parted(counts[0] + counts[1], emissions.shape[:2]),
            divergences,
        )

    def log_joint(self, log_emissions: ArrayLike, states: ArrayLike) -> float:
        """Of one grid of states (4.9). With a result's states it is the best-path score (4.51)."""
        emissions = _checked(log_emissions)
        (horizontal, vertical), starts = self._spread(emissions.shape)
        chosen = fitted("the states", states, emissions.shape[:2], 0).astype(np.intp)
        if chosen.max() >= emissions.shape[2]:
            raise BadInput(f"the states are numbered from 0 to {emissions.shape[2] - 1}")
        y, x = np.meshgrid(*map(np.arange, emissions.shape[:2]), indexing="ij")
        factors = [
            horizontal[y[:, :-1], x[:, :-1], chosen[:, :-1], chosen[:, 1:]],
            vertical[y[:-1], x[:-1], chosen[:-1], chosen[1:]],
            starts[0][y[:, 0], chosen[:, 0]],
            starts[1][x[0], chosen[0]],
        ]
        with np.errstate(divide="ignore"):
            return float(emissions[y, x, chosen].sum() + sum(np.log(f).sum() for f in factors))

    def reestimated(self, results: Iterable[HmmResult]) -> "Hmm":
        """One Baum-Welch step (4.6). What is shared stays shared, and uniform starts stay."""
        listed = list(results)
        if not listed:
            raise BadInput("re-estimation needs at least one result")

        def update(old: ArrayLike | None, counts: Iterable[Floats]) -> ArrayLike | None:
            if old is None:
                return None
            total = np.sum([pooled(count, old) for count in counts], 0)
            mass = total.sum(-1, keepdims=True)
            return np.where(mass > 0, total / np.where(mass > 0, mass, 1), old)

        changes = {
            "horizontal": update(self.horizontal, (r.transitions[0] for r in listed)),
            "vertical": update(self.vertical, (r.transitions[1] for r in listed)),
            "row_starts": update(self.row_starts, (r.posteriors[0][:, 0] for r in listed)),
            "column_starts": update(self.column_starts, (r.posteriors[1][0] for r in listed)),
        }
        return replace(self, **changes)  # type: ignore[arg-type]

    def _spread(self, shape: tuple[int, ...]) -> tuple[list[Floats], list[Floats]]:
        rows, columns, states = shape
        edges = on_edges(self.horizontal, self.vertical, shape[:2], states, states, lowest=0)
        starts = [
            fitted("the starts", 1 / states if given is None else given, (chains, states), 0)
            for given, chains in ((self.row_starts, rows), (self.column_starts, columns))
        ]
        if any((table > 1).any() for table in (*edges, *starts)):
            raise BadInput("transitions and starts are probabilities, so at most 1")
        return list(edges), starts


def _checked(log_emissions: ArrayLike) -> Floats:
    emissions = fitted("the log emissions", log_emissions, np.shape(log_emissions))
    if emissions.ndim != 3 or emissions.size == 0 or not np.isfinite(emissions.max(2)).all():
        raise BadInput(
            "the log emissions are rows x columns x states, with a finite best one everywhere"
        )
    return emissions
