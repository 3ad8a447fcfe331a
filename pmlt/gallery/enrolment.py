"""What an enrolment asks of the engine, and what a refusal tells the operator."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pmlt import native
from pmlt.engine import natives
from pmlt.errors import BadInput, Error, NoUsableFace
from pmlt.face import Face
from pmlt.gallery.results import Decision
from pmlt.gallery.text import data_of


class Enrolment(NamedTuple):
    """One person's part of `Gallery.enroll_many`."""

    person: str
    faces: Sequence[Face]
    data: str | None = None
    replace: bool | int = False
    dates: Sequence[datetime | None] | None = None  # one for each face; by default, now
    version: int = 0  # only to migrate: the person's version in the old gallery


class Refusal(NamedTuple):
    enrolment: int
    face: int | None  # None where no one face is at fault
    error: Error


def request_for(enrolment: Enrolment, key: bytes) -> tuple[Any, ...]:
    person, faces, data, replace, dates, version = enrolment
    core = native.core()
    if not faces and data is None and replace is False:
        raise BadInput(f"there are no faces to enrol for {person!r}")
    if isinstance(replace, bool):
        replace = core.REPLACE_ALL if replace else core.REPLACE_NOTHING
    elif not isinstance(replace, int) or not 0 <= replace < core.MOST_PICTURES:
        raise BadInput(f"`replace` is True, False or the position of a picture, not {replace!r}")
    if dates is None:
        seconds = [int(time.time())] * len(faces)
    else:
        seconds = [0 if date is None else int(date.timestamp()) for date in dates]
    return key, natives(faces), seconds, None if data is None else data_of(data), replace, version


def explain(error: Error, enrolment: Enrolment, face: Face | None, decision: Decision) -> None:
    """Puts into a refusal what the operator needs to act on it."""
    why = str(error)
    if error.reason == "matches_other":
        why = f"the face matches {decision.person!r}"
    if error.reason in ("matches_other", "not_owner"):
        why += f" (score {decision.score:.1f}, threshold {decision.threshold:.1f})"
    elif isinstance(error, NoUsableFace) and face is not None:
        error.quality = face.quality
    elif error.reason == "bad_argument":
        why = "there is no such picture, or none would be left"
    error.args = (f"cannot enrol {enrolment.person!r}: {why}",)
