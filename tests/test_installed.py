"""The package as pip installed it into the environment PMLT_INSTALLED, outside the checkout."""

import json
import os
import subprocess
from pathlib import Path

import drawn
import pytest

pytestmark = pytest.mark.installed

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(door CXX)
find_package(pmlt REQUIRED)
add_executable(door door.cpp)
target_link_libraries(door pmlt::pmlt)
"""
PROGRAM = """
#include <pmlt/pmlt.hpp>
int main() { return pmlt::Model().open({}) == pmlt::Status::Ok; }
"""


@pytest.fixture
def program():
    if "PMLT_INSTALLED" not in os.environ:
        pytest.skip("needs PMLT_INSTALLED: a virtual environment with pmlt's wheel")
    return Path(os.environ["PMLT_INSTALLED"], "bin/pmlt").absolute()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(*words, status=0):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.strip()

    return run


def test_it_enrols_and_decides(program, run, shared):
    orl = shared / "faces/orl"
    run(program, "enroll", "door.gallery", "ada", orl / "s05/01.png")
    run(program, "verify", "door.gallery", "ada", orl / "s05/02.png", "--far", "0.01")
    run(program, "identify", "door.gallery", orl / "s06/02.png", status=1)
    assert run(program, "--version").startswith("pmlt 0.")
    assert "evaluate" in run(program, "--help")


def test_each_instruction_set_gives_the_checkouts_figures(program, run, cli, tmp_path, monkeypatch):
    table = drawn.write_table(tmp_path, [(n % 3, str(n % 3), "", "") for n in range(9)])
    expected = cli("evaluate", table, "--json", "--scores", tmp_path / "expected.csv").json
    assert json.loads(run(program, "evaluate", table, "--json", "--report", "r.html")) == expected
    monkeypatch.setenv("PMLT_CPU", "baseline")
    run(program, "evaluate", table, "--scores", "baseline.csv")
    assert (tmp_path / "baseline.csv").read_text() == (tmp_path / "expected.csv").read_text()


def test_it_tells_cmake_where_the_headers_are(program, run, need, tmp_path):
    assert Path(run(program, "headers"), "pmlt/pmlt.hpp").is_file()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "door.cpp").write_text(PROGRAM)
    found = run(program, "headers", "--cmake")
    run(need("cmake"), "-G", "Ninja", "-B", "build", f"-Dpmlt_DIR={found}")
    run(need("cmake"), "--build", "build")
    run(tmp_path / "build/door")
