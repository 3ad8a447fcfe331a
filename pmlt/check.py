"""Holds an exported model against the float original that training left beside it."""

import zipfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pmlt.data.faces import LeftOut, Row
from pmlt.engine import DEFAULT_FAR, Engine
from pmlt.errors import BadInput
from pmlt.evaluation import ScoreTable, protocol
from pmlt.face import Face
from pmlt.modelfile.calibration import DECADES
from pmlt.modelfile.container import unpack

SCORE_TOLERANCE = 0.15  # of the deviation of the original's scores
EER_TOLERANCE = 0.003
OWNERS_AGREE = 0.98
STRANGERS_AGREE = 0.999
MOST_REFERENCES = 250
MOST_PROBES = 1000

Item = TypeVar("Item")


class Report(NamedTuple):
    score_error: float  # root mean square, over the deviation of the original's scores
    eer: float
    float_eer: float
    owners: int  # comparisons
    owners_differing: int  # in their decision
    strangers: int
    strangers_differing: int

    def failures(self) -> list[str]:
        """The figures past their tolerance. One probe, or one decision, is always allowed."""
        limits = {
            "scores": (self.score_error, SCORE_TOLERANCE),
            "equal error": (abs(self.eer - self.float_eer), max(EER_TOLERANCE, 1 / self.owners)),
            "owners": (self.owners_differing, max((1 - OWNERS_AGREE) * self.owners, 1)),
            "strangers": (self.strangers_differing, max((1 - STRANGERS_AGREE) * self.strangers, 1)),
        }
        return [name for name, (value, limit) in limits.items() if not value <= limit + 1e-9]

    def rows(self) -> list[tuple[str, str, str]]:
        """A name, the figure and its tolerance."""

        def same(differing: int, count: int) -> str:
            return f"{1 - differing / count:.2%} of {count:,} decisions are the same"

        errors = f"{self.eer:.2%}, and {self.float_eer:.2%} in floating point"
        spread = f"differ by {self.score_error:.1%} of their spread"
        return [
            ("scores", spread, f"at most {SCORE_TOLERANCE:.0%}"),
            ("equal error", errors, f"within {100 * EER_TOLERANCE:g} points"),
            ("owners", same(self.owners_differing, self.owners), f"at least {OWNERS_AGREE:.0%}"),
            (
                "strangers",
                same(self.strangers_differing, self.strangers),
                f"at least {STRANGERS_AGREE:.1%}",
            ),
        ]


def load_original(engine: Engine, path: Path) -> Any:
    recipe = "terminal" if "NETW" in unpack(engine.file) else "thesis"
    if not path.is_file():
        raise BadInput(f"the float original is not at {path}, where training leaves it")
    try:
        return import_module(f"pmlt.training.{recipe}.original").Original(path)
    except ModuleNotFoundError as error:
        raise BadInput(f"this needs {error.name}: install pmlt with its 'train' extra") from error
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise BadInput(f"{path} is not the float original of a {recipe} model") from error


def run(
    engine: Engine,
    original: Any,
    rows: Sequence[Row],
    far: float = DEFAULT_FAR,
    progress: Callable[[str, int, int], object] = lambda *_: None,
) -> tuple[Report, list[LeftOut]]:
    """Both sides get the engine's crops, and decide as a gallery of one would."""
    threshold = raw_threshold(engine, far)
    plan = protocol.choose(rows, [True] * len(rows))
    tried = {row.person for row in plan.probes}
    firsts = {row.person: row for row in reversed(plan.references)}
    enrolled = sorted(firsts.values(), key=lambda row: row.person not in tried)[:MOST_REFERENCES]
    passed_over = firsts.keys() - {row.person for row in enrolled}
    probes = _spread([row for row in plan.probes if row.person not in passed_over], MOST_PROBES)

    faces: dict[Row, Face] = {}
    left_out = []
    wanted = enrolled + probes
    for row, face in zip(wanted, engine.extract_rows(wanted, check_quality=False), strict=True):
        if isinstance(face, Face):
            faces[row] = face
        else:
            left_out.append(LeftOut.because(row.path, face))
        progress("extracting faces", len(faces) + len(left_out), len(wanted))
    enrolled, probes = ([row for row in side if row in faces] for side in (enrolled, probes))
    columns = {row.person: column for column, row in enumerate(enrolled)}
    people = np.array([columns.get(row.person, len(columns)) for row in probes], np.intp)
    if not (people < len(columns)).any() or len(set(columns) | {r.person for r in probes}) < 2:
        raise BadInput("a check needs two usable faces of one person, and one of somebody else")

    progress("scoring", 0, 1)
    sides = [[faces[row] for row in side] for side in (probes, enrolled)]
    floats = (original.describe(np.stack([face.crop for face in side])) for side in sides)
    exported = engine.raw_scores(sides[0], sides[1])
    report = compare(exported, original.raw_scores(*floats), people, threshold)
    progress("scoring", 1, 1)
    return report, left_out


def compare(
    exported: NDArray[Any], original: NDArray[Any], people: NDArray[np.intp], threshold: float
) -> Report:
    """From two tables of raw scores, and each probe's own column."""
    own = people[:, None] == np.arange(exported.shape[1])
    differing = (exported >= threshold) != (original >= threshold)
    error = np.sqrt(np.mean((exported - original) ** 2)) / max(original.std(), 1)
    errors = (ScoreTable(table.astype(np.float64), people).eer() for table in (exported, original))
    counts = (int(mask.sum()) for mask in (own, differing & own, ~own, differing & ~own))
    return Report._make([float(error), *errors, *counts])


def raw_threshold(engine: Engine, far: float = DEFAULT_FAR) -> float:
    """The raw score at which a gallery of one accepts."""
    knots = np.frombuffer(unpack(engine.file)["CALB"], "<i4", len(DECADES), 8)
    return float(np.interp(engine.threshold(far).score, DECADES, knots))


def _spread(items: list[Item], most: int) -> list[Item]:
    return items[:: -(-len(items) // most) or 1]
