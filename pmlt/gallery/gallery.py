"""A gallery in a file or in memory. The engine does the storing and the deciding."""

import io
import mmap
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pmlt import files, native
from pmlt.engine import DEFAULT_FAR, Engine, Faces, ModelLike, Threshold, natives, one_in
from pmlt.errors import BadInput, BadModel, Error, NoUsableFace, StorageError
from pmlt.face import Face
from pmlt.gallery.attempt import Attempt
from pmlt.gallery.results import Decision, Person, Picture, Summary, Transfer
from pmlt.gallery.text import data_of, key_of

if TYPE_CHECKING:
    from pmlt.signing import KeyLike, Trust

PathLike: TypeAlias = str | os.PathLike[str]

LARGEST_IMAGE = 1 << 30


class Enrolment(NamedTuple):
    """One person's part of `Gallery.enroll_many`."""

    person: str
    faces: Sequence[Face]
    data: str | None = None
    replace: bool | int = False
    dates: Sequence[datetime | None] | None = None  # one for each face; by default, now


class Refusal(NamedTuple):
    enrolment: int
    face: int | None  # None where no one face is at fault
    error: Error


def is_gallery(path: PathLike) -> bool:
    """Whether the file starts as a gallery or a flash image of one does."""
    if not Path(path).is_file():
        return False
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(136)
        return start.startswith((b"PMLTGLRY", b"PMLTSTOR")) or start[128:] == b"PMLTSTOR"
    return False


