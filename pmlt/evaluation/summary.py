"""An evaluation as JSON, and as the sentences and tables that the terminal and the report show."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pmlt.evaluation.figures import Figure, percent
from pmlt.evaluation.run import Evaluation, Result

UNRESOLVED = "* Too few impostors to see this rate: the figure is at no false match."
_MEASURES = {"rank1": "rank 1", "verify": "owners accepted"}


class Table(NamedTuple):
    title: str
    rows: list[list[str]]  # the first is the heading


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """The first model's figures are at the top, and the others' in `other_models`."""
    protocol, settings = evaluation.protocol, evaluation.settings
    first, *others = (_result_json(evaluation, result) for result in evaluation.results)
    return first | {
        "protocol": protocol.description,
        "people": protocol.enrolled,
        "strangers": len(protocol.people) - protocol.enrolled,
        "enrolment_pictures": len(protocol.references),
        "probes": len(protocol.probes),
        "far": settings.far,
        "costs": settings.costs._asdict(),
        "left_out": [{"path": str(path), "why": why} for path, why in evaluation.left_out],
        "other_models": others,
        "mcnemar": [
            {"first": a, "second": b, "measure": measure, **test._asdict()}
            for a, b, measure, test in evaluation.comparisons()
        ],
    }


def _result_json(evaluation: Evaluation, result: Result) -> dict[str, Any]:
    return {
        "model": result.name,
        "model_sha256": _digest(result),
        **_figures_json(result.overall),
        "threshold": result.trials.threshold.score,
        "extrapolated": result.trials.threshold.extrapolated,
        "refusals": result.refusals,
        "refused": [
            {"path": str(path), "reason": why} for path, why in refused(evaluation, result)
        ],
        "not_enrolled": result.not_enrolled,
        "copies": result.copies,
        "conditions": {name: _figures_json(found) for name, found in result.conditions.items()},
    }


def refused(evaluation: Evaluation, result: Result) -> list[tuple[Path, str]]:
    """The probes that were not acquired, each with the reason."""
    probes = zip(evaluation.protocol.probes, result.trials.refusals, strict=True)
    return [(row.path, reason) for row, reason in probes if reason]


def _digest(result: Result) -> str:
    return hashlib.sha256(result.engine.file).hexdigest()


def _figures_json(figures: Sequence[Figure]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    intervals: dict[str, Any] = {}
    for figure in figures:
        found = figure.estimate
        value, low, high = (
            None if math.isnan(x) else x for x in (found.value, found.low, found.high)
        )
        detail = {"low": low, "high": high, "events": found.events, "trials": found.trials}
        *groups, name = figure.key
        for tree, leaf in (
            (values, value),
            (intervals, detail | {"unresolved": figure.unresolved}),
        ):
            (tree.setdefault(groups[0], {}) if groups else tree)[name] = leaf
    rank1 = {"rank1": intervals["rank"]["1"]}
    return {"rank1": values["rank"]["1"], **values, "intervals": rank1 | intervals}


def sentences(evaluation: Evaluation) -> list[str]:
    protocol, settings = evaluation.protocol, evaluation.settings
    supplied = sum(row.landmarks is not None for row in protocol.probes)
    lines = [
        f"{protocol.enrolled:,} people enrolled from {len(protocol.references):,} pictures; "
        f"{len(protocol.probes):,} probes.",
        protocol.description,
        f"verify and identify are set to let in {percent(settings.far)} of strangers. "
        "Brackets hold 95% intervals over people.",
    ]
    if supplied:
        checked = "on" if settings.check_quality else "off"
        lines.append(
            f"{supplied:,} probes have supplied landmarks, with the quality check {checked}."
        )
    if settings.codes_only:
        lines.append("The gallery keeps short codes only.")
    if copies := evaluation.results[0].copies:
        lines.append(
            f"Copies of enrolled pictures among the probes flatter the figures: {copies:,}."
        )
    for result in evaluation.results:
        model = f"The model {result.name!r}"
        lines.append(f"{model} is a file whose SHA-256 starts {_digest(result)[:16]}.")
        if result.refusals:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in result.refusals.items())
            lines.append(f"{model} refused probes, which count as misses: {counts}.")
            lines.append(
                f"The first is {refused(evaluation, result)[0][0]}. The report and --json list all."
            )
        if result.not_enrolled:
            names = ", ".join(f"{name} ({reason})" for name, reason in result.not_enrolled.items())
            lines.append(f"{model} could not enrol, so their probes are misses: {names}.")
    return lines


def tables(evaluation: Evaluation) -> list[Table]:
    results = evaluation.results
    found = [_table("All probes", {result.name: result.overall for result in results})]
    for condition, rows in evaluation.protocol.conditions().items():
        title = f"Condition {condition}" if condition else "No condition"
        columns = {result.name: result.conditions[condition] for result in results}
        found.append(_table(f"{title}: {len(rows):,} probes", columns))
    if tests := evaluation.comparisons():
        heading = ["first", "second", "on", "only first right", "only second", "p", "p by person"]
        lines = [
            [a, b, _MEASURES[on], f"{wins:,}", f"{losses:,}", f"{p:.2g}", f"{by_person:.2g}"]
            for a, b, on, (wins, losses, p, by_person) in tests
        ]
        found.append(Table("McNemar's test", [heading, *lines]))
    return found


def footnotes(shown: Sequence[Table]) -> list[str]:
    cells = (cell for table in shown for row in table.rows[1:] for cell in row)
    return [UNRESOLVED] if any("%* " in cell for cell in cells) else []


def _table(title: str, columns: Mapping[str, Sequence[Figure]]) -> Table:
    lines = zip(*columns.values(), strict=True)
    return Table(title, [["", *columns], *([line[0].label, *map(_cell, line)] for line in lines)])


def _cell(figure: Figure) -> str:
    found = figure.estimate
    if math.isnan(found.value):
        return "no trials"
    scale, unit = (100, "%") if figure.is_rate else (1, "")
    value, low, high = (_number(x * scale) for x in (found.value, found.low, found.high))
    counts = "" if found.events is None else f", {found.events:,} of {found.trials:,}"
    return f"{value}{unit}{'*' * figure.unresolved} ({low} to {high}){counts}"


def _number(value: float) -> str:
    """Two decimals, or as many as show a small rate's first two digits."""
    decimals = max(2, 1 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:.{decimals}f}"
