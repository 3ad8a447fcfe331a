import shutil

import pytest
from PIL import Image

from pmlt import Engine, Gallery
from pmlt.gallery.migration import migrate
from pmlt.modelfile.container import pack, unpack


@pytest.fixture(scope="module")
def pictures(face_set):
    """For each of 100 people, a picture to enrol and another to try."""
    people = {}
    for row in sorted(face_set("london"), key=lambda row: (row.person, row.role)):
        people.setdefault(row.person, []).append(row.path)
    return list(people.values())[:100]


def folder_of(root, people):
    for person, sources in people.items():
        (root / person).mkdir(parents=True)
        for number, source in enumerate(sources):
            shutil.copy(source, root / person / f"{number}.jpg")
    return root


def test_the_whole_story(cli, pictures, other_model, tmp_path):
    photos = folder_of(tmp_path / "photos", {f"p{i:02}": p[:1] for i, p in enumerate(pictures)})
    key = tmp_path / "site.key"
    assert cli("gallery-key", key).status == 0

    def run(*words, status=0):
        outcome = cli(*words, "--key", key, "--json")
        assert outcome.status == status, outcome.err
        return outcome.json

    reception, old, new = tmp_path / "reception", tmp_path / "old", tmp_path / "new"
    assert run("enroll", reception, "--from", photos, "--keep-crops", "--force")["people"] == 100
    run("export", reception, "-o", old)
    doors = [tmp_path / f"door{i}" for i in range(3)]
    for door in doors:
        Gallery.create(door, key=key, codes_only=door == doors[2]).close()
        assert run("import", door, old)["digest"] == run("list", reception)["digest"]
        assert run("identify", door, pictures[7][0])["person"] == "p07"

    run("remove", reception, "p07")
    run("export", reception, "-o", new, "--person", "p07")
    for door in doors:
        assert run("import", door, new)["removals"] == 1
        replayed = run("import", door, old)
        assert (replayed["people"], replayed["current"], replayed["barred"]) == (0, 99, 1)
        assert replayed["digest"] == run("list", reception)["digest"]
        assert run("identify", door, pictures[7][0], status=1)["person"] is None
        assert run("verify", door, "p07", pictures[7][0], status=1)["reason"] == "unknown_person"

    # The reception kept crops. A door needs the pictures, of which one is lost and one misfiled.
    untouched = reception.read_bytes()
    moved = run("migrate", reception, tmp_path / "reception2", "--model", other_model)
    assert (len(moved["moved"]), moved["enrol_again"]) == (99, [])
    assert reception.read_bytes() == untouched
    run("migrate", doors[0], tmp_path / "door2b", "--model", other_model, status=2)
    (photos / "p01/0.jpg").replace(photos / "p02/0.jpg")
    moved = run("migrate", doors[0], tmp_path / "door2b", "--model", other_model, "--from", photos)
    assert (len(moved["moved"]), moved["enrol_again"]) == (97, ["p01", "p02"])
    for migrated in (tmp_path / "reception2", tmp_path / "door2b"):
        assert run("import", migrated, old, status=2)["reason"] == "other_model"
        assert run("identify", migrated, pictures[7][0], status=1)["person"] is None
        assert run("identify", migrated, pictures[8][0])["person"] == "p08"
        assert Gallery.open(migrated, key=key).was_removed("p07")


def test_one_person_from_enrolment_to_removal(cli, pictures, path, tmp_path):
    (ada, smiling), (bob, _) = pictures[0], pictures[50]
    blank = tmp_path / "blank.png"
    Image.new("L", (200, 200), 128).save(blank)
    assert cli("enroll", path, "ada", blank).status == 3
    assert cli("enroll", path, "a" * 65, ada).status == cli("enroll", path, "ada").status == 2
    assert cli("verify", path, "ada", ada).status == cli("list", path).status == 2
    assert not path.exists()

    assert "Created" in cli("enroll", path, "ada", ada, "--data", "Ada\x1b[2J").out
    assert "Created" not in cli("enroll", path, "ada", smiling, "--force").out
    assert cli("enroll", path, "bob", bob, "--codes-only").status == 2
    twin = cli("enroll", path, "twin", ada)
    assert twin.status == 1 and "'ada'" in twin.err and str(ada) in twin.err
    assert cli("list", path).out == "ada  2 pictures  Ada\\x1b[2J\n"
    assert [p["number"] for p in cli("list", path, "ada", "--json").json["pictures"]] == [1, 2]

    accepted = cli("verify", path, "ada", ada, "--json")
    assert accepted.status == 0 and accepted.json["margin"] > 0
    rejected = cli("verify", path, "ada", bob, "--json")
    assert (rejected.status, rejected.json["reason"]) == (1, "no_match")
    assert cli("verify", path, "nobody", ada, "--json").json["score"] is None
    assert cli("identify", path, bob).out.startswith("unknown")
    assert cli("identify", path, blank).status == 3
    assert cli("identify", path, ada, "--far", "0.5").status == 2
    assert cli("verify", path, "--help", ada).status == 2

    assert cli("remove", path, "ada", "--picture", "2").status == 0
    assert cli("remove", path, "ada", "--picture", "1").status == 2
    assert [cli("remove", path, "ada").status for _ in range(2)] == [0, 1]
    assert cli("identify", path, ada).status == 1


