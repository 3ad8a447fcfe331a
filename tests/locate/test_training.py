"""pmlt train-locator, briefly."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import pmlt
from pmlt.modelfile.container import unpack

torch = pytest.importorskip("torch")

from pmlt.training.locator import fitting, limits  # noqa: E402
from pmlt.training.locator.material import Material, Portrait  # noqa: E402
from pmlt.training.locator.proposer import Proposer  # noqa: E402
from pmlt.training.locator.refiner import Refiner  # noqa: E402


def write_table(path, rows):
    names = [
        f"{p}_{a}"
        for p in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
        for a in "xy"
    ]
    lines = [["path", "person", *names], *([r.path, r.person, *r.landmarks.ravel()] for r in rows)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def test_a_new_locator_finds_new_people_and_keeps_templates(
    cli, engine, face_set, shared, tmp_path
):
    rows, output = face_set("essex"), tmp_path / "new.pmlt"
    table = write_table(tmp_path / "faces.csv", [r for n, r in enumerate(rows[:500]) if n % 5 < 2])
    backgrounds = tmp_path / "empty"
    backgrounds.mkdir()
    (backgrounds / "notes.txt").write_text("no picture")
    call = "train-locator", table, "--backgrounds", backgrounds, "--steps", 576
    base = tmp_path / "base.pmlt"
    base.write_bytes(engine.file)
    (tmp_path / "base.pmlt.float.npz").write_bytes(b"the float original")
    assert "is not a model" in cli(*call, "-o", table).err
    call += "-o", output, "--model", base, "--terms", "Ours alone"
    refused = cli(*call)
    assert refused.status == 2
    assert "at least 8 pictures without a face" in refused.err

    for path in sorted((shared / "faces/backgrounds/train").iterdir())[:16]:
        Image.open(path).save(backgrounds / path.name)
    done = cli(*call)
    assert done.status == 0
    assert "notes.txt" in done.err
    new, old = unpack(output.read_bytes()), unpack(engine.file)
    assert {tag for tag in new if new[tag] != old.get(tag)} - {"TEST"} == {"INFO", "LOCR", "QUAL"}
    trained = pmlt.Engine(output)
    assert trained.info["locator_terms"] == "Ours alone"
    assert trained.info["terms"] == engine.info["terms"]
    assert (tmp_path / "new.pmlt.float.npz").read_bytes() == b"the float original"
    assert not (tmp_path / "new.pmlt.work").exists()
    found = [
        any(abs(face.landmarks - row.landmarks).mean() < 7 for face in trained.locate(row.path))
        for row in rows[500:]
    ]
    assert np.mean(found) > 0.8


@pytest.mark.parametrize("refining", [False, True])
def test_an_interrupted_run_ends_as_a_whole_one_does(monkeypatch, tmp_path, refining):
    monkeypatch.setattr(fitting, "_ROUND", 1)
    monkeypatch.setattr(fitting, "_SAVE_EVERY", 1)
    noise = np.random.default_rng(0).integers(0, 256, (80, 80), np.uint8)
    portrait = Portrait(noise, np.array([30 + 30j, 50 + 30j, 40 + 42j]), "a")

    def run(checkpoint, report):
        torch.manual_seed(0)
        material = Material([portrait], [noise])
        others = material.draw_backgrounds(np.random.default_rng(0), 50)
        task = Refiner(material, others) if refining else Proposer(material)
        fitting.fit(task, 10, 0, checkpoint, report)
        return task.graph.export()

    def interrupt(done, total):
        raise KeyboardInterrupt

    whole = run(tmp_path / "whole.pt", lambda done, total: None)
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "parts.pt", interrupt)
    assert run(tmp_path / "parts.pt", interrupt) == whole


@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_landmarks_follow_a_picture_that_is_trimmed_and_stretched(factor):
    points = np.array([[700, 600], [900, 610], [795, 720]])
    y, x = np.mgrid[:1500, :1800]
    spot = 250 * np.exp(-((x - 795) ** 2 + (y - 720) ** 2) / 800)
    portrait = Portrait.trimmed(spot.astype(np.uint8), points, "a").stretched(factor)
    down, across = ndimage.center_of_mass(portrait.picture)
    assert portrait.picture.size < spot.size / 10
    assert abs(portrait.points[2] - complex(across, down)) < 0.1


def test_the_mixture_recovers_known_gaussians():
    rng = np.random.default_rng(0)
    means = rng.uniform(20, 100, (2, 12))
    which = rng.random(3000) < 0.25
    features = means[which.astype(int)] + rng.normal(0, 5, (3000, 12))
    exact = np.log(np.where(which, 0.25, 0.75)).mean() - 6 * np.log(2 * np.pi * np.e * 25)
    densities = limits.fit_mixture(features, rng).log_densities(features)
    assert np.logaddexp.reduce(densities, 1).mean() == pytest.approx(exact, abs=0.15)
