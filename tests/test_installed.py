"""The package as pip installed it, from outside the checkout."""

import json
import subprocess
import sys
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
def run(tmp_path, root):
    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    where = "import importlib.util as u; s = u.find_spec('pmlt'); print(s.origin if s else '')"
    origin = run(sys.executable, "-c", where)
    if not origin or Path(origin).parent == root / "pmlt":
        pytest.skip("needs pmlt installed from a wheel")
    return run


def test_it_does_its_main_job(run, need, cli, tmp_path):
    table = drawn.write_table(tmp_path, [(n % 3, str(n % 3), "", "") for n in range(9)])
    figures = run(need("pmlt"), "evaluate", table, "--json", "--report", "report.html")
    assert json.loads(figures) == cli("evaluate", table, "--json").json
    assert run(need("pmlt"), "--version").startswith("pmlt 0.")


def test_it_tells_cmake_where_the_headers_are(run, need, tmp_path):
    assert Path(run(need("pmlt"), "headers"), "pmlt/pmlt.hpp").is_file()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "door.cpp").write_text(PROGRAM)
    run(need("cmake"), "-B", "build", "-Dpmlt_DIR=" + run(need("pmlt"), "headers", "--cmake"))
    run(need("cmake"), "--build", "build")
    run(tmp_path / "build/door")
