import subprocess

import pytest

from pmlt import _cpu

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]


@pytest.mark.parametrize(
    ("name", "level", "primitives"),
    [
        ("cortex-m4", "-O2", "dsp"),
        ("cortex-m4", "-O0", "dsp"),  # A debug build has fewer registers for assembly.
        ("cortex-m55", "-O2", "helium"),
        ("cortex-m55", "-O0", "helium"),
        ("aarch64", "-O2", "neon"),
        ("aarch64-dot", "-O2", "neon-dot"),
        ("arm", "-O2", "neon"),
        ("arm-dot", "-O2", "neon-dot"),
    ],
)
def test_arm_primitives_equal_the_scalar_ones(core, root, tmp_path, name, level, primitives):
    core(name).build(tmp_path / "test", [root / "tests/cpp/primitives.cpp"], [*WARNINGS, level])
    assert core(name).run(tmp_path / "test", tmp_path) == primitives


def test_avx2_primitives_equal_the_scalar_ones(need, root, tmp_path):
    if "avx2" not in _cpu.SUPPORTED:
        pytest.skip("needs a processor with AVX2")
    sources = ["tests/cpp/primitives.cpp", "cpp/emulator/linux.cpp"]
    flags = ["-std=c++17", "-O2", "-mavx2", "-Icpp/include", "-Icpp/emulator", *WARNINGS]
    subprocess.run([need("g++"), *flags, *sources, "-o", tmp_path / "test"], cwd=root, check=True)
    done = subprocess.run([tmp_path / "test"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "avx2")
