"""CSV tables of pictures, as people and spreadsheets save them."""

import csv
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt.errors import BadInput

POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
POINT_COLUMNS = tuple(f"{point}_{axis}" for point in POINTS for axis in "xy")
_COLUMNS = ("path", "person", "role", "condition", *POINT_COLUMNS)
_TITLE_ROWS = 20
_LARGEST_TABLE = 1 << 30  # some millions of rows


class Record(NamedTuple):
    """One row of a table."""

    table: Path
    line: int
    cells: dict[str, str]
    delimiter: str
    folder: Path  # the table's

    def error(self, problem: str) -> BadInput:
        return _error(f"{self.table}, line {self.line}", problem)

    def required(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(f"the {column} is empty")
        return self.cells[column]

    def path(self) -> Path:
        text = self.required("path")
        if "\0" in text:
            raise self.error("the path has a zero byte in it")
        if "\\" in text or not text.isascii():
            # Windows has other slashes, and macOS stores accents apart from their letters.
            plain = text.replace("\\", "/")
            spellings = [text, plain, *(unicodedata.normalize(f, plain) for f in ("NFC", "NFD"))]
            found = (each for each in spellings if os.path.lexists(self.folder / each))
            text = next(found, plain)
        return self.folder / text

    def landmarks(self) -> NDArray[np.float64] | None:
        cells = list(map(self.cells.get, POINT_COLUMNS))
        if not any(cells):
            return None
        wanted = POINT_COLUMNS if any(cells[6:]) else POINT_COLUMNS[:6]
        return np.array(list(map(self._number, wanted))).reshape(-1, 2)

    def _number(self, column: str) -> float:
        cell = text = self.cells.get(column, "")
        if not cell:
            raise self.error(f"{column} is missing: give five points, the first three or none")
        if not text.isascii():  # French groups its thousands with no-break spaces.
            text = text.replace("\xa0", "").replace("\u202f", "")
        if "," in text:
            # Semicolons separate the cells where a comma marks the decimals.
            if self.delimiter != ";" and re.fullmatch(r"-?\d{1,3},\d{3}", text):
                raise self.error(f"{column} is {cell}: leave out the comma, or make it a point")
            if text.rfind(",") > text.rfind("."):
                text = text.replace(".", "").replace(",", ".")
            text = text.replace(",", "")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {cell!r}, which is not a number of pixels")
        return value


def read_table(table: Path, required: Sequence[str]) -> Iterator[Record]:
    """The rows below the first one that names the `required` columns."""
    try:
        if table.stat().st_size > _LARGEST_TABLE:
            raise _error(table, f"a table has at most {_LARGEST_TABLE >> 30} GiB")
        text = table.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"{table}: {error.strerror}", "unreadable") from error
    except UnicodeDecodeError as error:
        raise _error(table, "not a table in UTF-8 text: save it as 'CSV UTF-8'") from error
    header, delimiter, skipped = _find_header(table, text, required)
    lines = itertools.islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    folder = table.parent
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            joined = "".join(cells)
            if not joined or ("path" in joined.lower() and _is_header(row, required)):
                continue
            named = dict(zip(header, cells, strict=False))
            record = Record(table, skipped + reader.line_num, named, delimiter, folder)
            if any(cells[len(header) :]):
                raise record.error(f"more cells than columns: quote a cell that has {delimiter!r}")
            if "\n" in joined and any("\n" in named.get(column, "") for column in _COLUMNS):
                raise record.error("a cell runs over several lines: is a quote left open?")
            yield record
    except csv.Error as error:
        raise _error(f"{table}, line {skipped + reader.line_num}", str(error)) from error


def _error(where: object, problem: str) -> BadInput:
    return BadInput(f"{where}: {problem}", "bad_table")


def _column(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def _is_header(row: Sequence[str], required: Sequence[str]) -> bool:
    return set(required) <= set(map(_column, row))


def _find_header(table: Path, text: str, required: Sequence[str]) -> tuple[list[str], str, int]:
    for number, line in enumerate(itertools.islice(io.StringIO(text), _TITLE_ROWS), 1):
        for delimiter in ",;\t|":
            row = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if _is_header(row, required):
                header = [_column(cell) for cell in row]
                if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                    raise _error(table, f"two columns are named {twice[0]}")
                return header, delimiter, number
    raise _error(table, f"no header row names the columns {', '.join(required)}")


class LandmarkTable:
    """The points that a table gives for its pictures, whichever way a path spells them."""

    def __init__(self, table: Path) -> None:
        self._records: dict[str, list[Record]] = {}
        for record in read_table(table, ("path", *POINT_COLUMNS[:6])):
            self._records.setdefault(str(record.path().absolute()), []).append(record)

    @cached_property
    def _by_real_path(self) -> dict[str, list[Record]]:
        return {os.path.realpath(path): records for path, records in self._records.items()}

    def get(self, picture: Path) -> NDArray[np.float64] | None:
        records = self._records.get(str(picture.absolute())) or self._by_real_path.get(
            os.path.realpath(picture)
        )
        if not records:
            return None
        points = records[0].landmarks()
        for other in records[1:]:
            if not np.array_equal(np.asarray(other.landmarks()), np.asarray(points)):
                raise other.error(f"line {records[0].line} has other points for this picture")
        return points
