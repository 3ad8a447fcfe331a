import io
import random

import numpy as np
import pytest

from pmlt import Gallery, StorageError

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

    def enroll(self, key, picture, replace, data, now):
        life, removed, edits, pictures, _ = self.rows.get(key, (-1, True, 0, (), ""))
        if removed:
            self.rows[key] = (
                max(life + 1, now) if key in self.rows else 0,
                False,
                0,
                (picture,),
                data,
            )
        else:
            self.rows[key] = (
                life,
                False,
                edits + 1,
                (*(() if replace else pictures), picture),
                data,
            )

    def remove(self, key, now):
        self.rows[key] = (max(self.rows[key][0], now), True, 0, (), "")

    def merge(self, rows):
        for key, row in rows.items():
            self.rows[key] = max(row, self.rows.get(key, row))


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_agree_with_a_dictionary(engine, made_up, tmp_path, clock, seed):
    choose = random.Random(seed)
    options = {"key": KEY if seed == 1 else None}
    paths = [tmp_path / f"door{i}" for i in range(3)]
    doors = [Gallery.create(path, engine, codes_only=seed == 2, **options) for path in paths]
    plains, exports, removed_at = [Plain() for _ in doors], [], {}
    for step in range(150):
        at = choose.randrange(3)
        door, plain = doors[at], plains[at]
        # In the last run, one door's clock is ahead and another has none.
        clock(now := (1000 + step) * (at if seed == 3 else 1))
        action = choose.choice(["enroll"] * 4 + ["remove", "export", "import", "import", "reopen"])
        if action == "enroll":
            # Each person enrols at one door, so that no two edits tie. Any door removes anyone.
            key, replace = f"{at}-{choose.randrange(3)}", choose.random() < 0.3
            door.enroll(key, made_up(step), force=True, replace=replace, data=str(step))
            plain.enroll(key, step, replace, str(step), now)
        elif action == "remove" and plain.people():
            key = choose.choice(sorted(plain.people()))
            door.remove(key)
            plain.remove(key, now)
            removed_at[at, key] = step
        elif action == "export":
            some = [key for key in plain.rows if choose.random() < 0.5] * choose.randrange(2)
            rows = {key: plain.rows[key] for key in some or plain.rows}
            exports.append((exported(door, *some), rows, step))
        elif action == "import" and exports:
            records, rows, made_at = choose.choice(exports)
            before = set(door.people)
            door.import_records(records)
            arrived = set(door.people) - before
            assert seed == 3 or all(removed_at.get((at, key), -1) < made_at for key in arrived)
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
    here, there = one.import_records(second), two.import_records(first)
    assert here.people + there.people == 1 and one.digest() == two.digest()
    assert (here.conflicts, here.conflict) == (there.conflicts, there.conflict) == (1, "ada")
    assert one.import_records(exported(two)).conflict is None


def test_of_a_removal_and_a_return_made_apart_the_later_wins(engine, made_up, clock):
    reception, security = Gallery.in_memory(engine), Gallery.in_memory(engine)
    reception.enroll("ada", made_up(0))
    security.import_records(exported(reception))
    clock(100)
    reception.remove("ada")
    reception.enroll("ada", made_up(1))
    clock(200)
    security.remove("ada")
    assert security.import_records(exported(reception)).barred == 1
    clock(150)
    reception.remove("ada")
    clock(300)
    reception.enroll("ada", made_up(2))
    assert security.import_records(exported(reception)).people == 1
    # A clock that is behind, or far ahead, never weakens a change at its own gallery.
    for seconds in (0, 1 << 40, 5):
        clock(seconds)
        earlier = exported(security)
        security.remove("ada")
        assert security.import_records(earlier).barred == 1
        removal = exported(security)
        security.enroll("ada", made_up(3))
        assert security.import_records(removal).removals == 0


def test_removals_alone_suit_any_model(engine, made_up, other_model, refusal):
    reception, door = Gallery.in_memory(engine), Gallery.in_memory(other_model)
    for i, key in enumerate(["ada", "bob", "eve"]):
        reception.enroll(key, made_up(i))
    reception.remove("bob")
    reception.remove("eve")
    assert door.import_records(exported(reception, "bob")).removals == 1
    assert door.import_records(exported(reception, removals_only=True)).removals == 1
    assert refusal(door.import_records, exported(reception, "ada", "bob")) == "other_model"
    assert door.was_removed("eve") and not door.was_removed("ada")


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


def test_an_image_that_is_too_small_says_what_it_holds(engine, made_up):
    gallery = Gallery.in_memory(engine)
    gallery.enroll("ada", map(made_up, range(7)), force=True)
    assert len(gallery.image(68 * 1024)) == 68 * 1024
    with pytest.raises(StorageError, match="room for 6 pictures"):
        gallery.image(64 * 1024)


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