def test_a_folder_goes_on_past_what_it_cannot_enrol(cli, pictures, path, tmp_path):
    people = {
        "ada": [pictures[0][0], pictures[50][0]],
        "bob": pictures[1][:1],
        "bob again": pictures[1][:1],
        "x" * 65: pictures[2][:1],
        "eve": [__file__],
    }
    photos = folder_of(tmp_path / "photos", people)
    for _ in range(2):
        outcome = cli("enroll", path, "--from", photos, "--json")
        assert (outcome.status, outcome.json["people"], outcome.json["pictures"]) == (0, 2, 2)
        assert len(outcome.json["left_out"]) == 4
        assert outcome.json["missing"] == ["bob again", "eve"]
        assert [person[::2] for person in Gallery.open(path).listing()] == [("ada", 1), ("bob", 1)]
    nothing = folder_of(tmp_path / "nothing", {"eve": [__file__]})
    assert cli("enroll", path, "--from", nothing).status == 2

    assert cli("calibrate", path, photos, "--json").json["reason"] == "site_too_small"
    site = folder_of(tmp_path / "site", {f"p{i}": pictures[i] for i in range(8)})
    assert cli("calibrate", path, site, "--json").json == {"frozen": True, "site_people": 8}
    assert cli("calibrate", path, "--release", "--json").json == {"frozen": False, "site_people": 2}


def test_a_misfiled_first_picture_does_not_become_the_person(cli, pictures, path, tmp_path):
    photos = folder_of(tmp_path / "photos", {"ada": [pictures[50][0], *pictures[0]]})
    outcome = cli("enroll", path, "--from", photos, "--json").json
    assert str(photos / "ada/0.jpg") in [entry["path"] for entry in outcome["left_out"]]
    assert cli("verify", path, "ada", pictures[0][0]).status == 0
    assert cli("verify", path, "ada", pictures[50][0]).status == 1


def test_a_folder_does_not_bring_back_someone_who_was_removed(cli, pictures, path, tmp_path):
    photos = folder_of(tmp_path / "photos", {"Ada": pictures[0][:1], "bob": pictures[1][:1]})
    cli("enroll", path, "--from", photos)
    missed = cli("remove", path, "ada")
    assert missed.status == 1 and "Similar: 'Ada'" in missed.err
    assert cli("remove", path, "Ada").status == 0
    assert "removed earlier" in cli("remove", path, "Ada").err
    assert "'Ada' was removed" in cli("enroll", path, "--from", photos).err
    assert Gallery.open(path).people == ["bob"]
    assert cli("enroll", path, *pictures[0]).status == 2  # PERSON is forgotten.
    assert cli("enroll", path, "Ada", pictures[0][0]).status == 0


def test_a_migration_keeps_the_order_of_removals_and_returns(
    cli, other_model, pictures, tmp_path, clock
):
    photos = folder_of(tmp_path / "photos", {"ada": pictures[0][:1], "bob": pictures[1][:1]})
    reception, door, records = (tmp_path / name for name in ("reception", "door", "records"))
    cli("enroll", reception, "--from", photos)
    clock(100)
    cli("remove", reception, "ada")
    shutil.copy(reception, door)  # The door sees neither Ada's return nor Bob's removal.
    clock(200)
    cli("enroll", reception, "ada", pictures[0][0])
    cli("remove", reception, "bob")
    for old in (reception, door):
        assert cli("migrate", old, f"{old}2", "--model", other_model, "--from", photos).status == 0
    cli("export", f"{door}2", "-o", records)
    assert cli("import", f"{reception}2", records, "--json").json["barred"] == 1
    cli("export", f"{reception}2", "-o", records)
    assert cli("import", f"{door}2", records).status == 0
    assert Gallery.open(f"{door}2").people == Gallery.open(f"{reception}2").people == ["ada"]


def test_a_removal_during_a_migration_is_not_lost(engine, other_model, pictures, path, refusal):
    with Gallery.create(path, engine, key=bytes(32), keep_crops=True) as old:
        old.enroll("ada", engine.extract(pictures[0][0]))
        new = path.with_name("new")
        meanwhile = lambda *_: old.remove("ada")  # noqa: E731
        assert refusal(migrate, old, new, Engine(other_model), (), meanwhile) == "changed"
    assert list(path.parent.iterdir()) == [path]


