import drawn
import numpy as np
import pytest

from pmlt.training.thesis import Settings
from tools.reproduction.__main__ import main
from tools.reproduction.workbench import System, Workbench

QUICK = {"gaussians": 2, "first_iterations": 1, "iterations": 1, "light_iterations": 1}
QUICK |= {"across": 3, "radius": 1, "anchors": 2, "cohort": 2, "eigenvectors": 4, "pairs": 40}


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    sets = {
        "press": [(n // 2, f"p{n // 2}", "train", "") for n in range(48)],
        "lamp": [(50 + n // 3, f"l{n // 3}", "train", str(n % 3)) for n in range(12)],
        "door": [(90 + n // 2, f"d{n // 2}", ("enroll", "probe")[n % 2], "") for n in range(8)],
    }
    for name, rows in sets.items():
        (folder / name).mkdir()
        drawn.write_table(folder / name, rows)
    return folder


def test_the_page_has_every_comparison_and_equals_evaluate(faces, cli, tmp_path):
    options = [f"--set={name}={value}" for name, value in QUICK.items()]
    main([str(faces), "-o", str(tmp_path / "page.md"), *options])
    page = (tmp_path / "page.md").read_text()
    assert page.count("\n## ") == 12 and "nan" not in page
    model = tmp_path / "model.pmlt"
    assert cli("train", faces / "press", "-o", model, "--recipe=thesis", *options).status == 0
    figures = cli("evaluate", faces / "door", "--model", model, "--json").json
    assert f"| elastic | {100 * figures['rank1']:.1f} / {100 * figures['eer']:.1f} |" in page


def test_shared_work_gives_the_model_that_training_would(faces):
    bench = Workbench(faces)
    large = System(Settings(**QUICK), lit=True)
    for system in large, large.but(gaussians=1), large.but(lighting=True):
        shared, alone = bench.mapping(system), bench.stages(system).mapping()
        assert np.array_equal(shared.offsets, alone.offsets)
        assert np.array_equal(shared.light, alone.light)
