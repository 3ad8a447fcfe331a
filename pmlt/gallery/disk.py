"""The files that a gallery reads, and how an error names them."""

import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from pmlt.errors import BadInput, BadModel, Error

PathLike: TypeAlias = str | os.PathLike[str]

LARGEST_IMAGE = 1 << 30


def is_gallery(path: PathLike) -> bool:
    """Whether the file starts as a gallery or a flash image of one does."""
    if not Path(path).is_file():
        return False
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(136)
        return start.startswith((b"PMLTGLRY", b"PMLTSTOR")) or start[128:] == b"PMLTSTOR"
    return False


def system_path(path: Path) -> bytes:
    if b"\0" in (encoded := os.fsencode(path.absolute())):
        raise BadInput(f"{str(path)!r} cannot name a file")
    return encoded


@contextmanager
def naming(subject: object, kind: type[Error] = Error) -> Iterator[None]:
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
def mapped(path: Path) -> Iterator[bytes | mmap.mmap]:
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
