"""Enrols a whole set of pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pmlt import native
from pmlt.data.faces import LeftOut, Row
from pmlt.errors import BadInput, Error
from pmlt.face import Face
from pmlt.gallery.gallery import Enrolment, Gallery
from pmlt.gallery.text import decode, key_of

# Pictures in one transaction. Extraction runs about this far ahead, so the cores stay busy.
_BATCH = 32


@dataclass
class Outcome:
    people: int = 0
    pictures: int = 0
    left_out: list[LeftOut] = field(default_factory=list)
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


def enroll_rows(
    gallery: Gallery,
    rows: Iterable[Row],
    *,
    force: bool = False,
    replace: bool = False,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Outcome:
    """Extracts on all cores, and passes over what it cannot enrol. Repeating it adds nothing."""
    outcome = Outcome()
    people = by_person(rows, outcome)
    ordered = [row for own in people.values() for row in own]
    faces = gallery.engine.extract_rows(ordered, keep_crops=gallery.summary().keeps_crops)
    batch: list[tuple[str, list[Row], list[Face]]] = []

    def commit() -> None:
        enrolments = [Enrolment(person, own, replace=replace) for person, _, own in batch]
        kept = [len(own) for _, _, own in batch]
        for number, at, error in gallery.enroll_many(enrolments, force):
            sources = batch[number][1]
            for row in sources if at is None else [sources[at]]:
                outcome.leave_out(row, error)
            kept[number] = 0 if at is None else kept[number] - 1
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
            batch.append((person, sources, usable))
        done += len(own_rows)
        if done - committed >= _BATCH or done == len(ordered):
            commit()
            committed = done
            progress("Enrolling", done, len(ordered))
    return outcome
