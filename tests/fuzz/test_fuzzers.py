import pytest

from tools.benchmarks.fuzz import build, fuzz


@pytest.mark.parametrize(("target", "runs"), [("model", 1000), ("gallery", 3000), ("frame", 1000)])
def test_a_short_seeded_run_finds_nothing(need, tmp_path, target, runs):
    need("clang++")
    build(target, tmp_path, "-O1")
    run = fuzz(target, tmp_path, "-seed=1", f"-runs={runs}")
    assert run.clean, run.log[-6000:]
    assert run.last("number_of_executed_units") >= runs
