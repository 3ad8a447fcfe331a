import numpy as np
import pytest
from PIL import Image

from pmlt.native import core

SHAPE = [[42, 45], [86, 45], [64, 70]]


def parts(engine, probe, reference):
    return core().explain(engine.native, probe.native, reference.native)


@pytest.mark.parametrize("shift", [(14, 0), (-14, 0), (0, 14)])
def test_the_grid_follows_a_shifted_face(engine, face_set, shift):
    """The layers absorb a few pixels by themselves, and the grid reaches 8 further."""
    row = face_set("orl")[0]
    face = engine.extract(row.path, row.landmarks)
    picture = np.roll(face.crop, shift, axis=(1, 0))
    table = parts(engine, face, engine.extract(picture, SHAPE, check_quality=False))
    moves = np.median(table[..., 2:4] - table[..., :2], axis=(0, 1))
    assert np.array_equal(moves, 8 * np.sign(shift))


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
