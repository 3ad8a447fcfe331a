"""Results go to standard output; notes and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from pmlt.data.faces import LeftOut


def printable(text: object) -> str:
    """Spells out control characters, so that a name cannot steer the terminal or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    text = "".join(printable(line) + "\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))


def say(*lines: str) -> None:
    _write(sys.stdout, lines)


def note(*lines: str) -> None:
    _write(sys.stderr, lines)


def result(as_json: bool, fields: Mapping[str, object], *lines: str) -> None:
    """Prints `fields` for a program, or else `lines` for a person. Paths become text."""
    if as_json:
        print(json.dumps(fields, default=str, allow_nan=False))
    else:
        say(*lines)


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines with the cells in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def note_left_out(left_out: Iterable["LeftOut"]) -> None:
    note(*(f"left out {entry.path}: {entry.why}" for entry in left_out))


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `report(stage, done, total)`: bars on a terminal, or a line for each stage in a log."""
    if not sys.stderr.isatty():
        announced: set[str] = set()

        def announce(stage: str, done: int, total: int) -> None:
            if stage not in announced:
                announced.add(stage)
                note(f"{stage} ({total:,})")

        yield announce
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(printable(stage)))
            bars.update(tasks[stage], completed=done, total=total)

        yield report
