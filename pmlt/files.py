"""Writes a file whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pmlt.errors import BadInput, StorageError

_ORIGINALS = (b"PMLT", b"pmlt-", b"\xff\xd8\xff")  # how pmlt's own files and JPEGs start


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuses a path that cannot take a new file, or that the same command needs."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder, but the output is a file")
    if not path.parent.is_dir():
        raise BadInput(f"{path}: there is no folder {path.parent}")
    if any(path.resolve() == other.resolve() for other in inputs):
        raise BadInput(f"{path} is already in use by this command, and would be overwritten")


def check_result(path: Path, inputs: Iterable[Path] = ()) -> None:
    """The same for a plot or a report, which may replace an older one, but no original."""
    check_output(path, inputs)
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(8)
            if start.startswith(_ORIGINALS):
                raise BadInput(f"{path} is a photo, gallery, model or key: it is not replaced")


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A crash or a full disk leaves the old file. Only its owner can read a private one."""
    target = path.resolve()
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    mode = 0o600 if private else 0o666
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
            with path.open("wb") as stream:
                yield stream
            return
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def replace(path: Path, data: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)
