import subprocess
from dataclasses import fields, replace
from typing import get_args

import drawn
import numpy as np
import pytest
from oracle import thesis as oracle
from PIL import Image

import pmlt
from pmlt.modelfile.container import pack, unpack
from pmlt.modelfile.thesis import read_mapping, sections
from pmlt.native import core
from pmlt.plots.maps import panels
from pmlt.thesis.model import Model
from pmlt.training.finish import uncalibrated
from pmlt.training.thesis import Settings
from pmlt.training.thesis.stages import Stages


def extract(model, engine, takes=((100, 0), (100, 1), (101, 2))):
    faces = [engine.extract(drawn.picture(*t), model.shape, check_quality=False) for t in takes]
    side = model.features.layout.side
    maps = [
        np.frombuffer(face.template[128:-4], np.uint8).reshape(side, side, -1) for face in faces
    ]
    return faces, np.array(maps)


def test_the_engine_follows_the_format_page(trained, variant):
    model, engine = trained(variant)
    reader = oracle.Model(engine.file)
    faces, maps = extract(model, engine)
    magnitudes = core().gabor_magnitudes(unpack(engine.file)["GABR"], faces[0].crop[None])[0]
    assert np.array_equal(reader.features(magnitudes), maps[0])
    maps = maps.astype(int)
    expected = [reader.score(maps[0], other) for other in maps[1:]]
    assert expected[0] > expected[1] + 30
    actual = engine.raw_scores(faces[0], faces[1:])[0] / 128
    assert actual == pytest.approx(expected, abs=4 if variant == "lighting" else 1.5)


