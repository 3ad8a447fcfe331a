"""What tests need from outside the checkout. With PMLT_CI set, a skip is a failure."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("PMLT_SHARED", ROOT.parent / "shared"))
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")
SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1")


def _forbid_skip(report):
    if report.skipped and os.environ.get("PMLT_CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder with faces/ and rival/."""
    if not (SHARED / "faces").is_dir():
        pytest.skip(f"needs the face sets in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def face_set(shared):
    """`face_set("orl")` gives that set's rows."""
    from pmlt.data.faces import read_faces

    return cache(lambda name: tuple(read_faces(shared / "faces" / name).rows))


@pytest.fixture(scope="session")
def engine():
    """The default model."""
    import pmlt

    return pmlt.Engine()


@pytest.fixture(scope="session")
def need():
    """`need("qemu-aarch64")` gives that program's path."""
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def find(program):
        return shutil.which(program, path=programs) or pytest.skip(f"needs the program {program}")

    return find


@pytest.fixture(scope="session")
def compile_cpp(need, tmp_path_factory):
    """`compile_cpp("store.cpp", "-DX", "-lm", sanitize=True)` builds a file of tests/cpp, once."""

    @cache
    def build(source, *flags, sanitize=False, compiler="g++"):
        source = ROOT / "tests/cpp" / source
        program = tmp_path_factory.mktemp("cpp") / source.stem
        linking = [flag for flag in flags if flag.startswith(("-l", "-L", "-Wl,", "-static"))]
        common = [need(compiler), "-std=c++17", "-O1", *(SANITIZERS if sanitize else ())]
        common += [flag for flag in flags if flag not in linking]
        # Two steps, because a compiler cache keeps objects and not programs.
        launcher = os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split()
        compiling = [*WARNINGS, f"-I{ROOT}/cpp/include", "-c", source, "-o", f"{program}.o"]
        for command in (
            [*launcher, *common, *compiling],
            [*common, f"{program}.o", "-o", program, *linking],
        ):
            done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
            assert done.returncode == 0, done.stderr
        return program

    return build


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """`cli("info", path, "--json")` runs the command line in this process."""
    from pmlt.cli import main

    def run(*words):
        capsys.readouterr()
        return Outcome(main([str(word) for word in words]), *capsys.readouterr())

    return run
