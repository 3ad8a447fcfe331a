"""From a set of faces and some models to their figures."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pmlt import native
from pmlt.data.faces import LeftOut, Row, read_faces
from pmlt.engine import Engine, one_in
from pmlt.errors import BadInput, Error, NoUsableFace
from pmlt.evaluation import scoring
from pmlt.evaluation.figures import Figure, Settings, Trials, figures
from pmlt.evaluation.intervals import Resamples
from pmlt.evaluation.metrics import McNemar, mcnemar
from pmlt.evaluation.protocol import FITTING, Protocol, choose
from pmlt.evaluation.scores import ScoreTable
from pmlt.face import Face

Progress = Callable[[str, int, int], None]
Acquired = dict[Row, Face | Error]


@dataclass(frozen=True)
class Result:
    """One model's figures."""

    name: str
    engine: Engine
    trials: Trials
    overall: list[Figure]
    conditions: dict[str, list[Figure]]
    not_enrolled: dict[str, str]  # people with no usable picture, and a reason
    copies: int  # probes that are an enrolled picture over again

    @property
    def refusals(self) -> dict[str, int]:
        return dict(Counter(filter(None, self.trials.refusals)).most_common())


class Comparison(NamedTuple):
    first: str
    second: str
    measure: str
    test: McNemar


@dataclass(frozen=True)
class Evaluation:
    source: str
    settings: Settings
    protocol: Protocol
    results: list[Result]
    left_out: list[LeftOut]

    def comparisons(self) -> list[Comparison]:
        """Each pair of models, on the owners' probes."""
        tests = []
        for first, second in itertools.combinations(self.results, 2):
            table = first.trials.table
            for measure, right in (
                ("rank1", lambda trials: trials.table.ranks == 1),
                ("verify", lambda trials: trials.margins.genuine >= 0),
            ):
                columns = (right(first.trials), right(second.trials), table.people)
                test = mcnemar(*(column[table.mated] for column in columns))
                tests.append(Comparison(first.name, second.name, measure, test))
        return tests


def evaluate(
    faces: str | os.PathLike[str],
    models: Mapping[str, Engine] | None = None,
    settings: Settings | None = None,
    progress: Progress = lambda stage, done, total: None,
    *,
    landmarks: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Tries each of the named `models` on the same enrolment pictures and probes."""
    settings = settings or Settings()
    one_in(settings.far)
    found = read_faces(faces, landmarks=landmarks, without=FITTING)
    rows = found.rows
    if settings.locate:
        rows = [replace(row, landmarks=None) for row in rows]
    protocol, results = None, []
    for name, engine in (models or {"default": Engine()}).items():
        acquired = _acquire(engine, rows, settings, partial(progress, f"{name}: reading pictures"))
        if protocol is None:
            lost = {
                row: error
                for row, error in acquired.items()
                if isinstance(error, BadInput) and error.reason != "bad_landmarks"
            }
            found.left_out += [LeftOut.because(row.path, error) for row, error in lost.items()]
            rows = [row for row in rows if row not in lost]
            if not rows:
                raise BadInput(f"no picture can be read: {next(iter(lost.values()))}")
            protocol = choose(rows, [_is_enrollable(acquired[row]) for row in rows])
        results.append(_measure(name, engine, acquired, protocol, settings, progress))
    assert protocol is not None
    return Evaluation(os.fspath(faces), settings, protocol, results, found.left_out)


def _acquire(
    engine: Engine, rows: Sequence[Row], settings: Settings, report: Callable[[int, int], None]
) -> Acquired:
    """Supplied landmarks measure the matcher alone, so they skip the quality check."""
    acquired: Acquired = {}
    for checked in (True, False):
        some = [r for r in rows if checked == (settings.check_quality or r.landmarks is None)]
        faces = engine.extract_rows(
            some, check_quality=checked, smallest_face=settings.smallest_face, keep_crops=False
        )
        for row, face in zip(some, faces, strict=True):
            if isinstance(face, Error) and face.reason == "no_locator":
                raise face
            acquired[row] = face
            report(len(acquired), len(rows))
    return acquired


def _is_enrollable(outcome: Face | Error) -> bool:
    return isinstance(outcome, Face) and outcome.quality.enrolment == "ok"


def _measure(
    name: str,
    engine: Engine,
    acquired: Acquired,
    protocol: Protocol,
    settings: Settings,
    progress: Progress,
) -> Result:
    enrolled: dict[int, list[Face]] = {}
    failed: dict[int, str] = {}
    for row, column in zip(protocol.references, protocol.numbers(protocol.references), strict=True):
        face = acquired[row]
        if isinstance(face, Face):
            enrolled.setdefault(int(column), []).append(face)
        else:
            failed[int(column)] = face.reason
    if not enrolled:
        raise NoUsableFace(f"no one can be enrolled: {acquired[protocol.references[0]]}")
    for column, pictures in enrolled.items():
        if len(pictures) > (most := native.core().MOST_PICTURES):
            raise BadInput(f"{protocol.people[column]} has more than {most} pictures to enrol")
    outcomes = [acquired[row] for row in protocol.probes]
    probes = [face if isinstance(face, Face) else None for face in outcomes]

    door = scoring.Door(engine, enrolled, settings.codes_only)
    scores = scoring.score_all(
        [door], protocol.enrolled, probes, partial(progress, f"{name}: scoring probes")
    )
    table = ScoreTable(scores, protocol.numbers(protocol.probes))
    report = partial(progress, f"{name}: trying strangers")
    trials = Trials(
        table,
        scoring.open_set(engine, door, table, enrolled, probes, settings, report),
        engine.threshold(settings.far),
        door.verify_thresholds(settings.far, protocol.enrolled),
        [error.reason if isinstance(error, Error) else "" for error in outcomes],
    )
    measure = partial(figures, trials, settings=settings, draws=Resamples(table.population))
    templates = {hash(face.template) for own in enrolled.values() for face in own}
    return Result(
        name,
        engine,
        trials,
        measure(np.arange(len(probes))),
        {condition: measure(rows) for condition, rows in protocol.conditions().items()},
        {protocol.people[c]: reason for c, reason in failed.items() if c not in enrolled},
        sum(face is not None and hash(face.template) in templates for face in probes),
    )
