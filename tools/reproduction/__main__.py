"""Repeats the thesis's comparisons on the face sets in FACES, and writes them as a docs page."""

import argparse
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pmlt
from pmlt import files
from pmlt.cli.train import read_settings
from pmlt.evaluation import ScoreTable
from pmlt.evaluation.metrics import mcnemar
from pmlt.training.thesis import Settings
from tools.benchmarks import spoil
from tools.reproduction import search
from tools.reproduction.comparisons import Comparison, comparisons, light_systems
from tools.reproduction.markdown import table
from tools.reproduction.workbench import System, Workbench

_PAGE = Path(__file__).resolve().parents[2] / "docs/reproduction.md"
_MOST_IN_FLOAT = 50_000  # comparisons of a set


def introduction(bench: Workbench) -> Iterator[str]:
    yield "# The thesis, reproduced"
    yield (
        "`tools/reproduce FACES` writes this page. `FACES` has a folder with a `faces.csv` for "
        "each set. `--keep FOLDER` saves the models for a second run with the same code and faces."
    )
    yield (
        "The thesis used FERET, AR and PIE, which need signed agreements, so only the order of its "
        "figures can be compared. [thesis.md](thesis.md) explains the systems, and where the order "
        "differs. Each cell is rank 1 % / equal error % from the integer engine, with one enrolled "
        "picture a person, every probe against everyone in its set, and supplied landmarks. A row "
        "has the recipe's defaults except for what it names. The thesis's figures are rank 1 %."
    )
    yield (
        'Under each table, "yes" means that the order is the thesis\'s. A star marks a difference '
        "in rank 1 with p < 0.05 in McNemar's test, with each person as one unit."
    )
    yield table(
        ["set", "people", "probes"],
        [[name, f"{len(p.enrolled)}", f"{len(p.probes)}"] for name, p in bench.sets.items()],
    )


def chance(first: ScoreTable, second: ScoreTable) -> float:
    return mcnemar(first.ranks == 1, second.ranks == 1, first.people).p_by_person


def section(bench: Workbench, comparison: Comparison) -> Iterator[str]:
    tables = {
        line.label: [bench.table(line.system, name, line.change) for name in bench.sets]
        for line in comparison.lines
    }

    def verdict(better: ScoreTable, worse: ScoreTable) -> str:
        if comparison.judged_by == "rank 1":
            lead, star = better.rank1() - worse.rank1(), r"\*" * (chance(better, worse) < 0.05)
        else:
            lead, star = worse.eer() - better.eer(), ""
        return ("equal" if lead == 0 else "yes" if lead > 0 else "**no**") + star

    def rates(scores: ScoreTable) -> str:
        return f"{100 * scores.rank1():.1f} / {100 * scores.eer():.1f}"

    yield f"## {comparison.title}"
    yield comparison.text
    yield table(
        ["system", *bench.sets, "the thesis"],
        [
            [line.label, *map(rates, tables[line.label]), line.published]
            for line in comparison.lines
        ],
    )
    yield table(
        [f"by {comparison.judged_by}", *bench.sets],
        [
            [f"{better} beats {worse}", *map(verdict, tables[better], tables[worse])]
            for better, worse in comparison.claims
        ],
    )


def light_section(bench: Workbench, base: System) -> Iterator[str]:
    plain, compensated = light_systems(base)
    rows = []
    for name in bench.sets:
        before, after = (bench.table(system, name, spoil.clean) for system in (plain, compensated))
        misses = (f"{(scores.ranks > 1).sum()}" for scores in (before, after))
        rows.append([name, *misses, f"{chance(before, after):.2g}"])
    cost = bench.seconds[compensated] / bench.seconds[plain]
    yield "## What the T-SSM gains and costs"
    yield f"A comparison takes {cost:.1f} times the processor time of a plain one."
    yield table(["set", "misses at rank 1, log", "with the T-SSM", "p"], rows)


def integer_section(bench: Workbench, listed: list[Comparison]) -> Iterator[str]:
    sizes = {name: len(p.enrolled) * len(p.probes) for name, p in bench.sets.items()}
    names = [name for name, size in sizes.items() if size <= _MOST_IN_FLOAT]
    systems: dict[System, str] = {}
    for comparison in listed:
        for line in comparison.lines:
            if line.system.bic is None and line.system.side == System(Settings()).side:
                systems.setdefault(line.system, f"{comparison.title.split(' (')[0]}: {line.label}")

    def gap(system: System, name: str) -> str:
        exported = bench.table(system, name, spoil.clean)
        points = 100 * (exported.eer() - bench.float_table(system, name).eer())
        within = abs(points) <= max(0.3, 100 / len(exported.people)) + 1e-9
        return f"{points:+.2f}" if within else f"**{points:+.2f}**"

    yield "## Integers against floats"
    yield (
        "The engine's equal error less the float original's, in points, on the sets with at most "
        f"{_MOST_IN_FLOAT:,} comparisons. Bold is beyond both 0.3 points and one probe."
    )
    yield table(
        ["system", *names],
        [[label, *(gap(system, name) for name in names)] for system, label in systems.items()],
    )


def page(bench: Workbench, settings: Settings) -> Iterator[str]:
    base = System(replace(settings, anchors=0))
    listed = comparisons(base)
    yield from introduction(bench)
    for comparison in listed:
        yield from section(bench, comparison)
    yield from light_section(bench, base)
    yield from search.section(bench, base, settings.anchors)
    yield from integer_section(bench, listed)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("tools/reproduce", description=__doc__)
    parser.add_argument("faces", type=Path, metavar="FACES")
    parser.add_argument("-o", "--output", type=Path, default=_PAGE)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Save and reuse the models.")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args(words)
    blocks = []
    try:
        files.check_output(options.output)
        settings = read_settings(Settings, options.set)
        if not settings.anchors:
            parser.error("the search needs anchors")
        for block in page(Workbench(options.faces, options.keep), settings):
            blocks.append(block if block.startswith("|") else textwrap.fill(block, 100))
            print("\n" + blocks[-1], file=sys.stderr, flush=True)
        files.replace(options.output, ("\n\n".join(blocks) + "\n").encode())
    except pmlt.Error as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
