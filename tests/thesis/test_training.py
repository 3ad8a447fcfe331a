from dataclasses import fields, replace

import drawn
import numpy as np
import pytest
from scipy.signal import fftconvolve

import pmlt
from pmlt.check import raw_threshold
from pmlt.data.faces import Row, read_faces
from pmlt.modelfile.container import pack, unpack
from pmlt.modelfile.front import Bank
from pmlt.thesis.features import float_magnitudes
from pmlt.thesis.layout import Layout
from pmlt.training.calibration import calibrate
from pmlt.training.thesis import Settings, baum_welch, transitions
from pmlt.training.thesis.corpus import gather

SMALL = Settings(across=3, spacing=3, radius=1, reach=2, scales=2, orientations=8, prune=0)
SMALL = replace(SMALL, least_slope=0.0, least_deviation=4.0)
SHORT = ["gaussians=2", "iterations=1", "first_iterations=2", "anchors=3"]


def draw_pairs(rng, count, settings):
    """Probes from a known mixture, under shifts that differ from column to column."""
    layout = settings.layout()
    references = rng.normal(120, 35, (count, layout.side, layout.side, layout.channels))
    shifts = np.zeros((count, 3, 2), int)
    shifts[:, 1, 1] = rng.random(count) < 0.3
    shifts[:, 2, 0] = -1 * (rng.random(count) < 0.6)
    probes = np.zeros_like(references)
    for y in 1, 4, 7:
        for column, x in enumerate((1, 4, 7)):
            cells = references[range(count), y + shifts[:, column, 0], x + shifts[:, column, 1]]
            noise = rng.normal(size=cells.shape)
            first = rng.random((count, 1)) < 0.7
            probes[:, y, x] = np.where(first, 0.9 * cells + 20 + 5 * noise, 0.6 * cells + 9 * noise)
    return baum_welch.Examples(probes, references, np.arange(count).repeat(2).reshape(-1, 2))


def test_em_recovers_a_known_model():
    settings = replace(SMALL, gaussians=2, tying="none", iterations=8, split=0.2)
    mapping = baum_welch.fit(draw_pairs(np.random.default_rng(0), 1500, settings), settings)
    order = np.arange(9)[:, None], np.argsort(-mapping.weights)
    assert mapping.weights[order] == pytest.approx(np.tile([0.7, 0.3], (9, 1)), abs=0.04)
    for found, truth, error in [
        (mapping.slopes, [0.9, 0.6], 0.05),
        (mapping.offsets, [20, 0], 6),
        (np.sqrt(mapping.variances), [5, 9], 1.2),
    ]:
        assert abs(found[order] - np.array(truth)[:, None]).max() < error
    steps = mapping.steps.reshape(-1, 5, 5)
    assert steps[0, 2, 2:4] == pytest.approx([0.7, 0.3], abs=0.04)
    assert steps[1, 1:3, 1:3] == pytest.approx(np.outer([0.6, 0.4], [0.3, 0.7]), abs=0.04)
    assert steps[6:, 2, 2].min() > 0.97


def test_pruning_keeps_the_shifts_and_steps_that_occur():
    settings = replace(SMALL, gaussians=1, tying="none", prune=0.08, first_iterations=6)
    mapping = baum_welch.fit(draw_pairs(np.random.default_rng(0), 300, settings), settings)
    assert [np.flatnonzero(row).tolist() for row in mapping.kept] == [[4], [4, 5], [1, 4]] * 3
    assert np.flatnonzero(mapping.steps[6:].any(0)).tolist() == [12]


def test_sums_do_not_depend_on_the_number_of_threads(monkeypatch):
    examples = draw_pairs(np.random.default_rng(0), 700, SMALL)
    sums = []
    for threads in "1", "3":
        monkeypatch.setenv("PMLT_THREADS", threads)
        sums.append(examples.expect(baum_welch.blank(SMALL.layout())))
    assert np.array_equal(sums[0].moments, sums[1].moments)
    assert sums[0].counts.sum() == pytest.approx(700 * 9, rel=1e-3)


