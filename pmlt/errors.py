"""Every refusal, with the exit status that the command line gives it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pmlt.face import Quality


class Error(Exception):
    """The base of every refusal. `reason` is a stable word for programs."""

    exit_status = 4
    reason = "internal"

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        if reason is not None:
            self.reason = reason


class BadInput(Error):
    """A bad call, or a picture, table or other input that cannot be read."""

    exit_status = 2
    reason = "bad_argument"


class BadModel(BadInput):
    """A model file that is cut, damaged, too new, unsigned or not a model."""

    reason = "model_invalid"


class NoUsableFace(Error):
    """No face was found, or its quality is too poor."""

    exit_status = 3
    reason = "no_face"
    quality: "Quality | None" = None  # what was measured, where the engine got that far


class Refused(Error):
    """A gallery declined a change, such as enrolling a face that matches someone else."""

    exit_status = 1
    reason = "refused"


class StorageError(Error):
    """A gallery cannot be read or written."""

    reason = "storage_failed"


def from_status(number: int, reason: str, message: str) -> Error:
    """The error for one of the engine's statuses, which are grouped by hundreds."""
    kinds = {1: Refused, 2: BadInput, 3: NoUsableFace, 4: StorageError, 5: BadModel}
    return kinds[number // 100](message, reason)
