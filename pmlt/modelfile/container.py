"""The model file's envelope: a header, a table of sections and a checksum."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

VERSION = 1
_MAGIC = b"PMLTMODL"
_HEADER = struct.Struct("<8sIII")
_ENTRY = struct.Struct("<4sIII")
_TABLE = _HEADER.size + 4
# A change to any of these makes old templates useless.
SHAPES_TEMPLATES = frozenset({"CROP", "GABR", "NETW", "GRID", "BACK", "ANCH"})


def is_model(path: Path) -> bool:
    """Whether the file starts like one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def original_path(model: Path) -> Path:
    """Where training leaves a model's float original."""
    return model.with_name(model.name + ".float.npz")


def numbers(*values: int) -> bytes:
    return array(values, "<i4")


def array(values: ArrayLike, dtype: str) -> bytes:
    """Rounds to `dtype` and pads to a multiple of 4 bytes. Refuses to wrap a value around."""
    rounded = np.rint(np.asarray(values, np.float64))
    limits = np.iinfo(dtype)
    if not np.all((rounded >= limits.min) & (rounded <= limits.max)):
        raise OverflowError(f"a model parameter does not fit in {limits.dtype}")
    data = rounded.astype(dtype).tobytes()
    return data + bytes(-len(data) % 4)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack("<I", zlib.crc32(data))


def pack(sections: Mapping[str, bytes]) -> bytes:
    """Sorts the sections, so that equal content gives equal bytes. The signature goes last."""
    start = _TABLE + len(sections) * _ENTRY.size
    table, body = b"", b""
    for tag in sorted(sections, key=lambda tag: (tag == "SIGN", tag)):
        body += bytes(-(start + len(body)) % 16)
        flags = int(tag in SHAPES_TEMPLATES)
        table += _ENTRY.pack(tag.encode(), flags, start + len(body), len(sections[tag]))
        body += sections[tag]
    body += bytes(-len(body) % 4)
    header = _HEADER.pack(_MAGIC, VERSION, start + len(body) + 4, len(sections))
    return _with_checksum(_with_checksum(header) + table + body)


def unpack(file: bytes) -> dict[str, bytes]:
    """The sections of a file that the engine has accepted."""
    count = _HEADER.unpack_from(file)[3]
    entries = _ENTRY.iter_unpack(file[_TABLE : _TABLE + count * _ENTRY.size])
    return {tag.decode("latin-1"): file[start : start + size] for tag, _, start, size in entries}
