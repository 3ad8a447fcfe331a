"""What a gallery answers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pmlt.gallery.text import decode


@dataclass(frozen=True)
class Decision:
    """True only when accepted. A score s says that one stranger in 10^s scores as high."""

    accepted: bool
    person: str | None  # None unless accepted
    score: float  # the best one, accepted or not; -inf if nothing was compared
    threshold: float
    reason: str  # "ok", or a stable word for why not
    extrapolated: bool  # The calibration had too few strangers to see this rate.
    message: str  # the reason, for people
    data: str | None  # the application's field of the accepted person
    quality: int  # the probe's, from 0 to 100
    damaged: int  # pictures that should have been compared, but are damaged

    def __bool__(self) -> bool:
        return self.accepted

    @property
    def margin(self) -> float:
        """How far the score is above the threshold, in decades."""
        return self.score - self.threshold

    @classmethod
    def from_native(cls, fields: tuple[Any, ...]) -> "Decision":
        reason, message, key, data, score, threshold, extrapolated, *rest = fields
        accepted = reason == "ok"
        person, data = (decode(key), decode(data)) if accepted else (None, None)
        message = "the face matches" if accepted else message
        return cls(accepted, person, score, threshold, reason, extrapolated, message, data, *rest)


class Person(NamedTuple):
    key: str
    data: str
    pictures: int
    damaged: bool  # as far as is known: `Gallery.inspect` reads everything

    @classmethod
    def from_native(cls, fields: tuple[bytes, bytes, int, bool, int]) -> "Person":
        return cls(decode(fields[0]), decode(fields[1]), *fields[2:4])


class Picture(NamedTuple):
    date: datetime | None  # of its enrolment; None from a terminal without a clock
    quality: int
    has_crop: bool
    damaged: bool


class Transfer(NamedTuple):
    """What an export or an import did, in people."""

    people: int  # written
    removals: int  # written
    site: bool  # The frozen site, or its release, was written.
    current: int  # import: the gallery has this version or a later one
    barred: int  # import: kept out, because they were removed here
    damaged: int  # export: left out, because their record is damaged
    conflicts: int  # import: changed both here and there, so that one change is lost
    conflict: str | None  # the first of those

    @classmethod
    def from_native(cls, fields: tuple[Any, ...]) -> "Transfer":
        return cls._make((*fields[:-1], decode(fields[-1]) or None))


class Summary(NamedTuple):
    people: int
    pictures: int
    removed: int
    digest: str
    codes_only: bool
    keeps_crops: bool
    encrypted: bool
    frozen: bool  # The site was set by `calibrate`.
    site_people: int
    unreadable: int  # records, or whole segments, of which nothing is known
    damaged: int  # people, removals or the site with a damaged or missing record
    room: int  # pictures that fit in the storage as it is; a file grows
