import json
import subprocess

import pytest

import pmlt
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


def test_another_header_is_not_overwritten(tmp_path):
    (tmp_path / "door.h").write_text("void open_door(void);")
    with pytest.raises(pmlt.BadInput, match=r"door\.h"):
        export.write(DATA, tmp_path / "door.bin", "door", {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["void open_door(void);"]


@pytest.mark.parametrize("name", ["", "1st", "a[1]; int b", "dör", "door\n"])
def test_a_name_must_be_one_in_c(tmp_path, name):
    with pytest.raises(pmlt.BadInput, match="C array"):
        export.write(DATA, tmp_path / "door.h", name, {})
