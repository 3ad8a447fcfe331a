"""Divides the training people between the fit and the calibration."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from pmlt import parallel
from pmlt.data.faces import LeftOut, Row
from pmlt.engine import Engine
from pmlt.errors import BadInput, NoUsableFace

FEWEST_TO_FIT = 8
FEWEST_TO_CALIBRATE = 8
ENOUGH_TO_CALIBRATE = 100
_HELD_OUT_ONE_IN = 8


@dataclass(frozen=True)
class People:
    """Every row has landmarks and a picture that can be read. Nobody is in both lists."""

    fit: list[Row]
    calibration: list[Row]
    left_out: list[LeftOut] = field(default_factory=list)


def _usable(engine: Engine, row: Row) -> Row | LeftOut:
    try:
        face = engine.extract(row.path, row.landmarks, check_quality=row.landmarks is None)
    except (BadInput, NoUsableFace) as error:
        return LeftOut.because(row.path, error)
    return row if row.landmarks is not None else replace(row, landmarks=face.landmarks)


def _lot(person: str) -> tuple[int, int]:
    """By name alone, so that adding people moves nobody from one side to the other."""
    number = zlib.crc32(person.encode("utf-8", "surrogateescape"))
    return number % _HELD_OUT_ONE_IN, number


def split(
    rows: Iterable[Row], progress: Callable[[str, int, int], None] = lambda *_: None
) -> People:
    """One name is one person, in whichever table it appears. `enroll` and `probe` rows are dropped.

    The calibration gets the `calibrate` rows, and an eighth of the people with several pictures.
    """
    offered = [row for row in rows if row.role not in ("enroll", "probe")]
    if not offered:
        raise BadInput("every row's role is enroll or probe, and those are never trained on")
    checked = []
    for outcome in parallel.map(partial(_usable, Engine()), offered, batch=32):
        checked.append(outcome)
        progress("reading pictures", len(checked), len(offered))
    usable = [row for row in checked if isinstance(row, Row)]
    left_out = [row for row in checked if isinstance(row, LeftOut)]

    held = {row.person for row in usable if row.role == "calibrate"}
    pictures = Counter(row.person for row in usable if row.person not in held)
    several = sorted((person for person, count in pictures.items() if count > 1), key=_lot)
    drawn = sum(_lot(person)[0] == 0 for person in several)
    count = max(drawn, FEWEST_TO_CALIBRATE - len(held))
    if len(several) - count < FEWEST_TO_FIT:
        lost = (
            f" {len(left_out)} pictures could not be used ({left_out[0].why})." if left_out else ""
        )
        raise BadInput(
            f"training needs at least {FEWEST_TO_FIT + count} people with two or more pictures "
            f"each ({FEWEST_TO_FIT} to fit, {count} to calibrate), "
            f"but there are {len(several)}.{lost}",
            "too_little_data",
        )
    held.update(several[:count])
    fit = [row for row in usable if row.person not in held]
    return People(fit, [row for row in usable if row.person in held], left_out)
