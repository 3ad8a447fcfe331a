import io
import random

import numpy as np
import pytest

from pmlt import Gallery

KEY = bytes(range(32))


def exported(gallery, *people, **options):
    stream = io.BytesIO()
    gallery.export_records(stream, people or None, **options)
    return stream.getvalue()


class Plain:
    """What a gallery should hold: key -> (enrolment, removed, edits, pictures, data)."""

    def __init__(self):
        self.rows = {}

    def people(self):
        return {key: row[3:] for key, row in self.rows.items() if not row[1]}

    def enroll(self, key, picture, replace, data):
        life, removed, edits, pictures, _ = self.rows.get(key, (-1, True, 0, (), ""))
        if removed:
            self.rows[key] = (life + 1, False, 0, (picture,), data)
        else:
            self.rows[key] = (
                life,
                False,
                edits + 1,
                (*(() if replace else pictures), picture),
                data,
            )

    def remove(self, key):
        self.rows[key] = (self.rows[key][0], True, 0, (), "")

    def merge(self, rows):
        for key, row in rows.items():
            self.rows[key] = max(row, self.rows.get(key, row))


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_agree_with_a_dictionary(engine, made_up, tmp_path, seed):
    choose = random.Random(seed)
    options = {"key": KEY if seed == 1 else None}
    paths = [tmp_path / f"door{i}" for i in range(3)]
    doors = [Gallery.create(path, engine, codes_only=seed == 2, **options) for path in paths]
    plains, exports = [Plain() for _ in doors], []
    for step in range(150):
        at = choose.randrange(3)
        door, plain = doors[at], plains[at]
        action = choose.choice(["enroll"] * 4 + ["remove", "export", "import", "import", "reopen"])
        if action == "enroll":
            # Each person enrols at one door, so that no two edits tie. Any door removes anyone.
            key, replace = f"{at}-{choose.randrange(3)}", choose.random() < 0.3
            door.enroll(key, made_up(step), force=True, replace=replace, data=str(step))
            plain.enroll(key, step, replace, str(step))
        elif action == "remove" and plain.people():
            key = choose.choice(sorted(plain.people()))
            door.remove(key)
            plain.remove(key)
        elif action == "export":
            some = [key for key in plain.rows if choose.random() < 0.5] * choose.randrange(2)
            rows = {key: plain.rows[key] for key in some or plain.rows}
            exports.append((exported(door, *some), rows))
        elif action == "import" and exports:
            records, rows = choose.choice(exports)
            door.import_records(records)
            plain.merge(rows)
        elif action == "reopen":
            door = doors[at] = Gallery.open(paths[at], engine, **options)
        expected = plain.people()
        assert {p.key: (p.pictures, p.data) for p in door.listing()} == {
            key: (len(pictures), data) for key, (pictures, data) in expected.items()
        }
        for key, (pictures, _) in expected.items():
            assert door.identify(made_up(choose.choice(pictures))).person == key
        assert (door.digest() == doors[at - 1].digest()) == (expected == plains[at - 1].people())


def test_conflicting_edits_end_alike(engine, made_up):
    one, two = Gallery.in_memory(engine), Gallery.in_memory(engine)
    one.enroll("ada", made_up(0))
    two.enroll("ada", made_up(1))
    first, second = exported(one), exported(two)
    assert one.import_records(second).people + two.import_records(first).people == 1
    assert one.digest() == two.digest()


def test_a_removal_beats_later_edits_but_not_a_new_enrolment(engine, made_up):
    reception, door = Gallery.in_memory(engine), Gallery.in_memory(engine)
    reception.enroll("ada", made_up(0))
    door.import_records(exported(reception))
    for i in range(1, 4):
        reception.enroll("ada", made_up(i), force=True)
    door.remove("ada")
    assert door.import_records(exported(reception)).barred == 1 and door.people == []
    reception.remove("ada")
    removal = exported(reception, "ada")
    assert b"ada" not in removal
    reception.enroll("ada", made_up(5))
    door.import_records(exported(reception))
    door.import_records(removal)
    assert door.verify("ada", made_up(5)) and not door.verify("ada", made_up(0))


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "sealed"])
@pytest.mark.parametrize("codes_only", [False, True])
def test_a_spoilt_export_changes_nothing(engine, made_up, path, refusal, key, codes_only):
    reception = Gallery.in_memory(engine)
    for i in range(3):
        reception.enroll(f"p{i}", made_up(i))
    records = exported(reception, key=key)
    with Gallery.create(path, engine, key=key, codes_only=codes_only) as door:
        for at in [0, 9, 33, *range(40, len(records), 1499), len(records) - 1]:
            flipped = records[:at] + bytes([records[at] ^ 4]) + records[at + 1 :]
            for spoilt in (records[:at], flipped):
                assert refusal(door.import_records, spoilt) in ("export_damaged", "not_an_export")
                assert door.people == []
        assert refusal(door.import_records, records + records) == "export_damaged"
        assert made_up(0).template[:16] not in path.read_bytes()
        assert door.import_records(records).people == 3
        settled = path.read_bytes()
        assert door.import_records(records).current == 3 and path.read_bytes() == settled
        assert door.digest() == reception.digest()


def test_unsuitable_exports_are_named(engine, made_up, other_model, path, refusal):
    reception = Gallery.in_memory(engine)
    reception.enroll("ada", made_up(0))
    plain, sealed = Gallery.in_memory(engine), Gallery.create(path, engine, key=KEY)
    assert refusal(sealed.import_records, exported(reception)) == "not_sealed"
    assert refusal(sealed.import_records, exported(reception, key=bytes(32))) == "wrong_secret"
    assert refusal(plain.import_records, exported(reception, key=KEY)) == "secret_needed"
    assert (
        refusal(plain.import_records, exported(reception, codes_only=True)) == "export_lacks_maps"
    )
    assert refusal(plain.import_records, path.with_name("missing")) == "unreadable"
    assert refusal(plain.import_records, path) == "not_an_export"
    assert refusal(Gallery.in_memory(other_model).import_records, exported(plain)) == "other_model"
    assert refusal(exported, reception, "bob") == "unknown_person"
    assert refusal(exported, reception, crops=True) == "secret_needed"
    assert refusal(reception.export_records, path) == "exists"
    assert plain.import_records(exported(reception, key=KEY), key=KEY).people == 1


def test_a_large_import_outgrows_the_index(engine, made_up):
    reception, door = (Gallery.in_memory(engine, codes_only=True) for _ in range(2))
    for i in range(1500):
        reception.enroll(f"p{i}", made_up(i % 9), force=True)
    assert door.import_records(exported(reception)).people == 1500
    assert door.digest() == reception.digest()


@pytest.mark.parametrize(("erase", "unit"), [(256, 1), (4096, 256), (65536, 16)])
def test_a_flash_image_opens_on_a_pc(engine, made_up, other_model, path, refusal, erase, unit):
    gallery = Gallery.in_memory(engine)
    faces = [made_up(i) for i in range(10)]
    for i, face in enumerate(faces):
        gallery.enroll(f"p{i}", face)
    path.write_bytes(gallery.image(256 * 1024, erase, unit))
    with Gallery.open(path) as image:
        assert np.array_equal(image.scores(faces), gallery.scores(faces))
        assert refusal(image.remove, "p0") == "read_only"
    assert refusal(Gallery.open, path, other_model) == "other_model"
    assert refusal(gallery.image, 64 * 1024, erase, unit) in ("store_full", "bad_geometry")
    assert refusal(gallery.image, 256 * 1024, erase + 1, unit) == "bad_geometry"
