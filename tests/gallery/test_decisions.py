import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image, ImageFilter

import pmlt
from pmlt import Gallery
from pmlt.gallery.enrolment import Enrolment, request_for


def filled(engine, people, **options):
    gallery = Gallery.in_memory(engine, **options)
    for person, faces in people:
        gallery.enroll(person, faces, force=True)
    return gallery


@pytest.fixture
def staff(engine, orl):
    """The first half of the people, with one picture each."""
    return filled(engine, [(person, orl[person][:1]) for person in sorted(orl)[:20]])


def test_scores_are_the_engines_best_against_the_site(engine, orl):
    people = {person: orl[person][: 1 + i % 3] for i, person in enumerate(sorted(orl)[:12])}
    gallery = filled(engine, people.items())
    probes = [faces[5] for faces in orl.values()]
    site = [min(faces, key=lambda face: face.template[:128]) for faces in people.values()]
    assert np.all(gallery.scores(probes)[:, ::3] == engine.score(probes, site, site)[:, ::3])

    gallery.calibrate(dict(list(orl.items())[20:]))
    site = [min(faces, key=lambda face: face.template[:128]) for faces in list(orl.values())[20:]]
    expected = np.stack([engine.score(probes, own, site).max(1) for own in people.values()], 1)
    assert gallery.people == list(people)
    assert np.array_equal(gallery.scores(probes), expected)
    for probe, row in zip(probes, expected, strict=True):
        for (person, own), score in zip(people.items(), row, strict=True):
            decision = gallery.verify(person, probe, far=1e-3)
            assert decision.score == score
            assert decision.threshold == pytest.approx(3 + math.log10(len(own)), abs=1e-3)
            assert decision.threshold == gallery.threshold(1e-3, person=person).score
            assert bool(decision) == (score >= decision.threshold) == (decision.margin >= 0)
            assert decision.person == (person if decision else None)


def test_identify_names_owners_and_shares_its_rate(staff, orl):
    named = 0
    for person, faces in orl.items():
        for face in faces[1:4]:
            decision = staff.identify(face, far=1e-3)
            assert decision.threshold == pytest.approx(math.log10(20 / 1e-3), abs=1e-3)
            assert decision.threshold == staff.threshold(1e-3, search=True).score
            assert decision.person in (person, None)
            assert decision.reason == ("ok" if decision else "no_match")
            if decision:
                assert decision.score == staff.verify(person, face).score
                named += 1
    assert named >= 20


def test_a_search_finds_each_of_many(engine, made_up):
    gallery = filled(engine, [(f"p{i}", made_up(i)) for i in range(600)])
    assert all(gallery.identify(made_up(i)).person == f"p{i}" for i in range(0, 600, 7))


def test_order_and_removed_people_leave_no_trace(engine, orl):
    people = [(person, orl[person][:2]) for person in sorted(orl)[:8]]
    first = filled(engine, people[:6])
    second = filled(engine, [(person, faces[::-1]) for person, faces in people[::-1]])
    assert first.digest() != second.digest()
    for person, _ in people[6:]:
        second.remove(person)
    probes = [faces[4] for faces in orl.values()]
    assert np.array_equal(first.scores(probes), second.scores(probes))
    assert first.digest() == second.digest()


def test_a_frozen_site_makes_doors_decide_alike(engine, orl, tmp_path):
    names = sorted(orl)
    one, two = (filled(engine, [(p, orl[p][0]) for p in some]) for some in (names[:3], names[:9]))
    probe = orl[names[0]][1]
    adapted = one.verify(names[0], probe).score
    assert adapted != two.verify(names[0], probe).score
    empty = Gallery.in_memory(engine)
    empty.calibrate({person: orl[person][0] for person in names[20:]})
    empty.export_records(tmp_path / "site")
    assert all(door.import_records(tmp_path / "site").site for door in (one, two))
    assert one.verify(names[0], probe).score == two.verify(names[0], probe).score != adapted
    one.adapt()
    one.import_records(tmp_path / "site")
    assert one.verify(names[0], probe).score == adapted
    two.calibrate()
    frozen = two.verify(names[0], probe).score
    two.enroll("new", orl[names[30]][0], force=True)
    assert two.verify(names[0], probe).score == frozen and two.summary().site_people == 9


