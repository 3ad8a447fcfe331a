"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pmlt.cli._output import note
from pmlt.cli._parser import Argument as Argument
from pmlt.cli._parser import Option as Option
from pmlt.errors import BadInput

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pmlt.signing import Trust

Faces = Annotated[
    Path,
    Argument(metavar="FACES", help="A faces.csv, or a folder with a subfolder a person."),
]
Image = Annotated[Path, Argument(metavar="IMAGE", help="A picture of a face.")]
Model = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="A model other than the default.")
]
TrustedKeys = Annotated[
    list[Path] | None,
    Option("--trust", metavar="PUBLIC", help="Accept only a model that this key signed."),
]
OldestRevision = Annotated[
    int | None,
    Option("--oldest-revision", metavar="N", help="Refuse a signed model older than this."),
]
Landmarks = Annotated[
    Path | None,
    Option("--landmarks", metavar="CSV", help="Points for the pictures, as in a faces.csv."),
]
Far = Annotated[
    float,
    Option("--far", metavar="RATE", help="The chance that a stranger gets in at one attempt."),
]
SmallestFace = Annotated[
    int | None,
    Option(
        "--smallest-face",
        metavar="PIXELS",
        help="The smallest face to look for. The default is a fifth of the shorter side.",
    ),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster."),
]
Seed = Annotated[
    int, Option("--seed", metavar="N", min=0, help="The same seed repeats a training.")
]
Json = Annotated[bool, Option("--json", help="Print the result for programs.")]


def trust_for(keys: list[Path] | None, oldest_revision: int | None) -> "Trust | None":
    if not keys:
        if oldest_revision is not None:
            raise BadInput("--oldest-revision needs --trust: anyone can claim a revision")
        return None
    from pmlt.signing import Trust

    return Trust(keys, oldest_revision or 0)


def landmarks_for(table: Path | None, *pictures: Path) -> "list[NDArray[np.float64] | None]":
    """The points that `--landmarks` gives for each picture. The locator finds the rest."""
    if table is None:
        return [None] * len(pictures)
    from pmlt.data.tables import LandmarkTable

    points = list(map(LandmarkTable(table).get, pictures))
    for picture, found in zip(pictures, points, strict=True):
        if found is None:
            note(f"{table} has no points for {picture}, so the locator looks for them")
    return points
