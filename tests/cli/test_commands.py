import shutil

import pytest
from PIL import Image

import pmlt
from pmlt import demo, signing


@pytest.fixture
def orl(shared):
    return shared / "faces/orl"


def test_compare_decides_as_a_gallery_of_one(cli, engine, orl, tmp_path):
    reference = orl / "s05/01.png"
    with pmlt.Gallery.create(tmp_path / "one.gallery") as gallery:
        gallery.enroll("ada", [engine.extract(reference)], force=True)
        for name, status in (("s05/02.png", 0), ("s06/02.png", 1)):
            decision = gallery.verify("ada", engine.extract(orl / name), far=0.01)
            done = cli("compare", reference, orl / name, "--far", "0.01", "--json")
            assert (done.status, done.json["accepted"]) == (status, status == 0)
            assert (done.json["score"], done.json["threshold"]) == (
                decision.score,
                decision.threshold,
            )


def test_compare_uses_supplied_landmarks(cli, engine, orl, face_set):
    rows = face_set("orl")[:2]
    first, second = (engine.extract(row.path, row.landmarks) for row in rows)
    done = cli("compare", rows[0].path, rows[1].path, "--landmarks", orl / "faces.csv", "--json")
    assert done.json["score"] == engine.score(second, first, site=first).item()


def test_compare_refuses_what_is_no_face(cli, tmp_path):
    blank, text = tmp_path / "blank.png", tmp_path / "text.png"
    Image.new("L", (200, 200), 128).save(blank)
    text.write_text("no picture")
    assert cli("compare", blank, blank).status == 3
    assert "--smallest-face" in cli("compare", blank, blank).err
    assert cli("compare", text, text).status == 2
    assert cli("compare", blank, blank, "--far", "5").status == 2
    Image.new("L", (8, 8)).save(tmp_path / "photo.jpg")
    assert "not replaced" in cli("compare", blank, blank, "--plot", tmp_path / "photo.jpg").err


def test_info_gives_the_terms_of_a_model_and_of_a_gallery(cli, engine, tmp_path):
    assert engine.info["terms"] in cli("info").out
    pmlt.Gallery.create(tmp_path / "g").close()
    gallery = cli("info", tmp_path / "g", "--json").json
    assert (gallery["kind"], gallery["people"]) == ("gallery", 0)
    assert gallery["model"] | {"kind": "model"} == cli("info", "--json").json
    (tmp_path / "text").write_text("neither of the two\n" * 9)
    assert cli("info", tmp_path / "text").status == 2


def test_info_says_whether_it_checked_the_signature(cli, engine, tmp_path):
    secret, public, model = (tmp_path / name for name in ("secret", "public", "model"))
    signing.make_keys(secret, public)
    model.write_bytes(signing.sign(engine.file, secret, 7))
    assert "not checked" in cli("info", model).out
    assert cli("info", model, "--trust", public, "--json").json["signature"]["checked"]
    assert cli("info", "--trust", public).status == 2
    assert cli("info", model, "--trust", public, "--oldest-revision", "8").status == 2
    assert cli("info", model, "--oldest-revision", "1").status == 2


def test_the_demo(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "cache", lambda: tmp_path)
    done = cli("demo", "--json")
    if done.json.get("reason") == "download_failed":
        pytest.skip("needs a package index")
    figures = done.json
    owners, strangers = figures["owners_accepted"], figures["strangers_named"]
    assert figures["pictures"] == 248
    assert (
        0
        <= 248 - figures["enrolled"] - owners["trials"] - strangers["trials"]
        <= figures["unusable"]
    )
    assert owners["events"] > 0.8 * owners["trials"]
    assert figures["strangers_accepted"]["events"] < 0.002 * figures["strangers_accepted"]["trials"]

    shutil.rmtree(tmp_path / "orl")
    (tmp_path / "other.whl").write_bytes(b"another file")
    assert "SHA-256" in cli("demo", "--wheel", tmp_path / "other.whl").err
    assert not (tmp_path / "orl").exists()
