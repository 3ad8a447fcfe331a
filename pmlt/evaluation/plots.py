"""The curves of an evaluation, with one colour for each model."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.special import ndtri

from pmlt.evaluation.figures import percent
from pmlt.evaluation.metrics import Curve, share
from pmlt.evaluation.scores import ScoreTable

_PERCENT = FuncFormatter(lambda rate, _: percent(rate))
_MOST_POINTS = 2000


def _pairs(table: ScoreTable) -> int:
    return max(100, table.scores.size)


def _thinned(table: ScoreTable) -> Curve:
    count = len(table.curve.fmr)
    places = np.unique((np.linspace(0, 1, _MOST_POINTS) ** 2 * (count - 1)).round().astype(int))
    fmr, fnmr = (rates[places] for rates in table.curve)
    # Below the lowest genuine score, only the false matches grow.
    return Curve(np.append(1.0, fmr), np.append(fnmr[0], fnmr))


def det(axes: Axes, tables: Sequence[ScoreTable]) -> None:
    """On normal-deviate scales. A rate of zero is drawn along the border."""
    lowest = [0.5 / _pairs(tables[0]), 0.5 / max(100, int(tables[0].mated.sum()))]
    for table in tables:
        points = (
            np.clip(rates, low, 0.999) for rates, low in zip(_thinned(table), lowest, strict=True)
        )
        axes.step(*map(ndtri, points), where="pre")
    ticks = np.array([1e-8, 1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8])
    for axis, low in zip((axes.xaxis, axes.yaxis), lowest, strict=True):
        axis.set_ticks(ndtri(ticks[ticks >= low]), [percent(tick) for tick in ticks[ticks >= low]])
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, linestyle=":")
    axes.set(xlim=(ndtri(lowest[0]) - 0.05, 1), ylim=(ndtri(lowest[1]) - 0.05, 1))
    axes.set(xlabel="false matches", ylabel="false non-matches")


def roc(axes: Axes, tables: Sequence[ScoreTable]) -> None:
    lowest = 0.5 / _pairs(tables[0])
    for table in tables:
        fmr, fnmr = _thinned(table)
        # Of the points with no false match, only the best belongs on a logarithmic axis.
        shown = fnmr <= table.fnmr_at_fmr(0)
        axes.step(np.maximum(fmr[shown], lowest), 1 - fnmr[shown], where="pre")
    axes.set(xscale="log", xlim=(lowest, 1), xlabel="false matches", ylabel="true matches")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)


def precision_recall(axes: Axes, tables: Sequence[ScoreTable]) -> None:
    for table in tables:
        fmr, fnmr = _thinned(table)
        right = (1 - fnmr) * table.mated.sum()
        impostors = table.count_impostors(table.every, np.empty(0))[1]
        axes.plot(1 - fnmr, share(right, right + fmr * impostors))
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)


def cmc(axes: Axes, tables: Sequence[ScoreTable]) -> None:
    for table in tables:
        ranks = np.arange(1, min(table.columns, 50) + 1)
        found = np.searchsorted(np.sort(table.ranks[table.mated]), ranks, "right")
        axes.plot(ranks, found / table.mated.sum(), marker=".")
    axes.set(xlabel="rank", ylabel="owners found")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(_PERCENT)


def histogram(axes: Axes, table: ScoreTable, threshold: float) -> None:
    genuine = table.genuine[np.isfinite(table.genuine)]
    top = max(threshold + 2, np.quantile(genuine, 0.98) if len(genuine) else 0)
    edges = np.linspace(-1, top, 61)
    inner = edges[1:-1]  # The bins at the ends also hold what lies beyond them.
    reaching, impostors = table.count_impostors(table.every, inner)
    for label, colour, counts in (
        ("impostors", "0.45", -np.diff([impostors, *reaching, 0])),
        ("owners", "C2", np.bincount(np.searchsorted(inner, genuine, "right"), minlength=60)),
    ):
        axes.stairs(counts, edges, fill=True, alpha=0.6, color=colour, label=label)
    axes.axvline(threshold, color="C3", linestyle="--", label="verify's threshold")
    axes.set_ylim(0.7, max(2, impostors, len(genuine)))
    axes.set(yscale="log", xlabel="score", ylabel="comparisons")
    axes.legend(frameon=False)


def draw(
    names: Sequence[str], tables: Sequence[ScoreTable], thresholds: Sequence[float]
) -> Iterator[tuple[str, Figure]]:
    """Each plot with its title."""
    curves: dict[str, Callable[[Axes, Sequence[ScoreTable]], None]] = {
        "Detection error trade-off (DET)": det,
        "Receiver operating characteristic (ROC)": roc,
        "Precision and recall": precision_recall,
        "Cumulative match characteristic (CMC)": cmc,
    }
    for title, plot in curves.items():
        figure, axes = _sheet()
        plot(axes, tables)
        if len(names) > 1:
            # Matplotlib would hide a name that starts with an underscore, and typeset one with $.
            legend = axes.legend(axes.lines[: len(names)], ["-"] * len(names), frameon=False)
            for text, name in zip(legend.get_texts(), names, strict=True):
                text.set(text=name if len(name) < 32 else f"...{name[-28:]}", parse_math=False)
        yield title, figure
    for name, table, threshold in zip(names, tables, thresholds, strict=True):
        figure, axes = _sheet()
        histogram(axes, table, threshold)
        yield f"Scores of {name}", figure


def _sheet() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 4), layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
