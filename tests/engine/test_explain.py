import numpy as np
import pytest
from PIL import Image

from pmlt.native import core

SHAPE = [[42, 45], [86, 45], [64, 70]]


def parts(engine, probe, reference):
    return core().explain(engine.native, probe.native, reference.native)


@pytest.mark.parametrize("cells", [(1, 0), (-1, 0), (0, 1), (1, -1)])
def test_the_grid_follows_a_shifted_map(engine, face_set, cells):
    """It shifts the map, because the layers would undo much of a shift of the picture."""
    row = face_set("orl")[0]
    face = engine.extract(row.path, row.landmarks).native
    template, *rest = face.__getstate__()
    local = np.frombuffer(template, np.int8, offset=128).reshape(15, 15, 32)
    moved = type(face).__new__(type(face))
    moved.__setstate__((template[:128] + np.roll(local, cells, axis=(1, 0)).tobytes(), *rest))
    table = core().explain(engine.native, face, moved)
    sure = table[table[..., 4] > 2]  # A region with little to say stays where the prior puts it.
    assert len(sure) >= 5
    assert np.all(sure[:, 2:4] - sure[:, :2] == 8 * np.array(cells))


def test_a_covered_region_stops_speaking_for_the_match(engine, face_set):
    row = face_set("orl")[0]
    face = engine.extract(row.path, row.landmarks)
    picture = np.where(np.arange(128)[:, None] > 70, 200, face.crop).astype(np.uint8)
    covered = engine.extract(picture, SHAPE, check_quality=False)
    evidence = parts(engine, covered, face)[..., 4]
    assert evidence[:3].mean() > 1
    assert -1.5 < evidence[5:].mean() < evidence[:3].mean() / 2


def test_compare_draws_a_private_plot(cli, face_set, tmp_path):
    row, plot = face_set("orl")[0], tmp_path / "why.png"
    assert cli("compare", row.path, row.path, "--plot", plot).status == 0
    assert Image.open(plot).format == "PNG"
    assert plot.stat().st_mode & 0o077 == 0
