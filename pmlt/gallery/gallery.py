"""A gallery in a file or in memory. The engine does the storing and the deciding."""

import io
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from pmlt import files, native
from pmlt.engine import DEFAULT_FAR, Engine, Faces, ModelLike, Threshold, natives, one_in
from pmlt.errors import BadInput, Error, Refused, StorageError
from pmlt.face import Face
from pmlt.gallery.attempt import Attempt
from pmlt.gallery.disk import LARGEST_IMAGE, PathLike, is_gallery, mapped, naming, system_path
from pmlt.gallery.enrolment import Enrolment, Refusal, explain, request_for
from pmlt.gallery.results import Decision, Transfer
from pmlt.gallery.roster import Roster
from pmlt.gallery.text import decode

if TYPE_CHECKING:
    from mmap import mmap

    from pmlt.signing import KeyLike, Trust


class Gallery(Roster):
    """Make one with `create`, `open` or `in_memory`. Threads and processes can share it.

    A change lasts once its call has returned. With `key` (32 bytes, or a file from
    `pmlt gallery-key`), everything personal is encrypted and authenticated.
    """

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
        with cls._drafted(path, _engine(model, trust), _cipher(key), codes_only, keep_crops) as new:
            return new

    @classmethod
    @contextmanager
    def _drafted(
        cls, path: PathLike, engine: Engine, cipher: Any, *settings: bool
    ) -> Iterator[Self]:
        """The file gets its name only if the block ends well."""
        path = Path(path)
        taken = BadInput(f"{path} exists, and a gallery is never overwritten", "exists")
        if os.path.lexists(path):
            raise taken
        files.check_output(path)
        file = native.core().File()
        with naming(path):
            file.create(system_path(path), engine.file)
        gallery = cls(file, engine, cipher, path, *settings)
        try:
            with naming(path):
                gallery._owned.create()
            yield gallery
            with naming(path):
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
        salvage: bool = False,
    ) -> Self:
        """A gallery file, or read-only a flash image.

        `model` stands in for the one in the file, and must make the same templates. An image needs
        it unless it was made with the default model. With `salvage`, a file that was cut short gets
        its length back, and what it has lost counts as damage.
        """
        path = Path(path)
        if not os.path.exists(path):  # noqa: PTH110, as Path.exists raises for some names
            raise BadInput(f"there is no gallery {path}", "no_gallery")
        file = native.core().File()
        cipher = _cipher(key)
        given = None if model is None else _engine(model, trust)
        with naming(path):
            file.open(system_path(path))
            if salvage:
                file.restore_length()
            engine = given or Engine(file.model() or None, trust=trust)
            gallery = cls(file, engine, cipher, path, False, False)
            gallery._owned.open()
        return gallery

    @classmethod
    def in_memory(cls, model: ModelLike | Engine = None, *, codes_only: bool = False) -> Self:
        """Decides as any gallery does, and leaves nothing behind."""
        gallery = cls(native.core().Memory(), _engine(model, None), None, None, codes_only, False)
        gallery._owned.create()
        return gallery

    # Decisions

    def verify(self, person: str, face: Face, far: float = DEFAULT_FAR) -> Decision:
        """Is this that person? `far` is the chance that a stranger is accepted."""
        probe = natives([face])[0]
        return Decision.from_native(self._native().verify(self._key(person), probe, one_in(far)))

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
        key = None if person is None else self._key(person)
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
        requests = [request_for(enrolment, self._key(enrolment.person)) for enrolment in enrolments]
        refusals = []
        for number, at, error, fields in self._native().enroll(requests, bool(force), not whole):
            enrolment = enrolments[number]
            face = None if at < 0 else enrolment.faces[at]
            explain(error, enrolment, face, Decision.from_native(fields))
            refusals.append(Refusal(number, None if at < 0 else at, error))
        return refusals

    def remove(self, person: str) -> None:
        """Erases the person's templates, key and data. No earlier export brings them back."""
        with naming(person):
            self._native().remove(self._key(person), int(time.time()))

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
        removals_only: bool = False,
        key: "KeyLike | None" = None,
    ) -> Transfer:
        """Portable records of everyone enrolled or removed, or of `people` alone.

        They are encrypted with `key`, or else with the gallery's own if it has one. An export of
        removals alone suits a gallery of any model.
        """
        keys = [] if people is None else list(dict.fromkeys(map(self._key, _several(people))))
        if people is not None and not keys:
            raise BadInput("there is no one to export")
        for person in map(decode, keys):
            if person not in self and not self.was_removed(person):
                raise Refused(
                    f"{person}: no one was ever enrolled under this key", "unknown_person"
                )
        options = (keys, codes_only, crops, removals_only, _cipher(key) or self._cipher)
        with ExitStack() as stack:
            if isinstance(target, str | os.PathLike):
                files.check_output(Path(target), [self.path] if self.path else [])
                if is_gallery(target):
                    raise BadInput(f"{target} is a gallery, and is never overwritten", "exists")
                target = stack.enter_context(files.replacing(Path(target), private=True))
            return Transfer.from_native(self._native().export_records(target.write, *options))

    def import_records(self, source: PathLike | bytes, *, key: "KeyLike | None" = None) -> Transfer:
        """Applies all of an export or none of it. A repeated or older one changes nothing."""
        return self._import(source, _cipher(key) or self._cipher)

    def _import(self, source: "PathLike | bytes | memoryview | mmap", cipher: Any) -> Transfer:
        with ExitStack() as stack:
            records: Any = source
            if isinstance(source, str | os.PathLike):
                stack.enter_context(naming(source, BadInput))
                records = stack.enter_context(mapped(Path(source)))
            pictures = len(records) // self.engine.native.template_bytes()
            return Transfer.from_native(self._native().import_records(records, cipher, pictures))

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
        cipher = _cipher(key) or self._cipher
        flash = native.core().Memory(size, erase_bytes, program_bytes)
        door = Gallery(flash, self.engine, cipher, None, codes_only, False)
        door._owned.create()
        records = io.BytesIO()
        if damaged := self.export_records(records, codes_only=codes_only, key=key).damaged:
            message = f"{damaged} of the records are damaged, so the image would lack them"
            raise StorageError(message, "record_damaged")
        room = door.summary().room
        try:
            door._import(records.getbuffer(), cipher)
        except StorageError as error:
            held = self.summary()
            error.args = (
                f"an image of {size:,} bytes has room for {room:,} pictures, which is too little"
                f" for {held.pictures:,} and {held.removed:,} removals",
            )
            raise
        return bytes(flash.bytes())


def _engine(model: ModelLike | Engine, trust: "Trust | None") -> Engine:
    if not isinstance(model, Engine):
        return Engine(model, trust=trust)
    return model if trust is None else Engine(model.file, trust=trust)


def _cipher(key: "KeyLike | None") -> Any:
    if key is None:
        return None
    from pmlt.gallery.sealing import cipher_for

    return cipher_for(key)


def _several(people: Iterable[str]) -> Iterable[str]:
    return [people] if isinstance(people, str) else people