def test_a_gallery_gets_a_key_and_then_another(cli, engine, made_up, path, tmp_path):
    with Gallery.create(path, pack(unpack(engine.file) | {"INFO": b'{"name": "own"}'})) as gallery:
        gallery.enroll("ada-lovelace", made_up(0))
    one, two = tmp_path / "one", tmp_path / "two"
    for name in (one, two):
        cli("gallery-key", f"{name}.key")
    assert cli("migrate", path, one, "--new-key", f"{one}.key").status == 0
    assert cli("migrate", one, two, "--key", f"{one}.key", "--new-key", f"{two}.key").status == 0
    assert b"ada-lovelace" not in one.read_bytes() + two.read_bytes()
    assert "--key" in cli("list", two).err
    assert cli("list", two, "--key", f"{one}.key", "--json").json["reason"] == "wrong_secret"
    with Gallery.open(two, key=f"{two}.key") as gallery:
        assert gallery.verify("ada-lovelace", made_up(0)) and gallery.engine.info["name"] == "own"


def test_exports_for_firmware(cli, engine, made_up, path, tmp_path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada", made_up(0))
    for words in ([], [path, "--its-model"]):
        outcome = cli("export", *words, "-o", tmp_path / "model.bin")
        assert engine.info["terms"] in outcome.out
        assert (tmp_path / "model.bin").read_bytes() == engine.file
    image = tmp_path / "people.bin"
    assert cli("export", path, "-o", image, "--image", "64K", "--program-size", "8").status == 0
    assert image.stat().st_size == 65536 and Gallery.open(image).verify("ada", made_up(0))
    assert cli("export", path, "-o", tmp_path / "people.c", "--image", "32K").status == 0
    assert "PMLT_GALLERY_ERASE_BYTES 4096" in (tmp_path / "people.h").read_text()
    before = path.read_bytes()
    for words in ([path, "-o", path], ["-o", path], [path, "-o", image, "--image", "big"]):
        assert cli("export", *words).status == 2
    assert path.read_bytes() == before


def test_a_model_with_the_same_templates_keeps_everything(cli, engine, made_up, path, tmp_path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada", made_up(0))
        gallery.enroll("bob", made_up(1))
        gallery.export_records(tmp_path / "old")
        gallery.remove("bob")
    (tmp_path / "better").write_bytes(pack({**unpack(engine.file), "INFO": b'{"name": "b"}'}))
    assert cli("migrate", path, tmp_path / "new", "--model", tmp_path / "better").status == 0
    assert cli("migrate", path, tmp_path / "new").status == 2
    with Gallery.open(tmp_path / "new") as new:
        assert new.engine.info["name"] == "b" and new.verify("ada", made_up(0))
        assert new.import_records(tmp_path / "old").barred == 1


def test_damage_is_listed_until_it_is_repaired(cli, engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada-lovelace", made_up(0))
        gallery.enroll("bob", made_up(1))
    path.write_bytes(path.read_bytes().replace(b"ada-lovelace", b"x" * 12))
    listed = cli("list", path)
    assert listed.out.split() == ["bob", "1", "picture"] and "1 unreadable" in listed.err
    assert cli("repair", path, "--json").json["given_up"] == 1
    assert cli("list", path).err == ""
    assert made_up(0).template[200:216] not in path.read_bytes()


def test_one_wrong_byte_in_a_head_is_put_right(cli, engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada-lovelace", made_up(0))
    path.write_bytes(path.read_bytes().replace(b"ada-lovelace", b"ada-lovelacy"))
    assert cli("list", path).out == "ada-lovelace  1 picture, damaged\n"
    assert not Gallery.open(path).verify("ada-lovelace", made_up(0))
    assert cli("repair", path, "--json").json == {"given_up": 0, "damaged": []}
    assert Gallery.open(path).verify("ada-lovelace", made_up(0))


def test_a_file_that_was_cut_short_is_salvaged(cli, engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        for i in range(60):
            gallery.enroll(f"p{i:02}", made_up(i))
    # Half of the third segment's bodies go, and all of the fourth segment.
    path.write_bytes(path.read_bytes()[: -192 * 1024])
    refused = cli("list", path)
    assert refused.status == 4 and "pmlt repair" in refused.err
    assert cli("repair", path).status == 0
    with Gallery.open(path) as gallery:
        named = [gallery.identify(made_up(i)).person for i in range(60)]
        assert all(name in (f"p{i:02}", None) for i, name in enumerate(named))
        assert all(named[:17]) and not all(named)
        gallery.enroll("new", made_up(99))