def test_symmetry_ties_an_edge_to_its_mirror_image():
    layout = Layout(across=3, radius=1, reach=1)
    counts = np.zeros((12, 3, 3))
    counts[0, 2, 2] = counts[6, 2, 2] = 1000  # Both step right and down.
    steps = transitions.estimate(layout, counts.reshape(12, 9), Settings()).reshape(12, 3, 3)
    assert steps[1, 0, 2] > 0.99  # right and up
    assert steps[8, 2, 0] > 0.99  # left and down


def test_separable_and_parametric_steps():
    layout, squares = Layout(across=2), np.arange(-2, 3) ** 2
    counts = np.random.default_rng(0).dirichlet(np.ones(25), 4) * 1e6
    counts[:, 12] += 1e6
    general, separable, parametric = (
        transitions.estimate(layout, counts, Settings(tying="none", transitions=kind))[0].reshape(
            5, 5
        )
        for kind in ("general", "separable", "parametric")
    )
    assert separable == pytest.approx(np.outer(general.sum(1), general.sum(0)))
    for axis in 0, 1:
        curve = parametric.sum(axis)
        assert curve @ squares == pytest.approx(general.sum(axis) @ squares)
        assert np.log(curve / curve[2]) == pytest.approx(np.log(curve[1] / curve[2]) * squares)


def test_the_t_ssm_takes_out_a_smooth_light():
    rng, layout = np.random.default_rng(0), Layout(radius=0, reach=0)
    references = rng.normal(120, 20, (40, 25, 25, 24))
    walks = rng.normal(0, 2, (2, 40, 25, 24)).cumsum(2)  # Positions are 4 cells apart.
    light = walks[0, :, :, None] + walks[1, :, None]
    probes = references + rng.normal(0, 5, references.shape)
    pairs = np.arange(40).repeat(2).reshape(-1, 2)
    plain = replace(baum_welch.blank(layout), variances=np.full((49, 1, 24), 25.0))
    examples = baum_welch.Examples(probes + light, references, pairs)
    settings = Settings(radius=0, light_iterations=120)
    lit = baum_welch.fit_light(plain, examples, settings, lambda: None)
    assert lit.light.mean() == pytest.approx(4 * 2**2, rel=0.1)
    even = plain.paired(probes, references, pairs).mean()
    assert plain.paired(probes + light, references, pairs).mean() < even - 1500
    assert lit.paired(probes + light, references, pairs).mean() > even - 100


@pytest.mark.float_reference
def test_the_float_bank_equals_direct_convolution():
    bank, crop = Bank(), np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    picture = np.log1p(crop.astype(float))
    picture = np.tile((picture - picture.mean()) * np.outer(bank.fade(), bank.fade()), (2, 2))
    actual = float_magnitudes(bank, crop[None])[0].reshape(4, 6, 32, 32)
    f, first = np.sqrt(2), (np.pi / 3 - np.pi / 24) / 2 * (np.sqrt(2) - 1) / 3
    y, x = np.mgrid[-64:64, -64:64]
    for scale, orientation in (0, 1), (1, 0), (2, 5), (3, 3), (3, 4):
        centre = np.pi / 24 + first * ((f + 1) * f**scale - 2) / (f - 1)
        turned = (x + 1j * y) * np.exp(-1j * np.pi * orientation / 6)
        along, across = first * f**scale, np.pi * centre / 12
        power = (turned.real * along) ** 2 + (turned.imag * across) ** 2
        kernel = along * across / (2 * np.pi) * np.exp(1j * centre * turned.real - power / 2)
        expected = np.roll(abs(fftconvolve(picture, kernel, "valid"))[:128, :128], (63, 63), (0, 1))
        error = abs(actual[scale, orientation] - expected[::4, ::4]).max()
        assert error < 0.01 * expected.max()


