"""The figures of one model, on all probes or on those of one condition."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt.engine import DEFAULT_FAR, Threshold
from pmlt.evaluation.intervals import Estimate, Resamples
from pmlt.evaluation.metrics import Costs, Curve, Floats, Indices, share, share_below, thresholds
from pmlt.evaluation.scores import ScoreTable

SEARCH_RATES = (0.1, 0.01)


@dataclass(frozen=True)
class Settings:
    far: float = DEFAULT_FAR
    fmrs: tuple[float, ...] = (0.01, 0.001, 0.0001)
    ranks: tuple[int, ...] = (1, 5, 10)
    costs: Costs = Costs()  # noqa: RUF009 (a tuple)
    locate: bool = False  # Ignore supplied landmarks.
    check_quality: bool = False  # Check it with supplied landmarks too.
    codes_only: bool = False
    smallest_face: int | None = None


class Figure(NamedTuple):
    key: tuple[str, ...]  # its place in the JSON
    label: str
    estimate: Estimate
    is_rate: bool = True
    unresolved: bool = False  # There are too few impostors to see the rate that it is given at.


class Searches(NamedTuple):
    """One entry for each probe and each gallery that it was tried on."""

    rows: Indices
    best: Floats
    owner: NDArray[np.bool_]  # The probe's person is in that gallery,
    right: NDArray[np.bool_]  # and came first.
    accepted: NDArray[np.bool_]


@dataclass(frozen=True)
class OpenSet:
    """Scores from galleries that lack some of the people. `table.groups` says who is in which."""

    table: ScoreTable
    rows: Indices  # the probes that the table's rows stand for
    search_thresholds: tuple[Threshold, ...]

    @cached_property
    def searches(self) -> Searches:
        table, parts = self.table, []
        for rows, block in table.blocks(table.every):
            own = table.genuine[rows]
            for group, threshold in enumerate(self.search_thresholds):
                scores = block[:, table.groups[: table.columns] == group]
                best = np.fmax.reduce(scores, 1, initial=np.nan)
                owner = table.groups[table.people[rows]] == group
                right = owner & ((scores >= own[:, None]).sum(1) == 1)
                parts.append((rows, best, owner, right, best >= threshold.score))
        return Searches(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Trials:
    """What one model made of the protocol."""

    table: ScoreTable
    open_set: OpenSet
    threshold: Threshold  # of verify, for a person with one picture
    thresholds: Floats  # for each person: several pictures share the rate
    refusals: list[str]  # for each probe, a reason or ""

    @cached_property
    def margins(self) -> ScoreTable:
        return self.table.margins(self.thresholds)


def rate_key(rate: float) -> str:
    return np.format_float_positional(rate, trim="-")


def percent(rate: float) -> str:
    return np.format_float_positional(rate * 100, 3, fractional=False, trim="-") + "%"


def figures(trials: Trials, rows: Indices, settings: Settings, draws: Resamples) -> list[Figure]:
    refused = np.array([bool(trials.refusals[row]) for row in rows], bool)
    failures = draws.rate(refused, trials.table.people[rows])
    return [
        *_matching(trials.table, rows, settings, draws),
        Figure(("failure_to_acquire",), "failures to acquire", failures),
        *_verifying(trials, rows, settings, draws),
        *_identifying(trials.open_set, rows, draws),
    ]


def _matching(
    table: ScoreTable, rows: Indices, settings: Settings, draws: Resamples
) -> Iterator[Figure]:
    mated = rows[table.mated[rows]]
    genuine, people = table.genuine[mated], table.people[mated]
    for rank in settings.ranks:
        found = draws.rate(table.ranks[mated] <= rank, people)
        yield Figure(("rank", str(rank)), f"rank {rank}", found)

    edges = thresholds(genuine)
    reaching, impostors = table.count_impostors(rows, edges)
    exact = Curve(share(reaching, impostors), share_below(genuine, edges))
    few = draws.thin(edges)
    drawn = Curve(
        draws.impostors_from(table, rows, few), 1 - draws.share_from(genuine, people, few)
    )
    yield Figure(("eer",), "equal error", Estimate.of(exact.eer(), drawn.eer(), len(mated)))
    for fmr in settings.fmrs:
        yield Figure(
            ("fnmr_at_fmr", rate_key(fmr)),
            f"false non-match at {percent(fmr)} false match",
            Estimate.of(exact.fnmr_at_fmr(fmr), drawn.fnmr_at_fmr(fmr), len(mated)),
            unresolved=impostors * fmr < 1,
        )
    least, drawn_least = (settings.costs.of(*curve).min(-1) for curve in (exact, drawn))
    cost = Estimate.of(least, drawn_least, len(mated))
    yield Figure(("minimum_cost",), "least decision cost", cost, is_rate=False)

    genuine, people = genuine[~np.isnan(genuine)], people[~np.isnan(genuine)]
    exact = exact._replace(fnmr=share_below(genuine, edges))
    drawn = drawn._replace(fnmr=1 - draws.share_from(genuine, people, few))
    acquired = Estimate.of(exact.eer(), drawn.eer(), len(genuine))
    yield Figure(("eer_acquired",), "equal error of acquired probes", acquired)


def _verifying(
    trials: Trials, rows: Indices, settings: Settings, draws: Resamples
) -> Iterator[Figure]:
    table, edge = trials.margins, np.zeros(1)
    mated = rows[table.mated[rows]]
    rejected = draws.rate(~(table.genuine[mated] >= edge), table.people[mated])
    yield Figure(("verify", "owners_rejected"), "verify: owners rejected", rejected)

    strangers = trials.open_set.table.margins(trials.thresholds)
    tried = np.flatnonzero(np.isin(trials.open_set.rows, rows))
    (events,), attempts = strangers.count_impostors(tried, edge)
    drawn = draws.impostors_from(strangers, tried, edge)
    accepted = Estimate.of(share(events, attempts), drawn, attempts, int(events))
    yield Figure(("verify", "stranger_rate"), "verify: strangers accepted", accepted)

    cost = Estimate.of(
        settings.costs.of(np.array(accepted.value), np.array(rejected.value)),
        settings.costs.of(
            drawn, 1 - draws.share_from(table.genuine[mated], table.people[mated], edge)
        ),
        len(mated),
    )
    yield Figure(("verify", "cost"), "verify: decision cost", cost, is_rate=False)


def _identifying(open_set: OpenSet, rows: Indices, draws: Resamples) -> Iterator[Figure]:
    searches = open_set.searches
    people = open_set.table.people[searches.rows]
    wanted = np.isin(open_set.rows[searches.rows], rows)
    owners = wanted & searches.owner
    strangers = wanted & ~searches.owner & ~np.isnan(searches.best)
    named = searches.accepted & searches.right
    for key, label, happened, among in (
        ("owners_missed", "owners not named", ~named, owners),
        ("owners_misnamed", "owners given another name", searches.accepted & ~named, owners),
        ("stranger_rate", "strangers accepted", searches.accepted, strangers),
    ):
        estimate = draws.rate(happened[among], people[among])
        yield Figure(("identify", key), f"identify: {label}", estimate)

    genuine = np.where(searches.right, searches.best, np.nan)[owners]
    exact = Curve.of(genuine, searches.best[strangers])
    few = draws.thin(thresholds(genuine))
    drawn = Curve(
        draws.share_from(searches.best[strangers], people[strangers], few),
        1 - draws.share_from(genuine, people[owners], few),
    )
    for rate in SEARCH_RATES:
        yield Figure(
            ("fnir_at_fpir", rate_key(rate)),
            f"open set: missed at {percent(rate)} false alarms",
            Estimate.of(exact.fnmr_at_fmr(rate), drawn.fnmr_at_fmr(rate), len(genuine)),
            unresolved=bool(strangers.sum() * rate < 1),
        )
