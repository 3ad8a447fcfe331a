import csv
import json

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import pmlt  # noqa: E402
from pmlt.modelfile.container import unpack  # noqa: E402
from pmlt.modelfile.layers import read_filters  # noqa: E402
from pmlt.training.terminal import corpus, course, export, original  # noqa: E402
from pmlt.training.terminal.student import Student  # noqa: E402
from pmlt.training.terminal.targets import Targets  # noqa: E402


@pytest.fixture(scope="module")
def table(shared, tmp_path_factory):
    """Three pictures each of 30 people."""
    folder = shared / "faces/essex"
    with (folder / "faces.csv").open() as file:
        header, *rows = csv.reader(file)
    kept = [[folder / r[0], r[1], "", *r[3:]] for n, r in enumerate(rows[:150]) if n % 5 < 3]
    path = tmp_path_factory.mktemp("faces") / "faces.csv"
    with path.open("w") as file:
        csv.writer(file).writerows([header, *kept])
    return path


@pytest.fixture
def train(cli, table, monkeypatch):
    monkeypatch.setattr(corpus, "SHARD_PAIRS", 64)
    monkeypatch.setattr(course, "_SAVE_EVERY", 2)

    def run(output, *words, steps=6):
        small = [f"steps={steps}", "variants=256", "pairs=8", "lights=4"]
        return cli("train", table, "-o", output, *(f"--set={s}" for s in small), *words)

    return run


@pytest.fixture(scope="module")
def unseen(face_set):
    """Two pictures each of ten people who are not in the table."""
    return [row for n, row in enumerate(face_set("essex")[-50:]) if n % 5 in (0, 4)]


def scores(engine, rows):
    faces = [engine.extract(row.path, row.landmarks, check_quality=False) for row in rows]
    return engine.raw_scores(faces[::2], faces[1::2]), faces


def test_an_interrupted_training_resumes_to_the_same_model(train, tmp_path, monkeypatch):
    assert train(tmp_path / "whole.pmlt", "--name=door").status == 0
    step = course.Optimiser.step

    def interrupted(self, loss, progress):
        if progress >= 0.5:
            raise pmlt.StorageError("interrupted")
        step(self, loss, progress)

    with monkeypatch.context() as patch:
        patch.setattr(course.Optimiser, "step", interrupted)
        assert train(tmp_path / "cut.pmlt", "--name=door").status == 4
    assert (tmp_path / "cut.pmlt.work").stat().st_mode & 0o077 == 0
    other = train(tmp_path / "cut.pmlt", "--seed=1")
    assert other.status == 2
    assert "other pictures or settings" in other.err
    assert train(tmp_path / "cut.pmlt", "--name=door").status == 0
    assert (tmp_path / "cut.pmlt").read_bytes() == (tmp_path / "whole.pmlt").read_bytes()
    assert not list(tmp_path.glob("*.work"))


def test_a_student_learns_from_a_teacher_and_its_export_agrees(train, shared, tmp_path, unseen):
    pytest.importorskip("openvino")
    model = tmp_path / "taught.pmlt"
    outcome = train(model, "--teacher", shared / "rival/espdl_mfn.onnx", "--terms=Ours.", steps=240)
    assert outcome.status == 0, outcome.err
    engine = pmlt.Engine(model)
    assert engine.info["terms"] == "Ours."
    assert str(shared) not in json.dumps(engine.info)
    actual, faces = scores(engine, unseen)
    assert np.mean(actual.argmax(1) == np.arange(10)) >= 0.8

    floats = original.Original(tmp_path / "taught.pmlt.float.npz")
    described = floats.describe(np.array([face.crop for face in faces]))
    assert np.std(floats.raw_scores(described[::2], described[1::2]) - actual) < 0.1 * actual.std()


def test_adapting_starts_from_the_model_and_keeps_its_terms(
    train, cli, table, engine, tmp_path, unseen
):
    outcome = train(tmp_path / "adapted.pmlt", "--from", "default")
    assert outcome.status == 0, outcome.err
    assert "thresholds are very strict" in outcome.err
    adapted = pmlt.Engine(tmp_path / "adapted.pmlt")
    assert unpack(adapted.file)["NETW"] != unpack(engine.file)["NETW"]
    assert engine.info["terms"] in adapted.info["terms"]
    before, after = (scores(model, unseen)[0].ravel() for model in (engine, adapted))
    assert np.corrcoef(before, after)[0, 1] > 0.98
    checked = cli("check", tmp_path / "adapted.pmlt", table)
    assert checked.status == 0, checked


def test_a_restored_student_exports_the_same_layers(engine):
    student = Student()
    export.restore(student, engine.file)
    graph = student.graph
    before, after = (
        filter(None, read_filters(data, graph.shapes[0], graph.steps, graph.outputs))
        for data in (unpack(engine.file)["NETW"][8:], graph.export())
    )
    for old, new in zip(before, after, strict=True):
        # A channel whose largest weight was rounded down gets a finer step.
        same = old.multipliers == new.multipliers
        assert np.array_equal(old.weights[same], new.weights[same])
        assert abs(old.biases - new.biases)[same].max() < 64  # of 65,536 for one output step
        change = old.weights * (old.multipliers / new.multipliers)[:, None] - new.weights
        assert abs(change).max() <= 0.501
    assert graph.multiply_adds() <= 20_000_000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--set=speed=1"], "no setting 'speed'"),
        (["--set=steps=many"], "steps takes a value"),
        (["--set=pairs=1"], "pairs at 4"),
        (["--teacher=nowhere.onnx"], "nowhere.onnx"),
    ],
)
def test_a_bad_setting_is_named(train, tmp_path, words, cause):
    outcome = train(tmp_path / "model.pmlt", *words)
    assert outcome.status == 2
    assert cause in outcome.err
    assert not list(tmp_path.iterdir())


def test_training_never_replaces_a_file_that_is_no_model(train, tmp_path):
    precious = tmp_path / "staff.gallery"
    precious.write_text("people")
    assert train(precious).status == 2
    assert precious.read_text() == "people"


def test_targets_drop_what_a_camera_adds():
    rng = np.random.default_rng(0)
    cameras = (np.arange(2000) < 200).astype(np.int64)
    twins = (
        rng.normal(size=(2000, 1, 64)) + rng.normal(0, 0.3, (2000, 2, 64)) + cameras[:, None, None]
    )
    codes = Targets(twins, cameras).codes(twins[:200])
    assert abs((codes[::2] @ codes[::2].T)[np.triu_indices(200, 1)].mean()) < 0.01
    assert (codes[::2] * codes[1::2]).sum(1).mean() > 0.9
