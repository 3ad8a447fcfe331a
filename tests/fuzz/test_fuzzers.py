import pytest

from tools.benchmarks.fuzz import executions, fuzz


@pytest.mark.parametrize(("target", "runs"), [("model", 1000), ("gallery", 3000), ("frame", 3000)])
def test_a_short_seeded_run_finds_nothing(need, tmp_path, target, runs):
    need("clang++")
    clean, log = fuzz(target, tmp_path, "-seed=1", f"-runs={runs}")
    assert clean, log[-6000:]
    assert executions(log) >= runs
