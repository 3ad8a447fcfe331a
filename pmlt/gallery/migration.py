"""Builds a gallery for a new model, and leaves the old one as it is."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt import parallel
from pmlt.data.faces import LeftOut, Row
from pmlt.engine import Engine
from pmlt.errors import BadInput, NoUsableFace, StorageError
from pmlt.face import Face
from pmlt.gallery.bulk import Outcome, by_person
from pmlt.gallery.disk import PathLike
from pmlt.gallery.enrolment import Enrolment
from pmlt.gallery.gallery import Gallery, _cipher
from pmlt.gallery.results import Person
from pmlt.modelfile.container import unpack

if TYPE_CHECKING:
    from pmlt.signing import KeyLike

_OWNER_FAR = 0.01  # as for a picture that is added to a person
_BATCH = 64  # people in one transaction


@dataclass
class Migration:
    moved: list[str] = field(default_factory=list)
    enrol_again: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    unreadable: int = 0  # damaged records that name no one
    calibrate_again: bool = False  # A frozen site belongs to its model.


class _Described(NamedTuple):
    enrolment: Enrolment
    left_out: list[LeftOut]


def migrate(
    old: Gallery,
    path: PathLike,
    engine: Engine,
    rows: Iterable[Row] = (),
    progress: Callable[[str, int, int], None] = lambda *_: None,
    *,
    new_key: "KeyLike | None" = None,
) -> Migration:
    """Makes a gallery at `path` with the old one's settings and removals, for `engine`'s model.

    Each enrolled person comes from those of `rows` that match them, or else from their kept crops.
    If the new model makes the same templates, the records are simply copied. It is encrypted with
    `new_key`, or else as the old one is.
    """
    rows = list(rows)
    summary = old.inspect()
    same = engine.native.template_hash() == old.engine.native.template_hash()
    if not (same or rows or summary.keeps_crops or summary.people == 0):
        raise BadInput("the gallery kept no crops, so migrating needs the original pictures")
    people = old.listing()
    result = Migration(
        unreadable=summary.unreadable + summary.people - len(people),
        calibrate_again=summary.frozen and not same,
    )
    cipher = _cipher(new_key) or old._cipher
    with Gallery._drafted(path, engine, cipher, summary.codes_only, summary.keeps_crops) as new:
        # The file has no name, so not even a crash leaves these templates behind.
        with tempfile.TemporaryFile(dir=Path(path).parent) as file:
            old.export_records(file, crops=summary.keeps_crops, removals_only=not same)
            file.flush()
            with mmap.mmap(file.fileno(), 0) as records:
                new._import(records, old._cipher)
        if not same:
            unused = Outcome()
            pictures = by_person(rows, unused)
            describe = partial(_describe, old, engine, crop_shape(old.engine), pictures)
            described = parallel.map(describe, people, batch=8)
            for start in range(0, len(people), _BATCH):
                batch = list(islice(described, _BATCH))
                # These people were vetted when they enrolled, and look-alikes must not be lost.
                new.enroll_many([one.enrolment for one in batch if one.enrolment.faces], force=True)
                result.left_out += [entry for one in batch for entry in one.left_out]
                progress("Migrating", start + len(batch), len(people))
        if old.digest() != summary.digest or old.summary().removed != summary.removed:
            raise StorageError(f"{old.path} was changed meanwhile, so migrate it again", "changed")
        result.moved = new.people
    new.close()
    result.enrol_again = sorted({person.key for person in people} - set(result.moved))
    return result


def crop_shape(engine: Engine) -> NDArray[np.float64]:
    """Where the landmarks lie in this model's crops."""
    return np.asarray(np.frombuffer(unpack(engine.file)["CROP"], "<i4", 10).reshape(5, 2) / 256)


def _describe(
    old: Gallery,
    engine: Engine,
    shape: NDArray[np.float64],
    pictures: dict[str, list[Row]],
    person: Person,
) -> _Described:
    faces, left_out = _from_pictures(old, engine, person.key, pictures.get(person.key, ()))
    dates: list[datetime | None] = [datetime.now(UTC)] * len(faces)
    if not faces:
        for picture, crop in zip(old.pictures(person.key), old.crops(person.key), strict=True):
            try:
                faces += [] if crop is None else [engine.extract(crop, shape)]
            except NoUsableFace:
                continue
            dates += [] if crop is None else [picture.date]
    # With its old version, it wins and loses against other doors' removals as it did before.
    enrolment = Enrolment(person.key, faces, person.data, False, dates, old._version(person.key))
    return _Described(enrolment, left_out)


def _from_pictures(
    old: Gallery, engine: Engine, person: str, rows: Sequence[Row]
) -> tuple[list[Face], list[LeftOut]]:
    """A misfiled picture must not give someone this person's access, so the old model checks."""
    faces, left_out = [], []
    for row in rows:
        try:
            decision = old.verify(person, old.engine.extract(row.path, row.landmarks), _OWNER_FAR)
            if decision:
                faces.append(engine.extract(row.path, row.landmarks))
            else:
                left_out.append(LeftOut(row.path, f"as {person!r}, {decision.message}"))
        except (BadInput, NoUsableFace) as error:
            left_out.append(LeftOut.because(row.path, error))
    # Poor pictures serve only where someone has no others.
    return [face for face in faces if face.quality.enrolment == "ok"] or faces, left_out
