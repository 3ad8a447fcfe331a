"""Enrols a whole set of pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from pmlt import native
from pmlt.data.faces import LeftOut, Row
from pmlt.engine import Engine
from pmlt.errors import BadInput, Error, Refused
from pmlt.face import Face
from pmlt.gallery.enrolment import Enrolment
from pmlt.gallery.gallery import Gallery
from pmlt.gallery.text import decode, key_of

# Pictures in one transaction. Extraction runs about this far ahead, so the cores stay busy.
_BATCH = 32


@dataclass
class Outcome:
    people: int = 0
    pictures: int = 0
    left_out: list[LeftOut] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # people who are still not in the gallery
    first_error: Error | None = None

    def leave_out(self, row: Row, error: Error) -> None:
        self.left_out.append(LeftOut.because(row.path, error))
        self.first_error = self.first_error or error


def rows_to_enrol(rows: Sequence[Row]) -> list[Row]:
    """Those with the role `enroll`, or all of them where no row has it."""
    return [row for row in rows if row.role == "enroll"] or list(rows)


def by_person(rows: Iterable[Row], outcome: Outcome) -> dict[str, list[Row]]:
    """Under the keys that a gallery gives them."""
    people: dict[str, list[Row]] = defaultdict(list)
    most = native.core().MOST_PICTURES
    for row in rows:
        try:
            own = people[decode(key_of(row.person))]
            if len(own) == most:
                raise BadInput(f"a person can have at most {most} pictures", "too_many_pictures")
            own.append(row)
        except BadInput as error:
            outcome.leave_out(row, error)
    return dict(people)


def _likeliest_first(engine: Engine, faces: list[Face]) -> list[int]:
    """The most typical face, and then always the one that is closest to any before it.

    Each face must match an earlier one, so a misfiled stranger must not come first.
    """
    if len(faces) < 3:
        return list(range(len(faces)))
    likeness = engine.raw_scores(faces, faces, code_only=True).astype(np.float64)
    np.fill_diagonal(likeness, 0)
    order = [int(likeness.sum(1).argmax())]
    closest = np.full(len(faces), -np.inf)
    while len(order) < len(faces):
        closest = np.maximum(closest, likeness[order[-1]])
        closest[order] = -np.inf
        order.append(int(closest.argmax()))
    return order


def enroll_rows(
    gallery: Gallery,
    rows: Iterable[Row],
    *,
    force: bool = False,
    replace: bool = False,
    smallest_face: int | None = None,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Outcome:
    """Extracts on all cores, and passes over what it cannot enrol. Repeating it adds nothing.

    Unless forced, it leaves out those who were removed: their pictures often stay in the folder.
    """
    outcome = Outcome()
    people = by_person(rows, outcome)
    for person in [] if force else list(filter(gallery.was_removed, people)):
        why = Refused(f"{person!r} was removed, and comes back only by name or by force", "removed")
        for row in people.pop(person):
            outcome.leave_out(row, why)
    ordered = [row for own in people.values() for row in own]
    faces = gallery.engine.extract_rows(
        ordered, keep_crops=gallery.summary().keeps_crops, smallest_face=smallest_face
    )
    batch: list[tuple[str, list[Row], list[Face]]] = []

    def commit() -> None:
        enrolments = [Enrolment(person, own, replace=replace) for person, _, own in batch]
        kept = [len(own) for _, _, own in batch]
        for number, at, error in gallery.enroll_many(enrolments, force):
            sources = batch[number][1]
            for row in sources if at is None else [sources[at]]:
                outcome.leave_out(row, error)
            kept[number] = 0 if at is None else kept[number] - 1
        outcome.missing += [entry[0] for entry, count in zip(batch, kept, strict=True) if not count]
        outcome.people += sum(count > 0 for count in kept)
        outcome.pictures += sum(kept)
        batch.clear()

    done = committed = 0
    for person, own_rows in people.items():
        sources, usable = [], []
        for row, face in zip(own_rows, islice(faces, len(own_rows)), strict=True):
            if isinstance(face, Face):
                sources.append(row)
                usable.append(face)
            else:
                outcome.leave_out(row, face)
        if usable:
            order = range(len(usable)) if force else _likeliest_first(gallery.engine, usable)
            batch.append((person, [sources[i] for i in order], [usable[i] for i in order]))
        else:
            outcome.missing.append(person)
        done += len(own_rows)
        if done - committed >= _BATCH or done == len(ordered):
            commit()
            committed = done
            progress("Enrolling", done, len(ordered))
    outcome.missing = sorted(person for person in outcome.missing if person not in gallery)
    return outcome