def test_integer_scores_are_near_the_float_ones(trained, variant, tmp_path):
    model, engine = trained(variant)
    model.save(tmp_path / "model.npz")
    faces, maps = extract(model, engine, [(100 + n // 2, n) for n in range(8)])
    expected = Model.load(tmp_path / "model.npz").scores(maps, maps)
    assert np.array_equal(expected, model.scores(maps, maps))
    errors = engine.raw_scores(faces, faces) / 128 - expected
    assert np.sqrt((errors**2).mean()) < 0.02 * expected.std()


@pytest.mark.parametrize("seed", range(12))
def test_any_combination_of_settings_exports(corpus, seed):
    rng = np.random.default_rng(seed)
    choices = {f.name: get_args(f.type) for f in fields(Settings) if get_args(f.type)}
    choices |= {"across": (1, 2, 5), "radius": (0, 1, 3), "reach": (0, 1, 6), "passes": (2, 5)}
    choices |= {"gaussians": (1, 3, 9), "orientations": (4, 16), "least_deviation": (4.0, 64.0)}
    choices |= {"log": (False, True), "lighting": (False, True), "prune": (0.0, 0.5)}
    choices |= {"least_slope": (0.0, 1.0), "anchors": (0, 2), "cohort": (1, 2)}
    chosen = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    settings = Settings(first_iterations=1, iterations=1, light_iterations=1, **chosen)
    few = replace(corpus, crops=corpus.crops[:24], people=corpus.people[:24])
    model = Stages.begin(replace(few, steady=corpus.steady[:72]), settings).model()
    engine = uncalibrated(sections(model))
    faces, maps = extract(model, engine)
    expected = model.scores(maps, maps)
    errors = engine.raw_scores(faces, faces) / 128 - expected
    assert abs(errors).max() < 1 + 0.1 * expected.std(), chosen


@pytest.mark.parametrize("name", ["default", "published"])
def test_the_code_holds_the_anchor_posteriors(trained, name, tmp_path):
    model, engine = trained(name)
    faces, maps = extract(model, engine)
    expected = np.array([oracle.Model(engine.file).posteriors(m) for m in maps.astype(int)])
    codes = np.array([np.frombuffer(face.template[:128], "<i2") for face in faces])
    assert codes[:, :4] / 2**14 == pytest.approx(expected, abs=0.003)
    model.save(tmp_path / "model.npz")
    original = Model.load(tmp_path / "model.npz").search.anchors
    assert np.exp(original.log_posteriors(maps)) == pytest.approx(expected, abs=0.01)
    p, q = expected[:, None], expected[None]
    divergences = ((p - q) * np.log2(p / q)).sum(2)
    actual = -engine.raw_scores(faces, faces, code_only=True) / 2**16
    assert actual == pytest.approx(divergences, rel=0.05, abs=1e-4)


def test_without_anchors_a_code_matches_nobody(trained):
    model, engine = trained("rigid")
    faces, _ = extract(model, engine)
    assert (engine.raw_scores(faces, faces, code_only=True) <= -(2**30)).all()


def test_a_mapping_is_read_back(trained, variant):
    model, engine = trained(variant)
    read, written = read_mapping(unpack(engine.file)["GRID"]), model.mapping
    assert np.array_equal(read.kept, written.kept)
    assert read.steps == pytest.approx(written.steps, rel=0.01)
    assert read.weights == pytest.approx(written.weights, abs=0.01)
    assert read.variances == pytest.approx(written.variances, rel=0.01)
    assert read.offsets == pytest.approx(written.offsets, abs=0.7)
    assert read.slopes == pytest.approx(written.slopes, abs=0.005)


def test_sixteen_gaussians_fit_in_256_kib(trained):
    model, _ = trained("default")
    parts = ("weights", "slopes", "offsets", "variances")

    def filled(mapping):
        columns = np.arange(16) % mapping.weights.shape[1]
        return replace(mapping, **{part: getattr(mapping, part)[:, columns] for part in parts})

    background = replace(model.background, mapping=filled(model.background.mapping))
    exported = sections(replace(model, mapping=filled(model.mapping), background=background))
    assert 200 << 10 < len(exported["GRID"]) + len(exported["BACK"]) < 256 << 10


def test_a_mixture_that_could_overflow_is_refused(trained):
    model, _ = trained("rigid")
    narrow = {"variances": 0 * model.mapping.variances + 4, "offsets": 0 * model.mapping.offsets}
    uncalibrated(sections(replace(model, mapping=replace(model.mapping, **narrow))))
    narrow["offsets"] -= 100
    with pytest.raises(pmlt.Error, match="out of range"):
        uncalibrated(sections(replace(model, mapping=replace(model.mapping, **narrow))))


@pytest.mark.parametrize("tag", ["GRID", "BACK", "ANCH"])
def test_a_section_of_another_length_is_refused(trained, tag):
    parts = unpack(trained("default")[1].file)
    for changed in parts[tag][:-4], parts[tag] + bytes(4):
        with pytest.raises(pmlt.Error, match="out of range"):
            pmlt.Engine(pack(parts | {tag: changed}))


def test_scalar_and_vector_code_agree_under_sanitizers(trained, variants, compile_cpp, tmp_path):
    paths = [tmp_path / name for name in variants]
    for path in paths:
        path.write_bytes(trained(path.name)[1].file)
    vector = ["-mavx2"] if core().KERNELS.startswith("avx") else []
    outputs = [
        subprocess.run([compile_cpp("thesis.cpp", *f, sanitize=True), *paths], capture_output=True)
        for f in (["-DPMLT_SCALAR"], vector)
    ]
    assert [output.returncode for output in outputs] == [0, 0], [o.stderr for o in outputs]
    assert outputs[0].stdout == outputs[1].stdout
    assert len(set(outputs[0].stdout.split())) > len(variants)


def test_the_maps_show_entropy_and_steps(trained):
    model, engine = trained("cohort")
    (_, x, _, entropy), (_, between, _, horizontal), _ = panels(engine)
    assert x.tolist() == list(range(8, 117, 12)) and between[0] == 14
    mapping = model.mapping
    each = np.log(mapping.variances[0] ** 0.5).sum(1) + 12 * (1 + np.log(2 * np.pi))
    assert entropy[0, 0] == pytest.approx(mapping.weights[0] @ each, abs=0.05)
    squares = [16 * (y * y + x * x) for y in range(-2, 3) for x in range(-2, 3)]
    assert horizontal[1, 0] ** 2 == pytest.approx(mapping.steps[9] @ squares, rel=0.01)


def test_info_draws_the_maps_of_both_recipes(trained, cli, tmp_path):
    (tmp_path / "rigid.pmlt").write_bytes(trained("rigid")[1].file)
    for model in [tmp_path / "rigid.pmlt"], []:
        assert cli("info", *model, "--plot", tmp_path / "maps.png").status == 0
        with Image.open(tmp_path / "maps.png") as picture:
            assert picture.size == (1300, 400)
        (tmp_path / "maps.png").unlink()
