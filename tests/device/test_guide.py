"""The C and C++ in the docs, on a Cortex-M4."""

import re
import subprocess
from pathlib import Path

import pytest

from pmlt.device.emulator import HEADERS, SOURCES

BOARD = r"flash\w*|camera|next_frame|sensor_says_live|unlock|crypto_sign_verify_detached"
LIBRARY = r"mem(cpy|move|set|cmp)|strlen|__aeabi_u?ldivmod"
CPP = "-std=c++17 -fno-exceptions -fno-rtti"


@pytest.fixture
def needs(core, cli, root, tmp_path):
    """`needs("c", *flags)` compiles those blocks, and lists what they want from elsewhere."""
    m4 = core("cortex-m4")
    assert cli("export", "-o", tmp_path / "model.h").status == 0
    pages = "".join((root / f"docs/{name}.md").read_text() for name in ("integration", "signing"))

    def build(language, flags, *more):
        source = tmp_path / f"door.{language}"
        source.write_text("".join(re.findall(rf"```{language}\n(.*?)```", pages, re.S)))
        command = ["arm-none-eabi-gcc", *f"{m4.flags} {flags} -Wall -Werror".split()]
        command += [f"-I{HEADERS}", f"-I{SOURCES}/capi", "-c", source, *more]
        subprocess.run(command, cwd=tmp_path, check=True)
        listing = subprocess.check_output(["arm-none-eabi-nm", "-uCj", *tmp_path.glob("*.o")])
        return {
            line.partition("(")[0] for line in listing.decode().splitlines() if line[-1:] not in ":"
        }

    return build


def test_the_door_needs_only_what_the_guide_says(needs):
    names = needs("cpp", f"{CPP} -Os", SOURCES / "capi/pmlt.cpp")
    assert {"unlock", "memcpy"} <= names
    assert [name for name in names if not re.fullmatch(f"{BOARD}|{LIBRARY}", name)] == []


def test_the_door_in_c_compiles(needs):
    assert {"unlock", "pmlt_attempt_decision"} <= needs("c", "-std=c11 -Wpedantic")


def test_the_folders_hold_what_the_guide_says(cli):
    assert Path(cli("headers").out.strip(), "pmlt/pmlt.hpp").is_file()
    sources = Path(cli("headers", "--sources").out.strip())
    for name in ("capi/pmlt.h", "emulator/cortex_m.ld", "examples/firmware/door.cpp"):
        assert (sources / name).is_file()
