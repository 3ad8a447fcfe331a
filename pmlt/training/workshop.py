"""The folder that lets an interrupted training carry on."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pmlt.errors import BadInput, StorageError


@contextmanager
def workshop(output: Path, *plan: bytes) -> Iterator[Path]:
    """Gives `output`.work, which only the same `plan` may resume. It holds faces, so only its
    owner can read it."""
    folder = output.with_name(output.name + ".work")
    fingerprint = hashlib.sha256(
        b"".join(hashlib.sha256(part).digest() for part in plan)
    ).hexdigest()
    try:
        folder.mkdir(0o700, exist_ok=True)
        with FileLock(folder / "lock", timeout=0):
            record = folder / "plan"
            if not record.exists() and {path.name for path in folder.iterdir()} <= {"lock"}:
                record.write_text(fingerprint)
            if not record.exists() or record.read_text() != fingerprint:
                raise BadInput(
                    f"{folder} is from a training with other pictures or settings. "
                    "Repeat that command to finish it, or delete the folder"
                )
            yield folder
    except Timeout as error:
        raise BadInput(f"another training is using {folder}") from error
    except OSError as error:
        raise StorageError(f"{folder}: {error.strerror or error}") from error


def clear(output: Path) -> None:
    """Call it once the model is safely written."""
    folder = output.with_name(output.name + ".work")
    if (folder / "plan").exists():
        shutil.rmtree(folder)