def test_pairs_are_of_one_person_and_people_take_turns(tmp_path):
    drawn.write_table(tmp_path, [(0, "", "", "")])
    names = "a" * 20 + "bbccddz" + "lll"
    rows = [
        Row(tmp_path / "0.png", name, "", str(i) * (name == "l"), drawn.POINTS)
        for i, name in enumerate(names)
    ]
    corpus = gather(rows, Settings(pairs=12), lambda *_: None)
    whose = corpus.people[corpus.pairs]
    assert (whose[:, 0] == whose[:, 1]).all() and len(np.unique(corpus.pairs, axis=0)) == 18
    assert np.bincount(whose[:12, 0]).tolist() == [6, 2, 2, 2] and len(corpus.lit) == 6
    assert np.diff(corpus.people[corpus.strangers(0)]).all()


@pytest.mark.parametrize(
    "wrong",
    [{"gaussians": 17}, {"mean": "x"}, {"across": 9}, {"anchors": 1}, {"prune": np.nan}],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(pmlt.Error, match=next(iter(wrong))):
        Settings(**wrong)


def test_train_repeats_and_check_holds_it_to_its_original(cli, tmp_path):
    faces = drawn.write_table(tmp_path, [(n // 3, f"p{n // 3}", "", "") for n in range(78)])
    options = [word for setting in SHORT for word in ("--set", setting)]
    for name, more in ("a", []), ("b", []), ("c", ["--set", "mean=additive"]):
        model = tmp_path / f"{name}.pmlt"
        done = cli("train", faces, "-o", model, "--recipe=thesis", "--name=x", *options, *more)
        assert done.status == 0, done.err
    assert (tmp_path / "a.pmlt").read_bytes() == (tmp_path / "b.pmlt").read_bytes()

    done = cli("check", tmp_path / "a.pmlt", faces, "--json")
    assert (done.status, done.json["owners"], done.json["strangers"]) == (0, 52, 52 * 25), done.out
    original = tmp_path / "a.pmlt.float.npz"
    (tmp_path / "c.pmlt.float.npz").replace(original)
    done = cli("check", tmp_path / "a.pmlt", faces)
    assert done.status == 1 and "FAILED: scores" in done.out
    original.write_bytes(original.read_bytes()[:1000])
    assert "not the float original" in cli("check", tmp_path / "a.pmlt", faces).err
    done = cli("check", tmp_path / "c.pmlt", faces)
    assert done.status == 2 and "c.pmlt.float.npz" in done.err


def test_without_a_door_s_pictures_the_threshold_allows_for_one(trained, tmp_path):
    engine = trained("default")[1]
    rows = read_faces(drawn.write_table(tmp_path, [(n, str(n), "", "") for n in range(200, 230)]))
    thresholds = []
    for role in "calibrate", "train":
        section = calibrate(engine, [replace(r, role=role) for r in rows.rows], 0, lambda *_: None)
        thresholds.append(raw_threshold(pmlt.Engine(pack(unpack(engine.file) | {"CALB": section}))))
    faces = list(engine.extract_rows(rows.rows, check_quality=False))
    perfect = np.median(engine.raw_scores(faces, faces).diagonal())
    assert perfect > thresholds[0]
    assert thresholds[1] == pytest.approx(0.75 * thresholds[0] + 0.25 * perfect, abs=10)


def test_the_page_s_python_runs_and_its_table_has_every_setting(root, tmp_path, monkeypatch):
    page = (root / "docs/thesis.md").read_text("utf-8")
    assert [f.name for f in fields(Settings) if f"`{f.name}`" not in page] == ["seed"]
    (tmp_path / "photos").mkdir()
    drawn.write_table(tmp_path / "photos", [(n // 2, f"p{n // 2}", "", "") for n in range(48)])
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["scores"].argmax(1).tolist() == list(range(16))
    assert names["penetration"] == 4 / 16