class Gallery:
    """Make one with `create`, `open` or `in_memory`. Threads and processes can share it.

    A change lasts once its call has returned. With `key` (32 bytes, or a file from
    `pmlt gallery-key`), everything personal is encrypted and authenticated.
    """

    def __init__(
        self, backing: Any, engine: Engine, box: Any, path: Path | None, *settings: bool
    ) -> None:
        self.engine = engine  # extracts faces for this gallery
        self.path = path
        self._backing, self._box = backing, box
        self._owned = native.core().OwnedGallery(backing, engine.native, box, *settings)
        self._listing: tuple[int, list[Person], list[str]] = (0, [], [])

    @classmethod
    def create(
        cls,
        path: PathLike,
        model: ModelLike | Engine = None,
        *,
        key: "KeyLike | None" = None,
        codes_only: bool = False,
        keep_crops: bool = False,
        trust: "Trust | None" = None,
    ) -> Self:
        """A new file, which carries its model. It never overwrites one.

        `keep_crops` lets it migrate to another model without the pictures, and needs a key.
        """
        with cls._drafted(path, _engine(model, trust), _box(key), codes_only, keep_crops) as new:
            return new

    @classmethod
    @contextmanager
    def _drafted(cls, path: PathLike, engine: Engine, box: Any, *settings: bool) -> Iterator[Self]:
        """The file gets its name only if the block ends well."""
        path = Path(path)
        taken = BadInput(f"{path} exists, and a gallery is never overwritten", "exists")
        if os.path.lexists(path):
            raise taken
        files.check_output(path)
        file = native.core().File()
        with _naming(path):
            file.create(_system_path(path), engine.file)
        gallery = cls(file, engine, box, path, *settings)
        try:
            with _naming(path):
                gallery._owned.create()
            yield gallery
            with _naming(path):
                file.publish()
        except BaseException as error:
            file.discard()
            if isinstance(error, Error) and error.reason == "not_blank":
                raise taken from None
            raise

    @classmethod
    def open(
        cls,
        path: PathLike,
        model: ModelLike | Engine = None,
        *,
        key: "KeyLike | None" = None,
        trust: "Trust | None" = None,
    ) -> Self:
        """A gallery file, or read-only a flash image.

        `model` stands in for the one in the file, and must make the same templates. An image needs
        it unless it was made with the default model.
        """
        path = Path(path)
        if not os.path.exists(path):  # noqa: PTH110, as Path.exists raises for some names
            raise BadInput(f"there is no gallery {path}", "no_gallery")
        file = native.core().File()
        box = _box(key)
        given = None if model is None else _engine(model, trust)
        with _naming(path):
            file.open(_system_path(path))
            engine = given or Engine(file.model() or None, trust=trust)
            gallery = cls(file, engine, box, path, False, False)
            gallery._owned.open()
        return gallery

    @classmethod
    def in_memory(cls, model: ModelLike | Engine = None, *, codes_only: bool = False) -> Self:
        """Decides as any gallery does, and leaves nothing behind."""
        gallery = cls(native.core().Memory(), _engine(model, None), None, None, codes_only, False)
        gallery._owned.create()
        return gallery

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

    # Decisions

    def verify(self, person: str, face: Face, far: float = DEFAULT_FAR) -> Decision:
        """Is this that person? `far` is the chance that a stranger is accepted."""
        probe = natives([face])[0]
        return Decision.from_native(self._native().verify(key_of(person), probe, one_in(far)))

    def identify(self, face: Face, far: float = DEFAULT_FAR) -> Decision:
        """Who is this? `far` is the chance that a stranger is taken for anyone at all."""
        return Decision.from_native(self._native().identify(natives([face])[0], one_in(far)))

    def attempt(
        self,
        person: str | None = None,
        far: float = DEFAULT_FAR,
        *,
        frames: int = 5,
        needs_liveness: bool = False,
    ) -> Attempt:
        """Verifies `person`, or else identifies, over several frames that share `far`."""
        if not isinstance(frames, int) or not 1 <= frames <= 1000:
            raise BadInput(f"an attempt takes 1 to 1,000 frames, not {frames!r}")
        key = None if person is None else key_of(person)
        state = native.core().Attempt(key, one_in(far), frames, needs_liveness)
        return Attempt(self._native, state)

    def scores(self, faces: Faces) -> NDArray[np.float64]:
        """Faces x `people`: the scores that `verify` uses. A damaged person gets -inf."""
        return np.asarray(self._native().scores(natives(faces)))

    def threshold(
        self, far: float = DEFAULT_FAR, *, search: bool = False, person: str | None = None
    ) -> Threshold:
        """That of `identify` with `search`, or of `verify` for `person` or for one picture."""
        if search:
            return self.engine.threshold(far, max(1, self.summary().pictures))
        return self.engine.threshold(far, 1 if person is None else self.person(person).pictures)

    # Changes

    def enroll(
        self,
        person: str,
        faces: Faces,
        force: bool = False,
        *,
        data: str | None = None,
        replace: bool | int = False,
    ) -> None:
        """Enrols a person, or adds to their pictures. It does all of that or raises.

        Unless forced, it refuses a face of poor quality, one that matches someone else, and one
        that does not match the person's other pictures. `replace` erases their old pictures (True)
        or the one at that position. `data` is a small field for the application.
        """
        listed = list(faces) if isinstance(faces, Iterable) else [faces]
        for refusal in self.enroll_many(
            [Enrolment(person, listed, data, replace)], force, whole=True
        ):
            raise refusal.error

    def enroll_many(
        self, enrolments: Sequence[Enrolment], force: bool = False, *, whole: bool = False
    ) -> list[Refusal]:
        """One transaction, which passes over the refused faces and lists them.

        With `whole`, a refused face keeps out the other faces of its enrolment too.
        """
        requests = [_request(enrolment) for enrolment in enrolments]
        refusals = []
        for number, at, error, fields in self._native().enroll(requests, bool(force), not whole):
            enrolment = enrolments[number]
            face = None if at < 0 else enrolment.faces[at]
            _explain(error, enrolment, face, Decision.from_native(fields))
            refusals.append(Refusal(number, None if at < 0 else at, error))
        return refusals

    def remove(self, person: str) -> None:
        """Erases the person's templates, key and data. No earlier export brings them back."""
        with _naming(person):
            self._native().remove(key_of(person))

    def calibrate(self, people: Mapping[str, Faces] | None = None) -> None:
        """Freezes the site's background: that of these people, or else of those enrolled now."""
        if people is None:
            self._native().freeze_enrolled()
            return
        groups = [natives(faces) for faces in people.values()]
        if not groups or not all(groups):
            raise BadInput("calibrating needs at least 8 people, and a face of each")
        self._native().freeze(self.engine.native, groups)

    def adapt(self) -> None:
        """Undoes `calibrate`: the background follows the enrolled people again."""
        self._native().freeze(self.engine.native, [])

    # What is there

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
        with _naming(person):
            return Person.from_native(self._native().person(key_of(person)))

    def pictures(self, person: str) -> list[Picture]:
        """Oldest first."""
        with _naming(person):
            rows = self._native().pictures(key_of(person), False)
        return [Picture(_date(seconds), *rest) for seconds, *rest, _ in rows]

    def crops(self, person: str) -> list[NDArray[np.uint8] | None]:
        """The aligned face of each picture, where it was kept."""
        with _naming(person):
            rows = self._native().pictures(key_of(person), True)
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

    def repair(self) -> None:
        """Gives up what is unreadable: it is erased, and no longer reported."""
        self._native().repair()

    # Many doors

    def export_records(
        self,
        target: PathLike | BinaryIO,
        people: Iterable[str] | None = None,
        *,
        codes_only: bool = False,
        crops: bool = False,
        key: "KeyLike | None" = None,
    ) -> Transfer:
        """Portable records of everyone enrolled or removed, or of `people` alone.

        They are encrypted with `key`, or else with the gallery's own if it has one.
        """
        keys = [] if people is None else list(dict.fromkeys(map(key_of, _several(people))))
        if people is not None and not keys:
            raise BadInput("there is no one to export")
        box = _box(key) or self._box
        with ExitStack() as stack:
            if isinstance(target, str | os.PathLike):
                files.check_output(Path(target), [self.path] if self.path else [])
                if is_gallery(target):
                    raise BadInput(f"{target} is a gallery, and is never overwritten", "exists")
                target = stack.enter_context(files.replacing(Path(target), private=True))
            done = self._native().export_records(target.write, keys, codes_only, crops, box)
        return Transfer(*done)

    def import_records(self, source: PathLike | bytes, *, key: "KeyLike | None" = None) -> Transfer:
        """Applies all of an export or none of it. A repeated or older one changes nothing."""
        return self._import(source, _box(key) or self._box)

    def _import(self, source: PathLike | bytes | memoryview, box: Any) -> Transfer:
        with ExitStack() as stack:
            records: Any = source
            if isinstance(source, str | os.PathLike):
                stack.enter_context(_naming(source, BadInput))
                records = stack.enter_context(_mapped(Path(source)))
            pictures = len(records) // self.engine.native.template_bytes()
            return Transfer(*self._native().import_records(records, box, pictures))

    def image(
        self,
        size: int,
        erase_bytes: int = 4096,
        program_bytes: int = 4,
        *,
        codes_only: bool = False,
        key: "KeyLike | None" = None,
    ) -> bytes:
        """The bytes of a flash partition that holds this gallery. It refuses a damaged one."""
        if not all(0 < number <= LARGEST_IMAGE for number in (size, erase_bytes, program_bytes)):
            raise BadInput("an image and its blocks have 1 byte to 1 GiB", "bad_geometry")
        codes_only = codes_only or self.summary().codes_only
        box = _box(key) or self._box
        flash = native.core().Memory(size, erase_bytes, program_bytes)
        door = Gallery(flash, self.engine, box, None, codes_only, False)
        door._owned.create()
        records = io.BytesIO()
        if damaged := self.export_records(records, codes_only=codes_only, key=key).damaged:
            message = f"{damaged} of the records are damaged, so the image would lack them"
            raise StorageError(message, "record_damaged")
        door._import(records.getbuffer(), box)
        return bytes(flash.bytes())


