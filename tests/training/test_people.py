from dataclasses import replace

import pytest

import pmlt
from pmlt.training import people


@pytest.fixture(scope="module")
def rows(face_set):
    """Two pictures each of 40 people."""
    chosen = [row for row in face_set("essex") if row.person < "e040"]
    return [replace(row, role="") for n, row in enumerate(chosen) if n % 5 < 2]


def names(rows):
    return {row.person for row in rows}


def test_nobody_is_on_both_sides(rows):
    divided = people.split(rows)
    assert len(names(divided.calibration)) >= people.FEWEST_TO_CALIBRATE
    assert not names(divided.fit) & names(divided.calibration)
    assert len(divided.fit) + len(divided.calibration) == len(rows)


def test_one_calibrate_row_keeps_its_person_out_of_the_fit(rows):
    person = people.split(rows).fit[0].person
    first = next(row for row in rows if row.person == person)
    divided = people.split(
        [replace(row, role="calibrate") if row is first else row for row in rows]
    )
    assert person in names(divided.calibration) - names(divided.fit)


def test_enroll_and_probe_rows_are_never_used(rows, face_set):
    divided = people.split([*rows, *face_set("orl")])
    assert names(divided.fit + divided.calibration) == names(rows)
    with pytest.raises(pmlt.BadInput, match="never trained on"):
        people.split(face_set("orl"))


def test_too_few_people_are_told_what_is_missing(rows):
    with pytest.raises(pmlt.BadInput, match=r"at least 16 people with two or more .* there are 15"):
        people.split(rows[:31])


def test_missing_landmarks_are_found_and_a_broken_picture_is_listed(rows, tmp_path):
    broken = tmp_path / "broken.jpg"
    broken.write_text("not a picture")
    divided = people.split(
        [replace(rows[0], path=broken), replace(rows[1], landmarks=None), *rows[2:]]
    )
    assert [entry.path for entry in divided.left_out] == [broken]
    found = next(row for row in divided.fit + divided.calibration if row.path == rows[1].path)
    assert abs(found.landmarks - rows[1].landmarks).max() < 10
