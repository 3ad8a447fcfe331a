"""The side of a gallery that says who is there."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pmlt import native
from pmlt.engine import Engine
from pmlt.errors import BadInput, Refused
from pmlt.gallery.disk import naming
from pmlt.gallery.results import Person, Picture, Summary
from pmlt.gallery.text import key_of


class Roster:
    def __init__(
        self, backing: Any, engine: Engine, cipher: Any, path: Path | None, *settings: bool
    ) -> None:
        self.engine = engine  # extracts faces for this gallery
        self.path = path
        self._backing, self._cipher = backing, cipher
        self._owned = native.core().OwnedGallery(backing, engine.native, cipher, *settings)
        self._listing: tuple[int, list[Person], list[str]] = (0, [], [])

    def close(self) -> None:
        self._owned = self._backing = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _native(self) -> Any:
        if (owned := self._owned) is None:
            raise BadInput("the gallery is closed", "closed")
        return owned

    def _key(self, person: str) -> bytes:
        """Firmware does not normalise accents, and whomever it enrolled must stay removable."""
        key = key_of(person)
        if not person.isascii() and (typed := person.encode("utf-8", "surrogateescape")) != key:
            with suppress(Refused, BadInput):
                self._native().person(typed)
                return typed
        return key

    def __contains__(self, person: str) -> bool:
        with suppress(Refused):
            return bool(self._native().person(self._key(person)))
        return False

    def was_removed(self, person: str) -> bool:
        """Whether they were removed, here or by an import, and have not been enrolled since."""
        return bool(self._native().was_removed(self._key(person)))

    def _version(self, person: str) -> int:
        return int(self._native().person(self._key(person))[-1])

    @property
    def people(self) -> list[str]:
        """Everyone's key, sorted."""
        return list(self._listed()[2])

    def listing(self) -> list[Person]:
        """In the order of `people`."""
        return list(self._listed()[1])

    def _listed(self) -> tuple[int, list[Person], list[str]]:
        listing = self._listing
        revision, rows = self._native().people(listing[0])
        if revision != listing[0]:
            people = list(map(Person.from_native, rows))
            self._listing = listing = (revision, people, [person.key for person in people])
        return listing

    def person(self, person: str) -> Person:
        with naming(person):
            return Person.from_native(self._native().person(self._key(person)))

    def pictures(self, person: str) -> list[Picture]:
        """Oldest first."""
        with naming(person):
            rows = self._native().pictures(self._key(person), False)
        return [Picture(_date(seconds), *rest) for seconds, *rest, _ in rows]

    def crops(self, person: str) -> list[NDArray[np.uint8] | None]:
        """The aligned face of each picture, where it was kept."""
        with naming(person):
            rows = self._native().pictures(self._key(person), True)
        side = native.core().CROP_SIDE
        return [np.frombuffer(c, np.uint8).reshape(side, side) if c else None for *_, c in rows]

    def summary(self) -> Summary:
        people, pictures, removed, digest, *rest = self._native().summary()
        return Summary(people, pictures, removed, f"{digest:016x}", *rest)

    def digest(self) -> str:
        """Equal for galleries that hold the same people with the same pictures."""
        return self.summary().digest

    def inspect(self) -> Summary:
        """Reads and checks every record, which opening does not."""
        self._native().inspect()
        self._listing = (0, [], [])
        return self.summary()


def _date(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < 1 << 37 else None
