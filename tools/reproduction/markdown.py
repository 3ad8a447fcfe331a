"""Tables for the docs."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in (header, *rows)
    ]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)
