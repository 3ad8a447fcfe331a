import os
import random
import resource
import shutil
import signal
import stat
import time

import numpy as np
import pytest

import pmlt
from pmlt import Gallery, signing
from pmlt.gallery import Enrolment
from pmlt.modelfile.container import pack, unpack

KEY = bytes(range(32))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_child(work):
    """Gives the child's process id. It exits with 0 only if `work` returns."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    return child


def pieces(face):
    return [face.template[at : at + 16] for at in (0, 112, 128, 4000, len(face.template) - 16)]


def test_the_file_is_private_and_never_overwritten(engine, path, refusal):
    mask = os.umask(0)
    try:
        Gallery.create(path, engine).close()
    finally:
        os.umask(mask)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert refusal(Gallery.create, path, engine) == "exists"
    assert refusal(Gallery.create, path.with_name("b"), engine, keep_crops=True) == "secret_needed"
    assert refusal(Gallery.create, path.parent / "no" / "b", engine) == "bad_argument"
    assert list(path.parent.iterdir()) == [path]


def test_enrolling_changes_only_a_record(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        for i in range(40):
            before, inode = np.fromfile(path, np.uint8), path.stat().st_ino
            gallery.enroll(f"p{i}", made_up(i))
            after = np.fromfile(path, np.uint8)
            assert np.count_nonzero(before != after[: len(before)]) < 8192
            assert path.stat().st_ino == inode


def test_removing_erases_the_bytes(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        for i in range(60):
            key = "leaver" if i % 20 == 0 else f"p{i}"
            gallery.enroll(key, made_up(i), force=True, data=f"name of {key}")
        secrets = [b"leaver", *(piece for i in (0, 20, 40) for piece in pieces(made_up(i)))]
        assert all(secret in path.read_bytes() for secret in secrets)
        gallery.remove("leaver")
        assert not any(secret in path.read_bytes() for secret in secrets)
        for i in range(60):
            assert gallery.identify(made_up(i)).person == (f"p{i}" if i % 20 else None)


def test_kill_9_loses_nothing_acknowledged(engine, made_up, path):
    Gallery.create(path, engine).close()
    faces = [made_up(i) for i in range(50)]
    present, absent = set(), set()
    for turn in range(25):
        reading, writing = os.pipe()

        def work(turn=turn, writing=writing):
            with Gallery.open(path) as gallery:
                for i in range(10**6):
                    gallery.enroll(f"<{turn}.{i}>", faces[i % 50], force=True)
                    if i % 3 == 0:
                        gallery.remove(f"<{turn}.{i}>")
                    os.write(writing, f"{i} ".encode())

        child = in_child(work)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            heard = pipe.read(1)
            time.sleep(random.Random(turn).uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            for i in map(int, (heard + pipe.read()).split()):
                (present if i % 3 else absent).add(f"<{turn}.{i}>")
        with Gallery.open(path) as gallery:
            summary, people = gallery.inspect(), set(gallery.people)
        assert summary.damaged == summary.unreadable == 0
        assert present <= people and not absent & people
        assert len(people - present) <= turn + 1


def test_a_full_disk_refuses_cleanly_and_still_removes(engine, made_up, path, refusal):
    Gallery.create(path, engine).close()

    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 200_000,) * 2)
        with Gallery.open(path) as gallery:
            with pytest.raises(pmlt.StorageError) as caught:
                for i in range(100):
                    gallery.enroll(f"p{i}", made_up(i))
            assert caught.value.reason == "store_full" and len(gallery.people) == i == 34
            gallery.remove("p0")
            assert refusal(gallery.enroll, "two", map(made_up, (80, 81)), True) == "store_full"
            gallery.enroll("one", made_up(80))

    assert os.waitpid(in_child(work), 0)[1] == 0
    with Gallery.open(path) as gallery:
        assert set(gallery.people) == {"one", *(f"p{i}" for i in range(1, 34))}
        gallery.enroll("more", map(made_up, range(200, 240)), force=True)
        assert gallery.inspect().damaged == 0


def test_processes_enrol_at_once_and_readers_follow(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("leaver", made_up(999))

        def work(own, start):
            for i in range(start, 90, 3):
                own.enroll(f"p{i}", made_up(i))
            if start == 0:
                own.remove("leaver")

        # The last one uses the object that it inherited.
        children = [in_child(lambda s=s: work(Gallery.open(path), s)) for s in (0, 1)]
        children.append(in_child(lambda: work(gallery, 2)))
        for i in range(100, 120):
            gallery.enroll(f"p{i}", made_up(i))
            assert gallery.identify(made_up(100)).person == "p100"
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
        assert not gallery.verify("leaver", made_up(999))
        assert set(gallery.people) == {f"p{i}" for i in [*range(90), *range(100, 120)]}
        assert gallery.inspect().damaged == 0


def test_a_replaced_file_stops_deciding(engine, made_up, path, refusal):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada", made_up(0))
        Gallery.create(path.with_name("new"), engine).close()
        path.with_name("new").replace(path)
        assert refusal(gallery.verify, "ada", made_up(0)) == "file_replaced"
        assert refusal(gallery.enroll, "bob", made_up(1)) == "file_replaced"


def test_a_copy_over_the_open_file_is_noticed(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada", made_up(0))
        shutil.copy(path, copy := path.with_name("copy"))
        gallery.enroll("bob", made_up(1))
        Gallery.open(copy).enroll("eve", made_up(2))
        shutil.copyfile(copy, path)
        assert gallery.people == ["ada", "eve"]


def test_a_link_is_followed_but_never_created_through(engine, made_up, path, refusal):
    (link := path.with_name("link")).symlink_to(path)
    assert refusal(Gallery.create, link, engine) == "exists" and not path.exists()
    with Gallery.create(path, engine) as gallery:
        Gallery.open(link).enroll("ada", made_up(0))
        assert gallery.people == ["ada"] and link.is_symlink()
        assert refusal(gallery.export_records, link) in ("exists", "bad_argument")


def test_what_interrupted_growth_left_is_erased(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        gallery.enroll("ada", made_up(0))
    with path.open("ab") as file:
        file.write(made_up(0).template)
    Gallery.open(path).remove("ada")
    assert not any(piece in path.read_bytes() for piece in pieces(made_up(0)))


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "sealed"])
def test_a_flipped_byte_before_the_store_is_harmless_or_refused(engine, made_up, path, key):
    with Gallery.create(path, engine, key=key) as gallery:
        gallery.enroll("ada", made_up(0))
    refused = []
    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(file.read(160)):
            os.pwrite(file.fileno(), bytes([byte ^ 0x41]), at)
            try:
                with Gallery.open(path, key=key) as gallery:
                    assert gallery.verify("ada", made_up(0)) and not gallery.identify(made_up(1))
            except pmlt.BadModel:
                refused.append(at)
                assert Gallery.open(path, engine, key=key).verify("ada", made_up(0))
            os.pwrite(file.fileno(), bytes([byte]), at)
    assert refused == [*(range(64, 104) if key else ()), *range(128, 160)]


@pytest.mark.parametrize("victim", [0, 15, 29])
@pytest.mark.parametrize("filling", [b"\0", b"\x5a", b"\xff"])
def test_a_wiped_slot_spares_the_rest_of_its_transaction(engine, made_up, path, victim, filling):
    keys = [f"<{i:02}>" for i in range(30)]
    with Gallery.create(path, engine) as gallery:
        gallery.enroll_many([Enrolment(key, [made_up(i)]) for i, key in enumerate(keys)])
    contents = path.read_bytes()
    slot = contents.rindex(keys.pop(victim).encode() + bytes(60)) - 52
    path.write_bytes(contents[:slot] + filling * 328 + contents[slot + 328 :])
    with Gallery.open(path) as gallery:
        # A segment's last slot that is wholly blank looks as if it had never been written.
        reported = 0 if (victim, filling) == (29, b"\xff") else 1
        assert gallery.people == keys and gallery.inspect().unreadable == reported
        gallery.remove(keys.pop())
        assert not any(piece in path.read_bytes() for piece in pieces(made_up(victim)))
    assert Gallery.open(path).people == keys


def test_damage_is_reported_never_matched_and_mended(engine, made_up, path):
    with Gallery.create(path, engine) as gallery:
        for i, key in enumerate(["ada", "bob"]):
            gallery.enroll(key, made_up(i))
        with path.open("r+b") as file:
            file.seek(path.read_bytes().index(made_up(0).template[3000:3016]))
            file.write(b"\x7f")
        decision = gallery.verify("ada", made_up(0))
        assert (decision.accepted, decision.reason, decision.damaged) == (
            False,
            "record_damaged",
            1,
        )
        assert not gallery.identify(made_up(0)) and gallery.verify("bob", made_up(1))
        assert gallery.scores(made_up(0))[0, 0] == -np.inf
        assert gallery.inspect().damaged == 1
        assert [person.damaged for person in gallery.listing()] == [True, False]
        assert gallery.export_records(path.with_name("records")).damaged == 1
        gallery.enroll("ada", made_up(2))
        assert gallery.inspect().damaged == 0 and gallery.person("ada").pictures == 1


def test_other_files_are_refused_and_left_alone(engine, made_up, path, refusal):
    with Gallery.create(path, engine) as gallery:
        for i in range(40):
            gallery.enroll(f"p{i}", made_up(i))
    whole = path.read_bytes()
    for contents, reason in [
        (b"", "no_gallery"),
        (b"path,person\n" * 1000, "no_gallery"),
        (engine.file, "no_gallery"),
        (whole[:1000], "store_damaged"),
        (whole[:-1], "store_damaged"),
        (whole[: -128 * 1024], "store_damaged"),
        (whole[:12] + b"\1\2\3" + whole[15:], "store_damaged"),
        (whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], "model_damaged"),
    ]:
        path.write_bytes(contents)
        assert refusal(Gallery.open, path) == reason
        assert path.read_bytes() == contents
    assert len(Gallery.open(path, engine).people) == 40
    assert refusal(Gallery.open, path.parent) == refusal(Gallery.open, "a\0") == "no_gallery"


def test_the_file_carries_its_model(engine, other_model, path, refusal):
    Gallery.create(path, other_model).close()
    assert Gallery.open(path).engine.file == other_model.read_bytes()
    assert refusal(Gallery.open, path, engine) == "other_model"
    retitled = pack({**unpack(other_model.read_bytes()), "INFO": b'{"name": "better"}'})
    assert Gallery.open(path, retitled).engine.info["name"] == "better"


def test_trust_applies_to_the_model_inside(engine, path, refusal):
    secret = path.with_name("secret")
    trust = pmlt.Trust([signing.make_keys(secret, path.with_name("public"))])
    Gallery.create(path, engine).close()
    assert refusal(Gallery.open, path, trust=trust) == "model_unsigned"
    assert refusal(Gallery.open, path, engine, trust=trust) == "model_unsigned"
    Gallery.create(path.with_name("b"), signing.sign(engine.file, secret, 1), trust=trust).close()
    assert Gallery.open(path.with_name("b"), trust=trust).people == []


def test_a_key_hides_everything_personal(engine, made_up, path, refusal):
    face = made_up(0)
    with Gallery.create(path, engine, key=KEY, keep_crops=True) as gallery:
        gallery.enroll("ada-lovelace", face, data="Countess")
        gallery.export_records(path.with_name("records"), crops=True)
        stolen = path.read_bytes() + path.with_name("records").read_bytes() + gallery.image(1 << 16)
    for secret in [b"ada-lovelace", b"Countess", face.crop.tobytes()[:16], *pieces(face)]:
        assert secret not in stolen
    assert refusal(Gallery.open, path) == "secret_needed"
    assert refusal(Gallery.open, path, key=bytes(32)) == "wrong_secret"
    with Gallery.open(path, key=KEY) as gallery:
        assert gallery.identify(face).data == "Countess"
        assert np.array_equal(gallery.crops("ada-lovelace")[0], face.crop)
    Gallery.create(path.with_name("plain"), engine).close()
    assert refusal(Gallery.open, path.with_name("plain"), key=KEY) == "not_sealed"
