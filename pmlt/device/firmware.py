"""Builds the reference firmware for a model, and plays visitors to it under QEMU."""

import struct
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmlt.device import export
from pmlt.device.emulator import CORES, SOURCES, picture_record
from pmlt.engine import Engine
from pmlt.modelfile.container import unpack

GALLERY_FLASH_BYTES = 1 << 20
_KINDS = ("identify", "verify", "enroll", "remove", "import")


class Visit(NamedTuple):
    kind: Literal["identify", "verify", "enroll", "remove", "import"]
    key: str = ""
    frames: Sequence[NDArray[np.uint8]] = ()  # grey, of up to 640 x 480
    landmarks: NDArray[np.float64] | None = None
    live: bool = True


class Event(NamedTuple):
    """One line from the door."""

    what: str  # start, frame, unlock, decision, enroll, remove or import
    reason: str = "ok"
    person: str = ""
    score: int = 0  # Q16
    instructions: int = 0  # since the last frame or request came in
    stack: int = 0  # the most bytes in use since the start


class Door:
    """Keeps its program and its flash, `gallery`, in `folder`."""

    def __init__(self, engine: Engine, core: str, folder: Path, options: Sequence[str] = ()):
        self.core, self.folder = CORES[core], folder
        self.program, self.gallery = folder / "door.elf", folder / "gallery.bin"
        export.write_model(engine, folder / "model.bin")
        sources = sorted((SOURCES / "examples" / "firmware").glob("*.cpp"))
        recipes = ["-DPMLT_NO_THESIS"] if "NETW" in unpack(engine.file) else []
        self.core.build(self.program, sources, [f"-I{folder}", *recipes, *options])
        if not self.gallery.exists():
            self.gallery.write_bytes(b"\xff" * GALLERY_FLASH_BYTES)

    def sizes(self) -> tuple[int, int]:
        """Bytes of flash without the model, and of RAM without the stack."""
        table = subprocess.check_output(["arm-none-eabi-size", "-A", self.program], text=True)
        rows = [line.split() for line in table.splitlines() if line.startswith(".")]
        size = {name: int(count) for name, count, _ in rows}
        data = size[".data"]
        return size[".text"] + size.get(".ARM.exidx", 0) + data, data + size[".bss"]

    def run(self, visits: Iterable[Visit]) -> list[Event]:
        """From power-on to power-off. An import reads the file `records` in the folder."""
        with (self.folder / "visits").open("wb") as file:
            for kind, key, frames, landmarks, live in visits:
                name = key.encode()
                file.write(
                    struct.pack("4B64s", _KINDS.index(kind), live, len(frames), len(name), name)
                )
                file.writelines(picture_record(frame, landmarks) for frame in frames)
        return list(map(_event, self.core.run(self.program, self.folder).splitlines()))


def _event(line: str) -> Event:
    what, *pairs = line.split()
    fields = dict(pair.split("=") for pair in pairs)
    reason, person = fields.pop("reason", "ok"), bytes.fromhex(fields.pop("person", "")).decode()
    return Event(what, reason, person, **{name: int(value) for name, value in fields.items()})
