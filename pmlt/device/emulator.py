"""Builds C++ programs for ARM processors and runs them under QEMU."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pmlt.errors import BadInput, Error

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the C++ itself; a checkout keeps it beside the package.
_INSTALLED = (_PACKAGE / "include").is_dir()
SOURCES = _PACKAGE / "share" / "pmlt" if _INSTALLED else _PACKAGE.parent / "cpp"
HEADERS = (_PACKAGE if _INSTALLED else SOURCES) / "include"
_SUPPORT = SOURCES / "emulator"
_OPTIONS = "-std=c++17 -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics"


@dataclass(frozen=True)
class Core:
    compiler: str
    flags: str
    emulator: str
    packages: str  # Debian's names for the tools

    @property
    def bare_metal(self) -> bool:
        return self.compiler.startswith("arm-none-eabi")

    def build(self, program: Path, sources: Sequence[Path], options: Sequence[str] = ()) -> None:
        support: list[str | Path]
        if self.bare_metal:
            # Without libstdc++, any use of the heap or of exceptions fails to link.
            support = [_SUPPORT / "cortex_m.cpp", "-T", _SUPPORT / "cortex_m.ld", "-nostdlib"]
            support += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
            support += ["-lc", "-lgcc"]
        else:
            support = [_SUPPORT / "linux.cpp", "-static"]
        flags = [*_OPTIONS.split(), *self.flags.split(), f"-I{HEADERS}", f"-I{_SUPPORT}", *options]
        self._call([self.compiler, *flags, *sources, *support, "-o", program])

    def run(self, program: Path, folder: Path) -> str:
        """What the program printed. It reads and writes its files in `folder`."""
        return self._call([*self.emulator.split(), program.resolve()], folder)

    def _call(self, command: Sequence[str | Path], folder: Path | None = None) -> str:
        if shutil.which(command[0]) is None:
            raise BadInput(
                f"{command[0]} is not installed. On Debian or Ubuntu, run: "
                f"apt-get install --no-install-recommends {self.packages}",
                "missing_tool",
            )
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        printed = done.stderr.decode(errors="replace")
        if done.returncode != 0:
            raise Error(f"{command[0]} ended with status {done.returncode}:\n{printed[-4000:]}")
        return printed


def picture_record(pixels: NDArray[np.uint8], points: NDArray[np.float64] | None) -> bytes:
    """The width, the height, the engine's `Landmarks` and the pixels."""
    header = np.zeros(13, "<i4")
    header[:2] = pixels.shape[::-1]
    if points is not None:
        header[2 : 2 + points.size] = np.rint(points.ravel() * 256)
        header[-1] = len(points)
    return header.tobytes() + pixels.tobytes()


def _cortex_m(flags: str, machine: str) -> Core:
    return Core(
        "arm-none-eabi-g++",
        f"-mthumb {flags}",
        f"qemu-system-arm -M {machine} -display none -monitor none -serial none"
        " -semihosting-config enable=on,target=native -icount shift=7,align=off,sleep=off -kernel",
        "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-dev qemu-system-arm",
    )


def _linux(triplet: str, flags: str, emulator: str) -> Core:
    return Core(f"{triplet}-g++", flags, emulator, f"g++-{triplet} qemu-user")


CORES = {
    "cortex-m4": _cortex_m("-mcpu=cortex-m4 -mfloat-abi=soft", "mps2-an386"),
    "cortex-m55": _cortex_m("-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547"),
    "aarch64": _linux("aarch64-linux-gnu", "-mcpu=cortex-a53", "qemu-aarch64 -cpu cortex-a53"),
    "aarch64-dot": _linux("aarch64-linux-gnu", "-mcpu=cortex-a76", "qemu-aarch64 -cpu cortex-a76"),
    "arm": _linux("arm-linux-gnueabihf", "-march=armv7-a+simd", "qemu-arm -cpu cortex-a7"),
    "arm-dot": _linux(
        "arm-linux-gnueabihf", "-march=armv8.2-a+simd+dotprod -mfpu=auto", "qemu-arm -cpu max"
    ),
}
