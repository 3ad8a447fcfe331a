"""The results that a model must give on a generated picture (docs/format/self-test.md)."""

from pmlt import native
from pmlt.modelfile.container import pack, unpack


def section(file: bytes) -> bytes:
    """The section TEST for a model whose other sections are final."""
    return bytes(native.core().self_test_section(native.core().OwnedModel(file)))


def renew(file: bytes) -> bytes:
    """The model after a change to its sections: with a fresh self-test, and no longer signed."""
    fresh = section(file)
    sections = {tag: data for tag, data in unpack(file).items() if tag != "SIGN"}
    return pack({**sections, "TEST": fresh})


def run(file: bytes) -> None:
    """Raises BadModel unless this machine gives the model's own results."""
    native.core().self_test(native.core().OwnedModel(file))
