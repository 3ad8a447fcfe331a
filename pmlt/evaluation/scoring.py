"""Scores probes as a door would: through a gallery, which adapts to the people in it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmlt import parallel
from pmlt.engine import Engine, Threshold
from pmlt.evaluation.figures import OpenSet, Settings
from pmlt.evaluation.metrics import Floats, Indices
from pmlt.evaluation.scores import ScoreTable, gather
from pmlt.face import Face
from pmlt.gallery import Gallery
from pmlt.gallery.enrolment import Enrolment

_TASK = 1 << 20  # comparisons
_TALLEST_TASK = 64  # probes
_LEAST_TASKS = 32  # so that no core waits long for the last one
_MOST_STRANGER_COMPARISONS = 20_000_000


class Door:
    """A gallery of some columns' faces. It travels to a cluster, and is built there once."""

    def __init__(self, engine: Engine, faces: Mapping[int, list[Face]], codes_only: bool) -> None:
        self._parts = engine, faces, codes_only
        self._lock = threading.Lock()
        self._built: tuple[Gallery, Indices] | None = None

    def __reduce__(self) -> tuple[type["Door"], tuple[Any, ...]]:
        return Door, self._parts

    def _gallery(self) -> tuple[Gallery, Indices]:
        with self._lock:
            if self._built is None:
                engine, faces, codes_only = self._parts
                gallery = Gallery.in_memory(engine, codes_only=codes_only)
                enrolments = [Enrolment(str(column), some) for column, some in faces.items()]
                for refusal in gallery.enroll_many(enrolments, force=True):
                    raise refusal.error
                self._built = gallery, np.array([int(key) for key in gallery.people], np.intp)
            return self._built

    def search_threshold(self, far: float) -> Threshold:
        return self._gallery()[0].threshold(far, search=True)

    def verify_thresholds(self, far: float, count: int) -> Floats:
        gallery, columns = self._gallery()
        thresholds = np.full(count, np.inf)
        thresholds[columns] = [gallery.threshold(far, person=key).score for key in gallery.people]
        return thresholds

    def score(self, probes: Sequence[Face | None], out: NDArray[np.float32]) -> None:
        gallery, columns = self._gallery()
        faces = {row: face for row, face in enumerate(probes) if face is not None}
        if faces and len(columns):
            out[np.ix_(np.fromiter(faces, np.intp), columns)] = gallery.scores(faces.values())


def _block(
    doors: Sequence[Door], columns: int, probes: Sequence[Face | None]
) -> NDArray[np.float32]:
    block = np.full((len(probes), columns), np.nan, np.float32)
    for door in doors:
        door.score(probes, block)
    return block


def score_all(
    doors: Sequence[Door],
    columns: int,
    probes: Sequence[Face | None],
    report: Callable[[int, int], None],
) -> NDArray[np.float32]:
    height = max(1, min(_TASK // columns, len(probes) // _LEAST_TASKS, _TALLEST_TASK))
    starts = range(0, len(probes), height)
    blocks = parallel.map(
        partial(_block, doors, columns), (probes[start : start + height] for start in starts)
    )

    def reported(start: int, block: NDArray[np.float32]) -> NDArray[np.float32]:
        report(start + len(block), len(probes))
        return block

    return gather(map(reported, starts, blocks), (len(probes), columns))


def open_set(
    engine: Engine,
    door: Door,
    table: ScoreTable,
    enrolled: Mapping[int, list[Face]],
    probes: Sequence[Face | None],
    settings: Settings,
    report: Callable[[int, int], None],
) -> OpenSet:
    """Tries the protocol's own strangers, or else each half of the people at the other's door."""
    everyone = np.arange(table.population)
    if table.population > table.columns:
        groups = np.where(everyone < table.columns, 0, -1)
        threshold = door.search_threshold(settings.far)
        return OpenSet(ScoreTable(table.scores, table.people, groups), table.every, (threshold,))

    groups = everyone % 2
    groups[sorted(enrolled)] = np.arange(len(enrolled)) % 2
    doors = [
        Door(engine, {c: f for c, f in enrolled.items() if groups[c] == half}, settings.codes_only)
        for half in (0, 1)
    ]
    most = _MOST_STRANGER_COMPARISONS // table.columns
    rows = np.sort(np.random.default_rng(0).permutation(table.every)[:most])
    scores = score_all(doors, table.columns, [probes[row] for row in rows], report)
    thresholds = tuple(half.search_threshold(settings.far) for half in doors)
    return OpenSet(ScoreTable(scores, table.people[rows], groups), rows, thresholds)
