"""Face recognition for door terminals."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# In a checkout this folder hides the installed package, which has the compiled modules.
__path__ = extend_path(__path__, __name__)

from pmlt.errors import BadInput, BadModel, Error, NoUsableFace, Refused, StorageError

if TYPE_CHECKING:
    from pmlt.engine import Engine, Threshold
    from pmlt.face import Detection, Face, Quality
    from pmlt.gallery import Decision, Gallery
    from pmlt.signing import Trust

__all__ = [
    "BadInput",
    "BadModel",
    "Decision",
    "Detection",
    "Engine",
    "Error",
    "Face",
    "Gallery",
    "NoUsableFace",
    "Quality",
    "Refused",
    "StorageError",
    "Threshold",
    "Trust",
]

# Imported on first use, so that the command line can report any failure with its own status.
_HOMES = {
    "Decision": "gallery",
    "Detection": "face",
    "Engine": "engine",
    "Face": "face",
    "Gallery": "gallery",
    "Quality": "face",
    "Threshold": "engine",
    "Trust": "signing",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pmlt' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"pmlt.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
