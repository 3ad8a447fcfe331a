import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import drawn
import numpy as np
import pytest
from PIL import Image

import pmlt
from pmlt.data.pictures import read_picture
from pmlt.engine import one_in
from pmlt.modelfile.container import pack, unpack


def describe(engine, person, take=0):
    return engine.extract(drawn.picture(person, take), drawn.POINTS, check_quality=False)


def test_scores_are_probes_by_references(engine):
    references = [describe(engine, person) for person in range(4)]
    probes = [describe(engine, person, 1) for person in (2, 0, 3)]
    scores = engine.score(probes, references)
    assert scores.argmax(1).tolist() == [2, 0, 3]
    assert engine.score(probes[1], references[3]) == scores[1, 3]
    assert engine.score([], references).shape == (0, 4)
    assert engine.score(probes, []).shape == (3, 0)


def test_every_layout_of_an_array_gives_the_same_face(engine):
    rgb = np.dstack([drawn.picture(person) for person in range(3)])
    grey = np.asarray(Image.fromarray(rgb).convert("L"))
    expected = engine.extract(grey, drawn.POINTS, check_quality=False).template
    for array in (
        rgb,
        rgb[..., ::-1].copy()[..., ::-1],
        np.pad(rgb[..., ::-1], ((3, 0), (5, 2), (0, 0)))[3:, 5:-2, ::-1],
        np.pad(grey, 7)[7:-7, 7:-7],
        np.dstack([rgb, grey]),
        np.asfortranarray(rgb),
        rgb[::-1].copy()[::-1],
        grey[:, ::-1].copy()[:, ::-1],
        np.repeat(grey, 2, 0)[::2],
        rgb / 255,
    ):
        assert engine.extract(array, drawn.POINTS, check_quality=False).template == expected
    assert engine.locate(np.broadcast_to(rgb[0], rgb.shape)) == engine.locate(grey[:1]) == []


def test_threads_give_the_same_results(engine):
    with pmlt.Gallery.in_memory(engine) as gallery:
        for person in range(6):
            gallery.enroll(str(person), [describe(engine, person)], force=True)

        def work(take):
            face = describe(engine, take % 6, take)
            return face.template, gallery.identify(face), engine.score(face, face).item()

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(60))) == list(map(work, range(60)))


def test_other_threads_run_while_the_engine_works(engine):
    faces = [describe(engine, 0)] * 150
    started, done = threading.Event(), threading.Event()
    worker = threading.Thread(
        target=lambda: (started.set(), engine.score(faces, faces), done.set())
    )
    worker.start()
    started.wait()
    # Each turn needs the GIL. With it held through the call, there would be one or two.
    turns = sum(1 for _ in iter(lambda: done.wait(0.001), True))
    worker.join()
    assert turns > 5


def test_faces_and_engines_pickle(engine):
    face = describe(engine, 1)
    other, copy = pickle.loads(pickle.dumps((engine, face)))
    assert (copy.template, copy.quality) == (face.template, face.quality)
    assert np.array_equal(copy.crop, face.crop)
    assert other.score(copy, face) == engine.score(face, face)


def test_a_face_of_another_model_is_refused(engine):
    sections = unpack(engine.file)
    moved = np.frombuffer(sections["CROP"], "<i4") + 256
    other = pmlt.Engine(pack(sections | {"CROP": moved.tobytes()}))
    with pytest.raises(pmlt.BadInput, match="another model"):
        engine.score(describe(other, 0), describe(engine, 0))
    with pytest.raises(pmlt.BadInput, match="expected faces"):
        engine.score("a.jpg", "b.jpg")


@pytest.mark.parametrize(
    "points",
    [
        drawn.POINTS[:4],
        drawn.POINTS.T,
        drawn.POINTS * np.nan,
        drawn.POINTS * 1e300,
        "eyes",
        0 * drawn.POINTS,
        drawn.POINTS + 500,
    ],
)
def test_bad_landmarks(engine, points):
    with pytest.raises(pmlt.BadInput) as caught:
        engine.extract(drawn.picture(0), points)
    assert caught.value.reason == "bad_landmarks"


def test_a_rate_is_never_loosened(engine):
    assert [one_in(far) for far in (0.1, 1e-4, 1e-5, 3e-4, 1e-9)] == [10, 10**4, 10**5, 3334, 10**9]
    assert engine.threshold(1e-3, comparisons=100).score == pytest.approx(5, abs=1e-4)
    for far in (0, -1e-4, 0.5, 1e-10, float("nan"), "0.001", None):
        with pytest.raises(pmlt.BadInput):
            engine.threshold(far)


def test_a_model_that_cannot_be_read_is_named(engine, tmp_path):
    (tmp_path / "cut.pmlt").write_bytes(engine.file[:-100])
    for name, cause in (("cut.pmlt", "cut short"), ("gone.pmlt", "No such file")):
        with pytest.raises(pmlt.BadInput, match=f"{name}: .*{cause}"):
            pmlt.Engine(tmp_path / name)


@pytest.fixture(scope="module")
def portrait(face_set, engine):
    row = face_set("london")[0]
    return (
        Image.open(row.path).convert("RGB"),
        row.landmarks,
        engine.extract(row.path, row.landmarks),
    )


def test_a_48_megapixel_photo_on_its_side(engine, portrait, tmp_path):
    picture, points, clean = portrait
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = picture.convert("L").transpose(Image.Transpose.ROTATE_90)
    sideways.resize((6930, 6930), Image.Resampling.BILINEAR).save(tmp_path / "big.jpg", exif=exif)
    points = (points + 0.5) * 6930 / picture.width - 0.5
    supplied = engine.extract(tmp_path / "big.jpg", points)
    assert abs(supplied.crop.astype(int) - clean.crop).mean() < 3
    found = engine.extract(tmp_path / "big.jpg")
    assert abs(found.landmarks - points).max() < 0.15 * (points[1, 0] - points[0, 0])
    assert engine.score(found, clean) > engine.threshold(1e-6).score


def test_a_small_face_in_a_large_photo_keeps_its_detail(engine, portrait, tmp_path):
    picture, points, clean = portrait
    photo = Image.new("RGB", (2000, 1500), "grey")
    photo.paste(picture, (1201, 333))
    photo.save(tmp_path / "hall.jpg", quality=97)
    assert read_picture(tmp_path / "hall.jpg").step == 2
    face = engine.extract(tmp_path / "hall.jpg", points + np.array([1201, 333]))
    assert abs(face.crop.astype(int) - clean.crop).mean() < 1
    (found,) = engine.locate(tmp_path / "hall.jpg", smallest_face=120)
    assert abs(found.landmarks - face.landmarks).max() < 10