def test_codes_only_has_its_own_scores(engine, orl):
    people = [(person, faces[0]) for person, faces in orl.items()]
    codes, maps = filled(engine, people, codes_only=True), filled(engine, people)
    probes = [faces[1] for faces in orl.values()]
    own = [face for _, face in people]
    raw, scores = engine.raw_scores(probes, own, own, code_only=True), codes.scores(probes)
    assert np.all(np.diff(scores.ravel()[raw.ravel().argsort()]) >= 0)
    assert not np.array_equal(scores, maps.scores(probes))
    assert codes.digest() == maps.digest()


def test_enrolment_refuses_duplicates_and_impostors(staff, orl, refusal):
    before = staff.digest()
    with pytest.raises(pmlt.Refused, match="matches 's03'"):
        staff.enroll("twin", orl["s03"][0])
    assert refusal(staff.enroll, "s01", orl["s33"][0]) == "not_owner"
    assert refusal(staff.enroll, "s01", orl["s33"][0], replace=True) == "not_owner"
    assert refusal(staff.enroll, "new", [orl["s33"][0], orl["s24"][0]]) == "not_owner"
    assert staff.digest() == before
    staff.enroll("new", [orl["s33"][0], orl["s33"][2]])
    staff.enroll("twin", orl["s03"][0], force=True)
    assert {"new", "twin"} < set(staff.people)


def test_enrolment_is_stricter_about_quality(engine, face_set):
    row = face_set("london")[0]
    picture = Image.open(row.path)
    for radius in np.arange(1, 12, 0.25).tolist():
        face = engine.extract(picture.filter(ImageFilter.GaussianBlur(radius)), row.landmarks)
        if face.quality.enrolment != "ok":
            break
    gallery = Gallery.in_memory(engine)
    with pytest.raises(pmlt.NoUsableFace) as caught:
        gallery.enroll("ada", face)
    assert caught.value.reason == face.quality.enrolment
    gallery.enroll("ada", face, force=True)
    assert gallery.pictures("ada")[0].quality == face.quality.overall


def test_pictures_are_added_listed_and_replaced(engine, made_up, refusal):
    start = datetime.now(UTC).replace(microsecond=0)
    gallery = filled(engine, [("ada", [made_up(0), made_up(1), made_up(0)]), ("ada", made_up(1))])
    dates = [picture.date for picture in gallery.pictures("ada")]
    assert len(dates) == 2 and start <= dates[0] <= datetime.now(UTC)

    def held():
        return [i for i in range(5) if gallery.verify("ada", made_up(i), far=1e-6)]

    gallery.enroll("ada", made_up(2), force=True, replace=0, data="Ada L.")
    assert held() == [1, 2]
    gallery.enroll("ada", [], replace=1)
    assert held() == [1]
    assert refusal(gallery.enroll, "ada", [], replace=0) == "bad_argument"
    assert refusal(gallery.enroll, "ada", made_up(3), force=True, replace=1) == "bad_argument"
    gallery.enroll("ada", [made_up(3), made_up(4)], force=True, replace=True)
    assert held() == [3, 4]
    assert gallery.identify(made_up(3)).data == "Ada L."
    gallery.enroll("ada", map(made_up, range(10, 263)), force=True)
    assert refusal(gallery.enroll, "ada", made_up(0), force=True) == "too_many_pictures"
    assert gallery.person("ada").pictures == 255


def test_keys_are_any_short_text(engine, made_up, refusal):
    keys = ["Zoe\u0301", "张伟", "A", "a", "../x", " ", "k" * 64, "\udcff"]
    gallery = filled(engine, [(key, made_up(i)) for i, key in enumerate(keys)])
    assert [gallery.identify(made_up(i)).person for i in range(8)] == ["Zo\xe9", *keys[1:]]
    assert gallery.verify("Zo\xe9", made_up(0))
    for key in ("", "a\0b", "k" * 65, "张" * 22, "\ud800", None, 7, "e" * 10**7):
        assert refusal(gallery.enroll, key, made_up(9)) == "bad_key"
        assert refusal(gallery.verify, key, made_up(9)) == "bad_key"
    assert refusal(gallery.enroll, "b", made_up(9), data="x" * 65) == "data_too_long"


