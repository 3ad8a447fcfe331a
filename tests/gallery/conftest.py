from functools import cache

import numpy as np
import pytest

import pmlt
from pmlt.modelfile.container import pack, unpack


@pytest.fixture(scope="session")
def made_up(engine):
    """`made_up(7)` is a face with a random template, which matches no other."""
    noise = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    real = engine.extract(noise, [[39, 50], [89, 50], [64, 78]], check_quality=False)
    template, crop, *rest = real.native.__getstate__()

    @cache
    def make(number):
        random = np.random.default_rng(number)
        owned = type(real.native).__new__(type(real.native))
        features = random.integers(-32, 32, len(template), np.int8).tobytes()
        owned.__setstate__((features, random.bytes(len(crop)), *rest))
        return pmlt.Face(owned, real.landmarks)

    return make


@pytest.fixture(scope="session")
def orl(face_set, engine):
    """Each person's ten faces."""
    people = {}
    for row in face_set("orl"):
        face = engine.extract(row.path, row.landmarks, check_quality=False)
        people.setdefault(row.person, []).append(face)
    return people


@pytest.fixture(scope="session")
def other_model(engine, tmp_path_factory):
    """A model whose templates differ from the default's, because its crop is a pixel lower."""
    sections = unpack(engine.file)
    crop = np.frombuffer(sections["CROP"], "<i4").copy()
    crop[1:10:2] += 256
    path = tmp_path_factory.mktemp("model") / "other.pmlt"
    path.write_bytes(pack({**sections, "CROP": crop.tobytes()}))
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "staff.gallery"


@pytest.fixture
def clock(monkeypatch):
    """`clock(100)` stops the time at that many seconds. 0 is a terminal without a clock."""
    return lambda seconds: monkeypatch.setattr("time.time", lambda: seconds)


@pytest.fixture
def refusal():
    """`refusal(gallery.remove, "ada")` gives the reason of the error that the call raises."""

    def reason(call, *arguments, **options):
        with pytest.raises(pmlt.Error) as caught:
            call(*arguments, **options)
        return caught.value.reason

    return reason
