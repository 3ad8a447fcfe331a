"""Builds speed.cpp and calls it."""

import ctypes
import os
import subprocess
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tools.benchmarks.peers import ROOT

Sighting = tuple[NDArray[np.uint8], NDArray[np.float64] | None]  # a grey picture and its landmarks

_FLAGS = "-std=c++17 -O3 -DNDEBUG -mavx2 -mfma -mbmi2 -fPIC -fno-semantic-interposition"
_DECIDED = (0, 100)  # accepted, or no match


def build(folder: Path) -> ctypes.CDLL:
    compiler = os.environ.get("CXX", "g++")
    launcher = os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split()
    source = ["-Icpp/include", "-c", "tools/benchmarks/speed.cpp", "-o", folder / "speed.o"]
    subprocess.run([*launcher, compiler, *_FLAGS.split(), *source], cwd=ROOT, check=True)
    subprocess.run([compiler, "-shared", "speed.o", "-o", "speed.so"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "speed.so"))
    library.door_new.restype = ctypes.c_void_p
    for function in (library.run_layers, library.run_peak, library.run_widest_peak):
        function.restype = ctypes.c_int64
    return library


class Door:
    """A C++ engine with a gallery in RAM. Its methods give calls that are ready to be timed."""

    def __init__(self, library: ctypes.CDLL, model: bytes, people: Sequence[Sighting]) -> None:
        self._library, self._model = library, model
        self._door = ctypes.c_void_p(library.door_new())
        weakref.finalize(self, library.door_free, self._door)
        statuses = {library.door_open(self._door, model, len(model), len(people))}
        statuses |= {library.door_enroll(self._door, *_arguments(*each)) for each in people}
        if statuses != {0}:
            raise RuntimeError(f"the C++ gallery answered {statuses}")

    def deciding(self, sighting: Sighting) -> Callable[[], int]:
        """With landmarks it verifies the first person, and without them it identifies."""
        call = partial(self._library.door_decide, self._door, *_arguments(*sighting))
        if (status := call()) not in _DECIDED:
            raise RuntimeError(f"the C++ engine gave up early, with status {status}")
        return call

    def layers(self, kind: int) -> Callable[[], int]:
        return partial(self._library.run_layers, self._door, kind)


def _arguments(pixels: NDArray[np.uint8], points: NDArray[np.float64] | None) -> tuple[object, ...]:
    fixed = None if points is None else np.rint(points * 256).astype(np.int32).tobytes()
    return pixels.tobytes(), pixels.shape[1], pixels.shape[0], fixed
