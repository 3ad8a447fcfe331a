"""Runs a model and pictures on an emulated processor, and compares every result with the PC's."""

import math
import struct
import zlib
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pmlt.data.faces import LeftOut, Row
from pmlt.data.pictures import read_grey
from pmlt.device.emulator import CORES, SOURCES, picture_record
from pmlt.engine import Engine, natives
from pmlt.errors import BadInput, NoUsableFace
from pmlt.face import Face

MOST_PICTURES = 128
_REFERENCES = 16
_MOST_PIXELS = 1 << 21
_MEMORY = 16 << 20  # of the emulated board
_FARTHEST = 1 << 16  # A landmark beyond this is refused on both sides, and it fits in int32.


class Report(NamedTuple):
    core: str
    primitives: str
    pictures: int
    faces: int
    scores: int
    differences: list[str]
    left_out: list[LeftOut]

    @property
    def identical(self) -> bool:
        return not self.differences

    def lines(self) -> list[str]:
        verdict = "equal the PC's" if self.identical else "DIFFER from the PC's"
        return [
            f"{self.core} ({self.primitives}): {self.faces} faces in {self.pictures} pictures and "
            f"{self.scores:,} scores {verdict}",
            *(f"  {difference}" for difference in self.differences),
            *(f"  left out {entry.path}: {entry.why}" for entry in self.left_out),
        ]


def run(
    engine: Engine,
    rows: Sequence[Row],
    core: str,
    progress: Callable[[str, int, int], None] | None = None,
    most: int = MOST_PICTURES,
) -> Report:
    """Checks the self-test, and `most` pictures spread evenly over `rows`.

    Each picture goes through the locator and the quality check, and again with its landmarks if
    it has any. Its face is scored against the first 16 faces, with and without their maps.
    """
    if core not in CORES:
        raise BadInput(f"there is no device {core!r}. The devices are {', '.join(CORES)}")
    needed = engine.native.workspace_bytes() + (_REFERENCES + 2) * engine.native.template_bytes()
    if len(engine.file) + needed + 2 * _MOST_PIXELS > _MEMORY:
        raise BadInput(f"the model does not fit in the emulated board's {_MEMORY >> 20} MiB")
    report = progress or (lambda stage, done, total: None)
    count = min(most, len(rows))
    twin = _Twin(engine)
    expected: list[tuple[Path, list[str]]] = []
    left_out = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        report(f"compiling for {core}", 0, 1)
        CORES[core].build(folder / "check", [SOURCES / "emulator" / "check.cpp"])
        report(f"compiling for {core}", 1, 1)
        (folder / "model").write_bytes(engine.file)
        with (folder / "pictures").open("wb") as pictures:
            pictures.write(struct.pack("<2I", _REFERENCES, _MOST_PIXELS))
            for row in (rows[i * len(rows) // count] for i in range(count)):
                try:
                    pixels, points = _fitted(row)
                except BadInput as error:
                    left_out.append(LeftOut.because(row.path, error))
                    continue
                pictures.write(picture_record(pixels, points))
                expected.append((row.path, twin.check_picture(pixels, points)))
        if not twin.faces:
            raise NoUsableFace("none of the pictures has a face to score")
        report(f"emulating {core}", 0, 1)
        primitives, self_test, *lines = CORES[core].run(folder / "check", folder).splitlines()
    differences = [] if self_test == "ok" else [f"the model's self-test gave {self_test}"]
    for line, (path, words) in zip(lines, expected, strict=True):
        for ours, theirs in zip_longest(words, line.split(), fillvalue="nothing"):
            if ours != theirs:
                differences.append(f"{path}: {theirs} on the device, {ours} on the PC")
                break
    return Report(core, primitives, len(expected), twin.faces, twin.scores, differences, left_out)


def _fitted(row: Row) -> tuple[NDArray[np.uint8], NDArray[np.float64] | None]:
    """The picture, small enough for the board, with its landmarks in the engine's precision."""
    pixels = read_grey(row.path)
    step = 1
    while math.prod(math.ceil(side / step) for side in pixels.shape) > _MOST_PIXELS:
        step += 1
    pixels = np.asarray(Image.fromarray(pixels).reduce(step))
    if row.landmarks is None:
        return pixels, None
    points = ((row.landmarks + 0.5) / step - 0.5).clip(-_FARTHEST, _FARTHEST)
    return pixels, np.rint(points * 256) / 256


class _Twin:
    """What cpp/emulator/check.cpp should print, from the PC's engine."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.references: list[Face] = []
        self.faces = self.scores = 0

    def check_picture(
        self, pixels: NDArray[np.uint8], points: NDArray[np.float64] | None
    ) -> list[str]:
        face, words = self._extract(pixels, None)
        if points is not None:
            face, more = self._extract(pixels, points)
            words += more
        if face is not None:
            self.faces += 1
            self.references = [*self.references, face][:_REFERENCES]
            known = natives(self.references)
            for code_only in (False, True):
                scores = self.engine.native.scores([face.native], known, known, code_only, True)
                words += map(str, scores[0])
                self.scores += scores.size
        return words

    def _extract(
        self, pixels: NDArray[np.uint8], points: NDArray[np.float64] | None
    ) -> tuple[Face | None, list[str]]:
        try:
            face = self.engine.extract(pixels, points, check_quality=points is None)
        except (BadInput, NoUsableFace) as error:
            return None, [error.reason]
        return face, ["ok", str(face.quality.overall), str(zlib.crc32(face.template))]
