"""Files that the first release wrote. Every later one must open them, and decide as it did."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from gallery.golden.make import DATE, KEY, face

from pmlt import Engine, Gallery

DIGEST = "8246e60a32b6dbee"
KINDS = pytest.mark.parametrize(
    ("kind", "key"), [("plain", None), ("sealed", KEY)], ids=["plain", "sealed"]
)


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("golden") / "version1.tar.xz") as tar:
        for entry in tar:
            (tmp_path / entry.name).write_bytes(tar.extractfile(entry).read())
    return tmp_path


def holds_the_sample(gallery):
    summary, engine = gallery.inspect(), gallery.engine
    assert gallery.listing() == [("back", "again", 1, False), ("zoé", "Zoé", 2, False)]
    assert (summary.digest, summary.removed, summary.unreadable) == (DIGEST, 1, 0)
    assert summary.frozen and summary.site_people == 8 and gallery.was_removed("gone")
    assert [picture.date for picture in gallery.pictures("zoé")] == [DATE, DATE]
    named = [gallery.identify(face(engine, person, 9)).person for person in range(1, 7)]
    assert named == ["zoé", None, None, "back", None, None]


@KINDS
def test_a_gallery_opens_with_its_own_model_and_can_be_changed(stored, kind, key):
    with Gallery.open(stored / f"{kind}.gallery", key=key) as gallery:
        holds_the_sample(gallery)
        if key:
            assert np.array_equal(gallery.crops("back")[0], face(gallery.engine, 4).crop)
        # This adds nothing only if the model still makes the same template, bit for bit.
        gallery.enroll("zoé", face(gallery.engine, 1, 1))
        assert gallery.import_records(stored / f"{kind}-earlier.records").barred == 1
        holds_the_sample(gallery)
        gallery.enroll("new", face(gallery.engine, 5))
        gallery.remove("zoé")
    with Gallery.open(stored / f"{kind}.gallery", key=key) as gallery:
        assert gallery.people == ["back", "new"] and not gallery.inspect().damaged


@KINDS
def test_a_flash_image_opens(stored, kind, key):
    holds_the_sample(Gallery.open(stored / f"{kind}.image", stored / "model.pmlt", key=key))


@KINDS
@pytest.mark.parametrize("codes_only", [False, True])
def test_exports_apply(stored, kind, key, codes_only):
    door = Gallery.in_memory(Engine(stored / "model.pmlt"), codes_only=codes_only)
    assert door.import_records(stored / f"{kind}-earlier.records", key=key).people == 1
    assert door.import_records(stored / f"{kind}-removals.records", key=key).removals == 1
    assert door.import_records(stored / f"{kind}.records", key=key).people == 2
    holds_the_sample(door)
