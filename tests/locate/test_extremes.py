"""Strange pictures, landmarks and sections, under the sanitizers."""

import numpy as np
import pytest

from pmlt.modelfile.container import pack, unpack
from pmlt.modelfile.locator import SHAPE

MODEL_INVALID = 504


def strange(rng, height, width):
    kinds = [
        rng.integers(0, 256, (height, width)),
        np.indices((height, width)).sum(0) // rng.integers(1, 9) % 2 * 255,
        np.full((height, width), rng.choice([0, 255])),
    ]
    return kinds[rng.integers(3)].astype(np.uint8)


def credulous(engine):
    """A model whose locator takes anything for a face, and so goes down every path."""
    sections = unpack(engine.file)
    logits = np.full(3, -64, "<i4").tobytes()
    return {**sections, "LOCR": sections["LOCR"][:40] + logits + sections["LOCR"][52:]}


@pytest.mark.parametrize(
    ("height", "width", "smallest"),
    [
        (1, 1, 0),
        (1, 16384, 0),
        (16384, 3, 1),
        (13, 13, 0),
        (17, 145, 0),
        (145, 33, 1),
        (97, 61, 2**31 - 1),
        (150, 261, 1),
        (1001, 999, 0),
    ],
)
def test_any_size_is_searched_in_order_and_within_the_room_given(
    sight, engine, height, width, smallest
):
    picture = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    assert sight.ask("locate", picture, smallest, 4)[1].size == 0
    if height * width > 10_000:
        return
    assert sight.ask("open", pack(credulous(engine)))[0] == 0
    faces = sight.ask("locate", picture, smallest, 256)[1].reshape(-1, 12)
    assert (np.diff(faces[:, 10]) <= 0).all()
    assert len(faces) > 2 or height * width != 17 * 145
    for room in 0, 2:
        assert np.array_equal(sight.ask("locate", picture, smallest, room)[1], faces[:room].ravel())


def test_wild_landmarks_on_strange_pictures_never_give_a_face(sight):
    rng, seen = np.random.default_rng(5), set()
    for _ in range(150):
        height, width = np.ceil(2 ** rng.uniform(0, 7, 2)).astype(int)
        scale, angle = 2 ** rng.choice([rng.uniform(-7, 2), rng.uniform(7, 17)]), rng.uniform(0, 7)
        points = (SHAPE - SHAPE.mean(0) + rng.normal(0, rng.choice([0, 10]), (5, 2))) @ [1, 1j]
        points = (
            points * scale * np.exp(1j * angle) + width * rng.random() + 1j * height * rng.random()
        )
        points = np.stack([points.real, points.imag], 1).clip(-(2**23), 2**23 - 1)
        seen.add(sight.at("assess", strange(rng, height, width), points[: rng.choice([3, 5])])[0])
    assert 0 not in seen
    assert {203, 301, 306} <= seen


def test_the_largest_face_in_the_widest_frame(sight):
    picture = np.zeros((2, 16384), np.uint8)
    points = (SHAPE - SHAPE.mean(0)) * 127.9 + [16383, 1]
    assert sight.at("assess", picture, points)[0] == 302


@pytest.mark.parametrize("tag", ["LOCR", "QUAL"])
def test_a_changed_section_is_refused_or_runs_safely(sight, engine, tag):
    rng, sections = np.random.default_rng(7), credulous(engine)
    words = np.frombuffer(sections[tag], "<i4")
    # Sizes, offsets and limits are the small numbers; the weights are not.
    settings = np.flatnonzero(abs(words.astype(int)) < 600)
    picture, outcomes = strange(rng, 24, 24), set()
    for _ in range(60):
        changed = words.copy()
        at = rng.choice(settings)
        changed[at] = rng.choice([0, -1, words[at] + 1, words[at] * 2, words[at] // 2, 2**31 - 1])
        status = sight.ask("open", pack({**sections, tag: changed.tobytes()}))[0]
        outcomes.add(status)
        if status == 0:
            sight.ask("locate", picture, 0, 2)
            sight.at("assess", picture, SHAPE / 5)
    assert outcomes == {0, MODEL_INVALID}
    for data in sections[tag][:-4], sections[tag][:36], sections[tag] + bytes(4):
        assert sight.ask("open", pack({**sections, tag: data}))[0] == MODEL_INVALID
