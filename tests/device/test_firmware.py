import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pmlt
from pmlt.device import check, emulator
from pmlt.device.firmware import Door, Visit
from pmlt.modelfile.container import pack, unpack
from tests.device.budgets import BUDGETS

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
BLANK = np.full((240, 320), 128, np.uint8)


@pytest.fixture(scope="module", params=BUDGETS)
def door(request, core, engine, tmp_path_factory):
    core(request.param)
    built = Door(engine, request.param, tmp_path_factory.mktemp("door"), WARNINGS)
    built.limits = BUDGETS[request.param]
    return built


def test_it_links_no_floating_point_and_no_heap(door):
    symbols = subprocess.check_output(["arm-none-eabi-nm", door.program], text=True)
    assert " reset\n" in symbols
    assert not re.findall(r"__aeabi_(?:c?[fd][a-z2]+|u?[il]2[fd])\b|malloc|_sbrk|__cxa_", symbols)


def test_it_enrols_restarts_and_identifies_within_its_budgets(door, engine, portraits):
    (ada, ada_again), (bob, bob_again), (eve, eve_again), (_, stranger) = portraits
    enrolments = [Visit("enroll", "Ädä", [BLANK, ada]), Visit("enroll", "bob", [bob])]
    first = door.run([*enrolments, Visit("enroll", "twin", [ada_again])])
    assert [event.reason for event in first] == ["ok", "ok", "ok", "matches_other"]

    reception = pmlt.Gallery.in_memory(engine)
    reception.enroll("eve", engine.extract(eve))
    reception.export_records(door.folder / "records")
    points = engine.extract(bob_again).landmarks
    events = door.run(
        [
            Visit("import"),
            Visit("identify", "", [BLANK, ada_again]),
            Visit("verify", "bob", [bob_again], points),
            Visit("identify", "", [eve_again]),
            Visit("identify", "", [stranger]),
            Visit("verify", "bob", [ada_again]),
            Visit("identify", "", [ada_again], live=False),
        ]
    )
    decisions = [event for event in events if event.what == "decision"]
    assert [event.person for event in decisions] == ["Ädä", "bob", "eve", "", "", ""]
    assert [event.reason for event in decisions[3:]] == ["no_match", "no_match", "not_live"]
    assert sum(event.what == "unlock" for event in events) == 3
    with pmlt.Gallery.open(door.gallery, engine) as read_back:
        for event, picture in zip(decisions, [ada_again, bob_again, eve_again], strict=False):
            assert event.score == read_back.identify(engine.extract(picture)).score * 65536

    last = door.run([Visit("remove", "bob"), Visit("verify", "bob", [bob_again], points)])
    assert [event.reason for event in last] == ["ok", "ok", "unknown_person"]
    code, data = door.sizes()
    assert 1e6 < decisions[1].instructions <= door.limits["verify_instructions"]
    assert 1e6 < decisions[0].instructions <= door.limits["frame_instructions"]
    assert data + max(event.stack for event in first + events + last) <= door.limits["ram_bytes"]
    assert code + len(engine.file) <= door.limits["flash_bytes"]


def test_it_stays_shut_with_a_model_that_it_cannot_run(door, engine, thesis_engine):
    model = door.folder / "model.bin"
    stale = pack({**unpack(engine.file), "TEST": b"\1" + bytes(27)})
    for file, reason in [(stale, "self_test_failed"), (thesis_engine.file, "recipe_left_out")]:
        model.write_bytes(file)
        with pytest.raises(pmlt.Error, match=f"start reason={reason}"):
            door.run([])
    model.write_bytes(engine.file)


@pytest.mark.parametrize(
    ("name", "primitives", "recipe"),
    [
        ("aarch64-dot", "neon-dot", "engine"),
        ("arm", "neon", "engine"),
        ("cortex-m55", "helium", "thesis_engine"),
    ],
)
def test_a_device_gives_the_same_scores(
    core, cli, portraits, request, tmp_path, name, primitives, recipe
):
    core(name)
    for person, (picture, _) in enumerate(portraits):
        (tmp_path / f"faces/{person}").mkdir(parents=True)
        Image.fromarray(picture).save(tmp_path / f"faces/{person}/1.png")
    (tmp_path / "model").write_bytes(request.getfixturevalue(recipe).file)
    done = cli("check", tmp_path / "model", tmp_path / "faces", "--device", name, "--json")
    report = done.json["device"]
    assert (report["primitives"], report["faces"], report["scores"]) == (primitives, 4, 20)
    assert (done.status, report["differences"]) == (0, [])


def test_the_check_shows_a_device_that_differs(
    core, thesis_engine, face_set, monkeypatch, tmp_path
):
    core("cortex-m4")
    run = emulator.Core.run

    def one_score_off(self, program, folder):
        *lines, last = run(self, program, folder).splitlines()
        start, _, score = last.rpartition(" ")
        return "\n".join([*lines, f"{start} {int(score) + 1}"])

    monkeypatch.setattr(emulator.Core, "run", one_score_off)
    first, second = face_set("london")[:2]
    rows = [replace(first, landmarks=None), replace(first, path=tmp_path / "gone.jpg"), second]
    report = check.run(thesis_engine, rows, "cortex-m4")
    assert (report.faces, len(report.left_out), report.identical) == (2, 1, False)
    assert [line.split(":")[0] for line in report.differences] == [str(second.path)]


def test_a_missing_tool_is_named_with_its_package(engine, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(pmlt.BadInput, match=r"apt-get install .* g\+\+-aarch64-linux-gnu"):
        check.run(engine, [], "aarch64")
