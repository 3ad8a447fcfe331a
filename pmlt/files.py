"""Writes a file whole or not at all."""

import os
from pathlib import Path

from pmlt.errors import StorageError


def replace(path: Path, data: bytes, *, private: bool = False) -> None:
    """A crash or a full disk leaves the old file. Only its owner can read a private one."""
    target = path.resolve()
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    mode = 0o600 if private else 0o666
    try:
        if target.exists() and not target.is_file():  # A pipe or a device must stay what it is.
            path.write_bytes(data)
            return
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()
