"""Each fault is measured, and refused by its name."""

import numpy as np
import pytest
from oracle import model, terminal
from PIL import Image
from scipy import ndimage, stats

import pmlt
from pmlt import native
from pmlt.modelfile.container import pack, unpack
from pmlt.modelfile.locator import SHAPE, Mixture


def quality(engine, picture, landmarks=None):
    try:
        return engine.extract(picture, landmarks).quality
    except pmlt.NoUsableFace as refusal:
        assert refusal.reason == refusal.quality.recognition
        return refusal.quality


def eyes(landmarks):
    return np.linalg.norm(landmarks[1] - landmarks[0])


def shrunk(picture, landmarks, distance):
    size = np.rint(np.array(picture.shape[::-1]) * distance / eyes(landmarks)).astype(int)
    points = (landmarks + 0.5) * size / picture.shape[::-1] - 0.5
    return Image.fromarray(picture).resize(tuple(size)), points


def blurred(picture, landmarks, crop_pixels):
    return ndimage.gaussian_filter(picture, crop_pixels * eyes(landmarks) / 47), landmarks


def exposed(picture, landmarks, gain, offset=0):
    return (picture * gain + offset).clip(0, 255).astype(np.uint8), landmarks


FAULTS = {  # too poor to recognise; good enough for that, but not to enrol
    "too_small": (lambda *face: shrunk(*face, 12), lambda *face: shrunk(*face, 20)),
    "too_dark": (lambda *face: exposed(*face, 0.04), lambda *face: exposed(*face, 0.17)),
    "too_bright": (lambda *face: exposed(*face, 4.0, 200), lambda *face: exposed(*face, 0.1, 233)),
    "blurred": (lambda *face: blurred(*face, 5.5), lambda *face: blurred(*face, 3.2)),
}


def test_good_faces_can_be_enrolled(engine, portraits):
    for picture, landmarks in portraits:
        for points in None, landmarks, landmarks[:3]:
            measured = quality(engine, picture, points)
            assert measured.enrolment == "ok"
            assert measured.overall >= 50
            assert measured.eye_distance == pytest.approx(eyes(landmarks), rel=0.12)


@pytest.mark.parametrize("reason", FAULTS)
def test_a_fault_is_named_and_enrolment_is_stricter(engine, portraits, reason):
    bad, poor = ([quality(engine, *spoil(*face)) for face in portraits] for spoil in FAULTS[reason])
    assert {(q.recognition, q.enrolment, q.overall) for q in bad} == {(reason, reason, 0)}
    assert sum((q.recognition, q.enrolment) == ("ok", reason) and q.overall < 50 for q in poor) >= 9


def test_light_is_judged_on_the_face_alone(engine, portraits):
    picture, landmarks = portraits[0]
    for around, gain, reason in (0, 1, "ok"), (255, 1, "ok"), (255, 0.04, "too_dark"):
        scene = np.pad(exposed(picture, landmarks, gain)[0], 300, constant_values=around)
        assert quality(engine, scene, landmarks + 300).recognition == reason
    face = engine.extract(picture, landmarks)
    levels = np.percentile(face.crop[34:106, 33:97], [25, 90])
    assert [face.quality.shadows, face.quality.highlights] == pytest.approx(levels, abs=3)


def test_turned_heads(engine, face_set):
    def nose_offset(row):
        points = row.landmarks @ [1, 1j]
        return ((points[2] - points[:2].mean()) / (points[3:].mean() - points[:2].mean()) * 1j).real

    rows = sorted((row for row in face_set("lfw") if row.role == "train"), key=nose_offset)
    for side, some in (-1, rows[:12]), (1, rows[-12:]):
        measured = [quality(engine, row.path, row.landmarks) for row in some]
        assert all(side * q.turn > 25 for q in measured)
        assert sum(q.enrolment != "ok" for q in measured) >= 8  # Some eyes come out too close.
        near = [q for q in measured if q.recognition != "too_small"]
        assert all((q.recognition == "turned_away") == (abs(q.turn) > 45) for q in near)
        assert any(q.recognition == "turned_away" for q in measured)


