import json
import re
import subprocess

import pytest

import pmlt
from pmlt import signing
from pmlt.device import export
from pmlt.modelfile.container import pack, unpack

DATA = bytes(range(256)) + b"end"
PROGRAM = """
#include "door.h"
#include "door.h"
#include <stdio.h>
static uint8_t workspace[DOOR_WORKSPACE_BYTES];
int main(void) {
  fwrite(door_data, 1, DOOR_BYTES, stdout);
  return (int)((uintptr_t)door_data % 16 + sizeof workspace);
}
"""


@pytest.mark.parametrize(
    ("name", "compiler"),
    [("door.h", "gcc -std=c11"), ("door.c", "gcc -std=c11"), ("door.cpp", "g++ -std=c++17")],
)
def test_an_array_compiles_whatever_its_note_says(need, tmp_path, name, compiler):
    note = "é */ #error out\n#error line ??/\n /* \\ " + "*/" * 99
    written = export.write(DATA, tmp_path / name, "door", {"workspace_bytes": 42}, note)
    (tmp_path / "main.c").write_text(PROGRAM)
    program, standard = compiler.split()
    sources = [path for path in written if path.suffix != ".h"]
    command = [need(program), standard, "-Wall", "-Wpedantic", "-Werror", "main.c", *sources]
    subprocess.run(command, cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "a.out"], capture_output=True)
    assert (done.stdout, done.returncode) == (DATA, 42)


def test_an_image_is_the_model_with_a_header_beside_it(engine, tmp_path):
    info = json.dumps({"terms": "For research."}).encode()
    model = pmlt.Engine(pack({**unpack(engine.file), "INFO": info}))
    for _ in range(2):
        image, header = export.write_model(model, tmp_path / "model.bin")
    assert image.read_bytes() == model.file
    assert f"PMLT_MODEL_WORKSPACE_BYTES {engine.native.workspace_bytes()}U" in header.read_text()
    assert "For research." in header.read_text()


@pytest.mark.parametrize(
    ("output", "existing", "content"),
    [
        ("door.bin", "door.h", b"void open_door(void);"),
        ("door.h", "door.h", b"void open_door(void);"),
        ("door.c", "door.c", b"/* Made by us. */"),
        ("acme.secret", "acme.secret", b"pmlt-secret-key"),
        ("door.pmlt", "door.pmlt", DATA[:-1] + b"?"),
    ],
)
def test_another_file_is_not_overwritten(tmp_path, output, existing, content):
    (tmp_path / existing).write_bytes(content)
    with pytest.raises(pmlt.BadInput, match=existing):
        export.write(DATA, tmp_path / output, "door", {})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("name", ["door.bin", "door.h", "door.c"])
def test_an_earlier_export_is_replaced(tmp_path, name):
    export.write(DATA, tmp_path / name, "door", {})
    written = export.write(DATA + b"more", tmp_path / name, "door", {})
    assert f"DOOR_BYTES {len(DATA) + 4}U" in written[-1].read_text()


def test_a_model_that_would_fail_at_the_door_is_not_exported_or_signed(engine, tmp_path):
    stale = pack({**unpack(engine.file), "TEST": b"\1" + bytes(27)})
    with pytest.raises(pmlt.BadModel, match="test results"):
        export.write_model(pmlt.Engine(stale), tmp_path / "model.bin")
    with pytest.raises(pmlt.BadModel, match="test results"):
        signing.sign(stale, bytes(32), 1)


def test_a_gallery_becomes_an_array_with_its_capacity(cli, need, root, engine, portraits, tmp_path):
    with pmlt.Gallery.create(tmp_path / "staff") as gallery:
        gallery.enroll("ada", [engine.extract(picture) for picture in portraits[0]])
        gallery.enroll("bob", engine.extract(portraits[1][0]))
        gallery.remove("bob")
    assert cli("export", tmp_path / "staff", "--image", "64K", "-o", tmp_path / "g.h").status == 0
    header = (tmp_path / "g.h").read_text()
    assert "PMLT_GALLERY_PICTURES 2U" in header and "PMLT_GALLERY_REMOVED 1U" in header
    beside_the_c_interface = [need("gcc"), "-include", root / "cpp/capi/pmlt.h", "-Werror"]
    subprocess.run([*beside_the_c_interface, "-fsyntax-only", "-xc", tmp_path / "g.h"], check=True)
    (tmp_path / "image").write_bytes(bytes(map(int, re.split("[{}]", header)[1].split(","))))
    with pmlt.Gallery.open(tmp_path / "image", engine) as read_back:
        assert list(read_back.people) == ["ada"]
    assert cli("export", tmp_path / "staff", "-o", tmp_path / "g.h").status == 2
    (tmp_path / "door.pmlt").write_bytes(engine.file)
    assert cli("export", tmp_path / "staff", "-o", tmp_path / "door.pmlt").status == 2
    assert (tmp_path / "door.pmlt").read_bytes() == engine.file


@pytest.mark.parametrize("name", ["", "1st", "a[1]; int b", "dör", "door\n"])
def test_a_name_must_be_one_in_c(tmp_path, name):
    with pytest.raises(pmlt.BadInput, match="C array"):
        export.write(DATA, tmp_path / "door.h", name, {})
