"""Calibrates a model's scores on people whom its fit did not see."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pmlt.data.faces import Row
from pmlt.engine import Engine
from pmlt.errors import BadInput
from pmlt.face import Face
from pmlt.modelfile.calibration import calibration_section
from pmlt.training import tail
from pmlt.training.people import FEWEST_TO_CALIBRATE

Camera = list[list[Face]]  # the faces of each person in one set

_SITE_SIZES = [1, 2, 4, 8, 16, 32, 64]
_PAIRS = 80_000  # for each camera and size of site
_MOST_PICTURES = 5  # of one person, so that nobody speaks for the crowd
# Strangers in `essex` lie about this much of the way from those in `lfw` to a perfect match.
_ONE_CAMERA = {"fixed": 0.25, "adapting": 0.15}  # by the kind of background


def cameras(engine: Engine, rows: Sequence[Row]) -> list[Camera]:
    """People of one set look more alike than people at large, so each set is judged by itself.
    Sets that are too small for that join the largest."""
    sets: dict[object, dict[str, list[Face]]] = defaultdict(lambda: defaultdict(list))
    home: dict[str, object] = {}
    for row, face in zip(
        rows, engine.extract_rows(rows, check_quality=False, keep_crops=False), strict=True
    ):
        if isinstance(face, Face):
            sets[home.setdefault(row.person, row.source)][row.person].append(face)
    if len(home) < FEWEST_TO_CALIBRATE:
        raise BadInput(f"a calibration needs {FEWEST_TO_CALIBRATE} people, not {len(home)}")
    found: list[Camera] = []
    for people in sorted(sets.values(), key=len, reverse=True):
        spread = [faces[:: -(-len(faces) // _MOST_PICTURES)] for faces in people.values()]
        if found and len(people) < FEWEST_TO_CALIBRATE:
            found[0] += spread
        else:
            found.append(spread)
    return found


def strangers(
    engine: Engine, camera: Camera, size: int, code_only: bool, rng: np.random.Generator
) -> tail.Strangers:
    """Enrols random galleries of `size` people, and lets all the others try them."""
    count = len(camera)
    trials = -(-min(_PAIRS, (count * _MOST_PICTURES) ** 2) // (size * (count - size)))
    parts = []
    for _ in range(trials):
        order = rng.permutation(count)
        faces = [
            camera[person][int(pick * len(camera[person]))]
            for person, pick in zip(order, rng.random(count), strict=True)
        ]
        scores = engine.raw_scores(faces[size:], faces[:size], faces[:size], code_only)
        parts.append(np.stack(np.broadcast_arrays(scores, order[size:, None], order[:size])))
    scores, first, second = np.concatenate(parts, axis=1).reshape(3, -1)
    return tail.Strangers(scores.astype(np.float64), first, second)


def calibrate(
    engine: Engine,
    rows: Sequence[Row],
    seed: int,
    progress: Callable[[str, int, int], None],
    at_door: bool = False,
) -> bytes:
    """The CALB section. At each rate and size of site, the strictest set decides.

    It allows for a door's camera, unless `at_door` or a `calibrate` row says that it has one.
    """
    rng = np.random.default_rng(seed)
    sets = cameras(engine, rows)
    some = [faces[0] for faces in sets[0][:8]]
    adapts = not np.array_equal(engine.raw_scores(some, some), engine.raw_scores(some, some, some))
    sizes = [size for size in _SITE_SIZES if size == 1 or (adapts and 2 * size <= len(sets[0]))]
    at_door = at_door or any(row.role == "calibrate" for row in rows)
    allowance = 0 if at_door else _ONE_CAMERA["adapting" if adapts else "fixed"]
    table: list[NDArray[np.float64]] = []
    measured = np.inf
    for code_only in (False, True):
        perfect = np.median([engine.raw_scores(own[0], own[0], (), code_only) for own in sets[0]])
        for size in sizes:
            progress("calibrating", len(table), 2 * len(sizes))
            # A set with too few people for this size errs on the safe side with a smaller site.
            samples = [
                strangers(engine, camera, min(size, len(camera) // 2), code_only, rng)
                for camera in sets
            ]
            knots = np.max([tail.knots(sample, rng) for sample in samples], axis=0)
            table.append(knots + allowance * np.maximum(perfect - knots, 0))
            measured = min(measured, *(sample.measured_decades() for sample in samples))
    progress("calibrating", len(table), len(table))
    return calibration_section(np.reshape(table, (2, len(sizes), -1)), measured)
