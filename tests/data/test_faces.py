import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pmlt
from pmlt.data.faces import read_faces
from pmlt.data.tables import LandmarkTable

HEADER = "path,person,role,condition,left_eye_x,left_eye_y,right_eye_x,right_eye_y,nose_x,nose_y"
CLEAN = f"""{HEADER}
a/1.png,Zoë,enroll,,26.4,53.4,1060.25,51.9,43.5,73.2
a/2.png,007,probe,side light,,,,,,
"""
EXPECTED = [
    ("a/1.png", "Zoë", "enroll", "", [[26.4, 53.4], [1060.25, 51.9], [43.5, 73.2]]),
    ("a/2.png", "007", "probe", "side light", None),
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",").replace(",png", ".png")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("1.png", "2.png"):
        Image.new("L", (8, 8)).save(tmp_path / "a" / name)
    return tmp_path


def read(folder, text):
    (folder / "faces.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [
        (
            str(row.path.relative_to(folder)),
            row.person,
            row.role,
            row.condition,
            None if row.landmarks is None else row.landmarks.tolist(),
        )
        for row in read_faces(folder).rows
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1060,25", "1.060,25"),
        SEMICOLONS.replace("1060,25", "1\u202f060,25"),
        CLEAN.replace("1060.25", '"1,060.25"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "Staff, second floor\n\n" + CLEAN,
        CLEAN.replace(HEADER, HEADER.replace("_", " ").title()).replace("enroll", "Enrol"),
        CLEAN.replace("a/", "a\\"),
        CLEAN.replace(",,,,,,", ""),
        CLEAN + HEADER,
        CLEAN.replace("side light", "side \xa0light").replace("007", "007\xa0"),
        unicodedata.normalize("NFD", CLEAN),
    ],
    ids=range(17),
)
def test_tables_as_people_save_them(folder, text):
    assert read(folder, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("person", "name"), "path, person"),
        (CLEAN.replace("condition", "person"), "two columns are named person"),
        (CLEAN.replace("probe", "test"), "line 3: the role is 'test'"),
        (CLEAN.replace("007", ""), "line 3: the person is empty"),
        (CLEAN.replace("26.4", ""), "line 2: left_eye_x is missing"),
        (CLEAN.replace("26.4", "nan"), "line 2: left_eye_x is 'nan'"),
        (CLEAN.replace("26.4", "26,4"), "line 2: more cells than columns"),
        (CLEAN.replace("1060.25", '"1,060"'), "line 2: right_eye_x is 1,060"),
        (CLEAN.replace("Zoë", '"Zoë'), "quote"),
        (CLEAN.replace("007", "ZOË"), "line 3: 'ZOË' and 'Zoë' of line 2 differ only in letter"),
        (HEADER, "no pictures"),
    ],
    ids=range(13),
)
def test_bad_tables_name_the_cause(folder, text, cause):
    with pytest.raises(pmlt.BadInput, match=cause):
        read(folder, text)


def test_letter_case_and_accents_of_names(folder):
    (folder / "a/1.png").rename(folder / "a" / unicodedata.normalize("NFD", "é.png"))
    (folder / "Faces.CSV").write_text("path,person,condition\na/é.png,b,Night\na/2.png,b,night")
    assert [(row.person, row.condition) for row in read_faces(folder).rows] == [("b", "Night")] * 2


def test_landmarks_for_a_folder(folder):
    (folder / "points.csv").write_text(CLEAN)
    first, second = read_faces(folder, landmarks=folder / "points.csv").rows
    assert (first.landmarks.tolist(), second.landmarks) == (EXPECTED[0][4], None)
    (folder / "a/points.csv").write_text(CLEAN)
    with pytest.raises(pmlt.BadInput, match="relative to the table"):
        read_faces(folder, landmarks=folder / "a/points.csv")


def test_a_missing_picture_is_listed(folder):
    (folder / "list.csv").write_text(f"path,person\n{folder}/a/1.png,a\ngone.png,b\n")
    faces = read_faces(folder / "list.csv")
    assert [row.path for row in faces.rows] == [folder / "a/1.png"]
    assert [entry.path.name for entry in faces.left_out] == ["gone.png"]


def test_folders_go_on_past_clutter(folder):
    (folder / "b/2024").mkdir(parents=True)
    Image.new("L", (8, 8)).save(folder / "b/2024/scan", "PNG")
    clutter = [".DS_Store", "loose.png", "a/Thumbs.db", "a/._1.png", "b/notes.txt"]
    for name in clutter:
        (folder / name).write_text("clutter")
    (folder / "empty").mkdir()
    (folder / "a/up").symlink_to(folder)
    (folder / "a/self").symlink_to("self")
    faces = read_faces(folder)
    assert [(row.person, row.path.name) for row in faces.rows] == [
        ("a", "1.png"),
        ("a", "2.png"),
        ("b", "scan"),
    ]
    assert {entry.path for entry in faces.left_out} == {
        folder / name for name in [*clutter, "empty", "a/up", "a/self"]
    }


def test_a_flat_folder_is_explained(folder):
    with pytest.raises(pmlt.BadInput, match="one subfolder a person"):
        read_faces(folder / "a")


def test_landmarks_are_found_by_any_spelling_of_the_path(folder, monkeypatch):
    (folder / "points.csv").write_text(CLEAN)
    (folder / "link").symlink_to("a")
    monkeypatch.chdir(folder / "a")
    table = LandmarkTable(Path("../points.csv"))
    for path in ("1.png", "../link/1.png", folder / "a/1.png"):
        assert np.array_equal(table.get(Path(path)), EXPECTED[0][4])
    assert table.get(Path("2.png")) is None
    assert table.get(Path("../1.png")) is None


def test_two_sets_of_points_for_one_picture(folder):
    (folder / "points.csv").write_text(CLEAN + "a/1.png,b,,,1,2,3,4,5,6\n")
    with pytest.raises(pmlt.BadInput, match="line 4: line 2 has other points"):
        LandmarkTable(folder / "points.csv").get(folder / "a/1.png")
