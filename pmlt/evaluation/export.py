"""Every score as CSV, in the columns that the bob toolkit reads."""

import os
from collections.abc import Iterator

from pmlt.data.faces import Row
from pmlt.evaluation.protocol import Protocol
from pmlt.evaluation.scores import ScoreTable

_FORMULA_STARTS = tuple("=+-@\t\r'")


def score_lines(protocol: Protocol, table: ScoreTable) -> Iterator[bytes]:
    """The header, and then one probe's lines at a time."""
    yield b"bio_ref_subject_id,probe_subject_id,probe_key,score\n"
    references = [_cell(person) for person in protocol.people[: protocol.enrolled]]
    for row, scores in zip(protocol.probes, table.scores, strict=True):
        probe = f",{_cell(row.person)},{_cell(picture_name(row))},"
        # Six decimals keep the engine's steps of 1/65536 apart.
        pairs = zip(references, scores.tolist(), strict=True)
        lines = [f"{person}{probe}{score:.6f}\n" for person, score in pairs]
        yield "".join(lines).encode(errors="backslashreplace")


def picture_name(row: Row) -> str:
    """Its path from the table or folder."""
    root = row.source if row.source.is_dir() else row.source.parent
    return os.fspath(row.path.relative_to(root) if row.path.is_relative_to(root) else row.path)


def _cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    if text.lstrip(" ").startswith(_FORMULA_STARTS):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in '",;\t\r\n') else text
