"""The default locator on real faces, whose places are known."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import pmlt
from pmlt import native
from pmlt.data.pictures import read_grey
from pmlt.modelfile.container import pack, unpack


def error(face, landmarks):
    """The mean distance, in eye distances."""
    distances = np.linalg.norm(face.landmarks - landmarks, axis=1)
    return distances.mean() / np.linalg.norm(landmarks[1] - landmarks[0])


def put(scene, portrait, width, x, y):
    """Pastes a portrait whose face is `width` wide, and gives its landmarks."""
    picture, landmarks = portrait
    scale = width / 2.2 / np.linalg.norm(landmarks[1] - landmarks[0])
    size = np.rint(np.array(picture.shape[::-1]) * scale).astype(int)
    points = (landmarks + 0.5) * size / picture.shape[::-1] - 0.5
    corner = np.rint([x, y] - points.mean(0)).astype(int)
    scene.paste(Image.fromarray(picture).resize(tuple(size)), tuple(corner))
    return points + corner


def test_the_light_is_evened_as_the_format_page_says():
    rng = np.random.default_rng(0)
    picture = (rng.random((24, 44)) ** 2 * np.linspace(8, 255, 44)).astype(np.uint8)
    levels = np.rint(50 * np.log2(1 + picture / 8))
    excess = np.rint(49 * (levels - ndimage.uniform_filter(levels, 7, mode="nearest")))
    blocks = abs(excess).reshape(6, 4, 11, 4).sum((1, 3)) // 16
    contrast = ndimage.convolve(blocks, np.outer([1, 2, 1], [1, 2, 1]), mode="nearest") // 16
    gains = np.kron(22 * 65536 // (contrast + 74), np.ones((4, 4)))
    expected = (excess * gains // 65536 + 64).clip(0, 127)
    assert np.array_equal(native.core().even_light(picture[None])[0], expected)


@pytest.mark.parametrize(("name", "share"), [("orl", 0.995), ("lfw", 0.99), ("yaleb", 0.95)])
def test_it_finds_the_probes(engine, face_set, name, share):
    rows = [row for row in face_set(name) if row.role == "probe"]
    found = [any(error(f, row.landmarks) < 0.3 for f in engine.locate(row.path)) for row in rows]
    assert np.mean(found) >= share


def test_backgrounds_have_no_faces_and_cost_no_more(engine, shared, portraits):
    pictures = [read_grey(path) for path in (shared / "faces/backgrounds/test").iterdir()]
    assert sum(bool(engine.locate(picture)) for picture in pictures) <= 1
    for picture in pictures:
        scene = Image.fromarray(picture).resize((320, 240))
        put(scene, portraits[0], 48, 100, 100)
        if len(engine.locate(scene)) <= 1:
            assert (
                2e6 < native.core().locator_multiply_adds(engine.native, np.asarray(scene)) <= 7e6
            )


@pytest.mark.parametrize("tilt", [-20, 20])
def test_tilted_faces(engine, portraits, tilt):
    for picture, landmarks in portraits:
        middle = (complex(*picture.shape[::-1]) - 1 - 1j) / 2
        points = landmarks @ [1, 1j] - middle
        turn = np.radians(tilt) - np.angle(points[1] - points[0])
        points = points * np.exp(1j * turn) + middle
        (face,) = engine.locate(Image.fromarray(picture).rotate(-np.degrees(turn), Image.BILINEAR))
        assert error(face, np.c_[points.real, points.imag]) < 0.15


def test_faces_that_fill_the_picture_or_touch_its_edge(engine, portraits):
    for portrait in portraits:
        for size, width, x, y in (100, 110, 50, 50), (400, 80, 36, 40), (400, 80, 364, 356):
            scene = Image.new("L", (size, size), 90)
            points = put(scene, portrait, width, x, y)
            assert error(engine.locate(scene)[0], points) < 0.2


def test_every_face_comes_once_and_the_largest_first(engine, portraits):
    scene = Image.new("L", (1500, 420), 120)
    places = [(190, 380), (150, 1000), (115, 690), (88, 1300)]
    points = [put(scene, p, w, x, 200) for p, (w, x) in zip(portraits, places, strict=False)]
    faces = engine.locate(scene)
    assert [error(f, p) < 0.15 for f, p in zip(faces, points, strict=True)] == [True] * 4
    assert [face.size for face in faces] == pytest.approx([w for w, _ in places], rel=0.15)
    assert error(engine.extract(scene), points[0]) < 0.15
    assert len(engine.locate(scene, smallest_face=150)) == 2


def test_extracting_spends_no_looks_on_bystanders(engine, portraits):
    alone = Image.new("L", (320, 240), 120)
    points = put(alone, portraits[0], 130, 90, 120)
    crowd = alone.copy()
    for number, y in enumerate((40, 120, 200), 1):
        put(crowd, portraits[number], 48, 270, y)
    assert len(engine.locate(crowd)) == 4
    assert error(engine.extract(crowd), points) < 0.15
    work = [native.core().locator_multiply_adds(engine.native, np.array(p)) for p in (alone, crowd)]
    assert work[0] <= work[1] < 9e6  # Two looks at each of the four would take 9.5 M.


def test_a_group_photo(engine, portraits):
    scene = Image.new("L", (2000, 500), 120)
    places = [(120 + 250 * (n % 8), 130 + 240 * (n // 8)) for n in range(16)]
    points = [put(scene, portraits[n % 12], 100, *place) for n, place in enumerate(places)]
    faces = engine.locate(scene)
    assert [sum(error(face, p) < 0.15 for face in faces) for p in points] == [1] * len(faces)


def test_small_faces_need_the_setting_and_seams_hide_none(engine, portraits):
    for shift in range(0, 48, 12):
        scene = Image.new("L", (800, 600), 120)
        places = [(x + shift, y + shift) for x in range(60, 740, 85) for y in range(70, 540, 85)]
        points = [put(scene, portraits[n % 12], 32, *place) for n, place in enumerate(places)]
        assert engine.locate(scene) == []
        faces = engine.locate(scene, smallest_face=32)
        assert [sum(error(face, p) < 0.25 for face in faces) for p in points] == [1] * len(points)


def test_the_scalar_build_finds_the_same_bits(sight, engine, portraits):
    for picture, _ in portraits[:3]:
        (face,) = engine.locate(picture)
        expected = [*face.landmarks.ravel() * 256, face.size * 256, face.confidence]
        stored = np.rot90(picture[:, ::-1])
        assert sight.ask("locate", stored, 0, 4, turns=1, mirrored=True)[1].tolist() == expected


def test_the_sections_fit_their_budget(engine):
    sections = unpack(engine.file)
    assert len(sections["LOCR"]) + len(sections["QUAL"]) <= 96 << 10


def test_a_model_without_a_locator_needs_landmarks(engine, portraits):
    sections = {tag: data for tag, data in unpack(engine.file).items() if tag != "LOCR"}
    with pytest.raises(pmlt.Error, match="missing section"):
        pmlt.Engine(pack(sections))
    del sections["QUAL"]
    bare, (picture, landmarks) = pmlt.Engine(pack(sections)), portraits[0]
    assert bare.extract(picture, landmarks).template == engine.extract(picture, landmarks).template
    with pytest.raises(pmlt.Error, match="no locator"):
        bare.extract(picture)
    with pytest.raises(pmlt.NoUsableFace):
        bare.extract(picture * 0 + 99, landmarks)
