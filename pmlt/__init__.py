"""Face recognition for door terminals."""

from pkgutil import extend_path

# In a checkout this folder hides the installed package, which has the compiled modules.
__path__ = extend_path(__path__, __name__)

from pmlt.errors import BadInput, BadModel, Error, NoUsableFace, Refused, StorageError

__all__ = ["BadInput", "BadModel", "Error", "NoUsableFace", "Refused", "StorageError"]