def test_a_key_that_firmware_did_not_normalise_can_be_removed(engine, made_up):
    gallery, key = Gallery.in_memory(engine), "Zoe\u0301"
    request = request_for(Enrolment(key, [made_up(0)]), key.encode())
    assert gallery._native().enroll([request], False, False) == []
    assert gallery.people == [key] and key in gallery and gallery.verify(key, made_up(0))
    gallery.remove(key)
    assert gallery.people == [] and key not in gallery


def test_many_are_enrolled_past_the_refused_faces(engine, made_up):
    gallery = filled(engine, [("ada", made_up(0))])
    refusals = gallery.enroll_many(
        [
            Enrolment("bob", [made_up(0), made_up(1), made_up(2), made_up(2), made_up(1)]),
            Enrolment("eve", [made_up(1)]),
            Enrolment("nobody", [], "data"),
        ]
    )
    assert [(number, at, error.reason) for number, at, error in refusals] == [
        (0, 0, "matches_other"),
        (0, 2, "not_owner"),
        (0, 3, "not_owner"),
        (1, 0, "matches_other"),
        (2, None, "unknown_person"),
    ]
    assert [person[::2] for person in gallery.listing()] == [("ada", 1), ("bob", 1)]


def test_bad_calls_keep_the_door_shut(engine, made_up, other_model, refusal):
    gallery = Gallery.in_memory(engine)
    assert not gallery.identify(made_up(0)) and gallery.scores(made_up(0)).shape == (1, 0)
    gallery.enroll("ada", [made_up(0), made_up(1)], force=True)
    assert gallery.verify("bob", made_up(0)).reason == "unknown_person"
    assert refusal(gallery.remove, "bob") == "unknown_person"
    for far in (0, 0.5, math.nan, "0.01", 1e-9):
        assert refusal(gallery.verify, "ada", made_up(0), far) == "rate_out_of_range"
        assert refusal(gallery.identify, made_up(0), far) == "rate_out_of_range"
    assert gallery.identify(made_up(0), 2e-9).extrapolated
    assert not gallery.identify(made_up(0), 0.1).extrapolated
    other = Gallery.in_memory(other_model)
    assert refusal(other.enroll, "ada", made_up(0), force=True) == "other_model"
    assert refusal(other.identify, made_up(0)) == refusal(other.scores, made_up(0)) == "other_model"
    assert refusal(gallery.verify, "ada", "ada.jpg") == "bad_argument"
    assert refusal(gallery.enroll, "bob", []) == "bad_argument"
    gallery.close()
    assert refusal(gallery.verify, "ada", made_up(0)) == "closed"


@pytest.mark.parametrize("claim", ["p0", None])
def test_an_attempt_is_bounded_and_can_be_vetoed(engine, made_up, refusal, claim):
    gallery = filled(engine, [(f"p{i}", made_up(i)) for i in range(10)])
    owner, stranger = made_up(0), made_up(99)

    attempt = gallery.attempt(claim, 1e-4, frames=3)
    assert not attempt.decision and attempt.add(None).reason == "no_face"
    threshold = 4 + math.log10(3 if claim else 30)
    assert attempt.add(stranger).threshold == pytest.approx(threshold, abs=1e-3)
    assert not attempt.done and attempt.add(owner).person == "p0" and attempt.done
    attempt.liveness(False)
    attempt.liveness(True)
    assert (attempt.decision.reason, attempt.decision.person) == ("not_live", None)

    attempt = gallery.attempt(claim, frames=2)
    assert not any(map(attempt.add, (stranger, None, owner)))
    assert attempt.done and attempt.decision.reason == "no_match"

    attempt = gallery.attempt(claim, needs_liveness=True)
    assert attempt.add(owner).reason == "awaiting_liveness" and not attempt.done
    assert not attempt
    attempt.liveness(np.True_)
    assert attempt and attempt.done and attempt.decision.person == "p0"
    assert refusal(attempt.liveness, 0.02) == "bad_argument" and not attempt


def test_threads_search_while_one_enrols(engine, made_up, path):
    with Gallery.create(path, engine, key=bytes(32)) as gallery, ThreadPoolExecutor(4) as pool:
        gallery.enroll("ada", made_up(0))

        def search(_):
            return gallery.identify(made_up(0)).person

        found = pool.map(search, range(200))
        for i in range(1, 11):
            gallery.enroll("bob", made_up(i), force=True)
            gallery.remove("bob")
        assert set(found) == {"ada"}