def _engine(model: ModelLike | Engine, trust: "Trust | None") -> Engine:
    if not isinstance(model, Engine):
        return Engine(model, trust=trust)
    return model if trust is None else Engine(model.file, trust=trust)


def _box(key: "KeyLike | None") -> Any:
    if key is None:
        return None
    from pmlt.gallery.sealing import Box

    return Box(key)


def _system_path(path: Path) -> bytes:
    if b"\0" in (encoded := os.fsencode(path.absolute())):
        raise BadInput(f"{str(path)!r} cannot name a file")
    return encoded


def _several(people: Iterable[str]) -> Iterable[str]:
    return [people] if isinstance(people, str) else people


@contextmanager
def _naming(subject: object, kind: type[Error] = Error) -> Iterator[None]:
    try:
        yield
    except kind as error:
        if error.reason == "no_gallery" and not is_gallery(str(subject)):
            raise BadInput(f"{subject} is not a pmlt gallery", "no_gallery") from None
        if error.reason != "bad_key":
            inside = "the model inside: " if isinstance(error, BadModel) else ""
            error.args = (f"{subject}: {inside}{error}",)
        raise


@contextmanager
def _mapped(path: Path) -> Iterator[bytes | mmap.mmap]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            if os.fstat(file.fileno()).st_size == 0:  # A pipe cannot be mapped.
                contents: bytes | mmap.mmap = file.read(LARGEST_IMAGE)
            else:
                contents = stack.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        except OSError as error:
            raise BadInput(f"{error.strerror}", "unreadable") from error
        yield contents


def _date(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < 1 << 37 else None


def _request(enrolment: Enrolment) -> tuple[Any, ...]:
    person, faces, data, replace, dates = enrolment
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
    return key_of(person), natives(faces), seconds, None if data is None else data_of(data), replace


def _explain(error: Error, enrolment: Enrolment, face: Face | None, decision: Decision) -> None:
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