def test_two_faces_of_a_size_cannot_be_enrolled(engine, portraits):
    pair = np.hstack([portraits[0][0], portraits[1][0]])
    assert quality(engine, pair)[:2] == ("ok", "several_faces")
    assert quality(engine, pair, portraits[0][1]).enrolment == "ok"
    pair[:, 180:] = np.pad(portraits[1][0][::2, ::2], ((50, 50), (45, 45)), "edge")
    assert len(engine.locate(pair)) == 2
    assert quality(engine, pair).enrolment == "ok"


def test_blank_noise_and_gradient_pictures_are_always_refused(engine):
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:160j, -1:1:160j]
    for _ in range(150):
        level, strength = rng.uniform(0, 255), 2 ** rng.uniform(0, 8)
        noise, slope = rng.normal(size=x.shape), x * rng.normal() + y * rng.normal()
        cloud = ndimage.gaussian_filter(noise, rng.uniform(1, 8))
        for pattern in 0 * x, noise, slope, np.hypot(x, y), slope + noise / 20, cloud / cloud.std():
            picture = (level + strength * pattern).clip(0, 255).astype(np.uint8)
            for points in None, (SHAPE - 64) * rng.uniform(0.5, 1.5) + 80:
                assert quality(engine, picture, points).recognition != "ok"


def test_the_background_model_alone_can_refuse(engine, portraits):
    sections, measured = unpack(engine.file), quality(engine, *portraits[0])
    words = np.frombuffer(sections["QUAL"], "<i4").copy()
    for above, verdicts in (0, ("ok", "not_a_face")), (1, ("not_a_face", "not_a_face")):
        words[[6, 13]] = measured.typicality * 256 + np.array([above, 256])
        stricter = pmlt.Engine(pack({**sections, "QUAL": words.tobytes()}))
        assert quality(stricter, *portraits[0])[:2] == verdicts


def test_measurements_equal_the_format_page(engine, portraits):
    crop, sections = engine.extract(*portraits[0]).crop, model.sections(engine.file)
    locator, limits = model.Cursor(sections["LOCR"]), model.Cursor(sections["QUAL"])
    shape = locator.array("i4", 5, 2) / 256
    locator.numbers(3)
    terminal.network(locator, 64)
    aligned = engine.extract(crop, shape)
    patch = native.core().resample(aligned.crop, 3, 0, 5.5, 7.5, 40, 40)
    results, features = terminal.network(
        locator, native.core().even_light(patch[None])[0, ..., None]
    )
    locator.end()
    limits.numbers(14)
    size = limits.numbers(2)
    offsets, means, precisions = limits.array("i4", size[0]), *limits.array("u1", 2, *size)
    limits.end()
    distances = (((features.ravel() - means) * precisions) ** 2 // 512).sum(1)
    assert aligned.quality.typicality == (offsets - distances).max() / 256
    assert aligned.quality.confidence == round(100 * results.flat[0] / 127)
    assert aligned.quality.blur == max(0, results.flat[11] - 64) / 8


def test_the_background_likelihood_matches_scipy(sight):
    rng = np.random.default_rng(1)
    for _ in range(20):
        means, deviations = rng.integers(0, 128, (3, 50)), 256 / rng.integers(2, 128, (3, 50))
        weights, features = rng.dirichlet(np.ones(3)), rng.integers(0, 128, 50, np.uint8)
        offsets = np.log(weights) + stats.norm.logpdf(0, 0, deviations).sum(1)
        section = Mixture(offsets, means, deviations).pack()
        exact = np.log(weights) + stats.norm.logpdf(features, means, deviations).sum(1)
        reply = sight.ask("likelihood", section + features.tobytes(), len(section))[1]
        assert reply[0] / 256 == pytest.approx(exact.max(), abs=0.2)
