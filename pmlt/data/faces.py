"""Sets of labelled pictures: a folder with a subfolder for each person, or a faces.csv."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt.data.pictures import check_picture
from pmlt.data.tables import LandmarkTable, read_table
from pmlt.errors import BadInput

ROLES = ("train", "calibrate", "enroll", "probe")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".pgm", ".bmp")


@dataclass(frozen=True, eq=False)
class Row:
    """One picture of one person."""

    path: Path
    person: str
    role: str = ""
    condition: str = ""
    landmarks: NDArray[np.float64] | None = None
    source: Path = Path()  # its table or folder


class LeftOut(NamedTuple):
    path: Path
    why: str

    @classmethod
    def because(cls, path: Path, error: Exception) -> "LeftOut":
        return cls(path, str(error).removeprefix(f"{path}: "))


@dataclass
class FaceSet:
    rows: list[Row] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def read_faces(
    *paths: str | os.PathLike[str],
    landmarks: str | os.PathLike[str] | None = None,
    without: Collection[str] = (),
) -> FaceSet:
    """Lists the pictures without decoding them, so a row may still prove to be damaged.

    `landmarks` is a table whose points take precedence, for the pictures that it names.
    Rows with a role in `without` are passed over, unless their table has no others.
    """
    faces = FaceSet()
    # Absolute, because a cluster's workers run in folders of their own.
    for path in (Path(given).absolute() for given in paths):
        table = table_of(path)
        if table is None:
            found = list(_from_folder(path))
        else:
            found = list(_from_table(table, without)) or list(_from_table(table, ()))
        rows = [entry for entry in found if isinstance(entry, Row)]
        left_out = [entry for entry in found if isinstance(entry, LeftOut)]
        if not rows:
            first = f" ({left_out[0].path}: {left_out[0].why})" if left_out else ""
            raise BadInput(
                f"{table or path} has no pictures of people{first}. "
                "Give a folder with one subfolder a person, or a faces.csv",
                "no_pictures",
            )
        faces.rows += rows
        faces.left_out += left_out
    if landmarks is not None:
        supplied = list(map(LandmarkTable(Path(landmarks)).get, (row.path for row in faces.rows)))
        if all(points is None for points in supplied):
            raise BadInput(
                f"{landmarks} has points for none of these pictures. "
                "Its paths are absolute, or relative to the table itself",
                "bad_table",
            )
        faces.rows = [
            row if points is None else replace(row, landmarks=points)
            for row, points in zip(faces.rows, supplied, strict=True)
        ]
    return faces


def table_of(faces: Path) -> Path | None:
    """The table that `faces` is or holds, in any letter case. None for a plain folder."""
    if not os.path.isdir(faces):  # noqa: PTH112 (Path.is_dir raises on too long a name)
        return faces
    if (faces / "faces.csv").is_file():
        return faces / "faces.csv"
    return min(filter(Path.is_file, faces.glob("[Ff][Aa][Cc][Ee][Ss].[Cc][Ss][Vv]")), default=None)


def _person(name: str) -> str:
    """macOS stores the accents of a file name apart from their letters."""
    return unicodedata.normalize("NFC", name)


def _from_table(table: Path, without: Collection[str]) -> Iterator[Row | LeftOut]:
    spellings: dict[str, tuple[str, int]] = {}
    conditions: dict[str, str] = {}
    for record in read_table(table, ("path", "person")):
        role = record.cells.get("role", "").lower()
        role = "enroll" if role == "enrol" else role
        if role and role not in ROLES:
            raise record.error(f"the role is {role!r}, but must be one of {', '.join(ROLES)}")
        if role in without:
            continue
        # A double or no-break space looks like a plain one, and must not make a second person.
        person = _person(" ".join(record.required("person").split()))
        first, line = spellings.setdefault(person.casefold(), (person, record.line))
        if first != person:
            raise record.error(
                f"{person!r} and {first!r} of line {line} differ only in letter case. "
                "Spell them alike for one person, or apart for two"
            )
        condition = " ".join(record.cells.get("condition", "").split())
        condition = conditions.setdefault(condition.casefold(), condition)
        path = record.path()
        row = Row(path, person, role, condition, record.landmarks(), table)
        found = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on too long a name)
        yield row if found else LeftOut(path, f"line {record.line} names it, but it is not there")


def _from_folder(root: Path) -> Iterator[Row | LeftOut]:
    def walk(folder: Path, person: str, above: tuple[object, ...]) -> Iterator[Row | LeftOut]:
        try:
            status = folder.stat()
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield LeftOut(folder, error.strerror or str(error))
            return
        identity = status.st_dev, status.st_ino
        if identity in above or not entries:
            yield LeftOut(folder, "a link back to a folder above" if entries else "an empty folder")
            return
        for entry in entries:
            path, name = folder / entry.name, entry.name.lower()
            if name.startswith(".") or name in _SYSTEM_FILES:
                yield LeftOut(path, "a hidden or system file")
            elif entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110
                yield LeftOut(path, "a link that leads nowhere")
            elif entry.is_dir():
                yield from walk(path, person or _person(entry.name), (*above, identity))
            elif not entry.is_file():
                yield LeftOut(path, "a special file")
            elif not person:
                yield LeftOut(path, "not in a person's folder")
            else:
                try:
                    if not name.endswith(_PICTURE_SUFFIXES):
                        check_picture(path)
                    yield Row(path, person, source=root)
                except BadInput as error:
                    yield LeftOut.because(path, error)

    return walk(root, "", ())
