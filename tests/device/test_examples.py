"""The examples, built by plain CMake as their users would."""

import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

import pmlt
from pmlt import signing
from pmlt.device import export
from pmlt.gallery.sealing import make_key

C_WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
BLANK = np.full((240, 320), 128, np.uint8)


def call(*command, stdin=b""):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture(scope="module")
def cmake(need):
    def run(*words):
        status, out, err = call(need("cmake"), *words)
        assert status == 0, out + err

    return run


@pytest.fixture(scope="module")
def prefix(cmake, root, tmp_path_factory):
    build, installed = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("prefix")
    cmake("-S", root, "-B", build)
    cmake("--install", build, "--prefix", installed)
    return installed


@pytest.fixture(scope="module")
def example(cmake, prefix):
    def build(name, folder, *options):
        flags = [f"-DCMAKE_{language}_FLAGS={C_WARNINGS}" for language in ("C", "CXX")]
        flags += ["-DCMAKE_CXX_FLAGS_RELEASE=-O1", f"-DCMAKE_PREFIX_PATH={prefix}"]  # to be quick
        cmake("-S", prefix / "share/pmlt/examples" / name, "-B", folder, *flags, *options)
        cmake("--build", folder)

    return build


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory"])
def test_compare_gives_the_score_of_python(
    example, cli, root, thesis_engine, portraits, tmp_path, way
):
    example("compare", tmp_path, f"-DPMLT_SOURCE={root if way == 'add_subdirectory' else ''}")
    assert "CMAKE_BUILD_TYPE:STRING=Release" in (tmp_path / "CMakeCache.txt").read_text()
    first, second = tmp_path / "first.pgm", tmp_path / "second.pgm"
    program = [tmp_path / "compare", root / "pmlt/default.pmlt", first, second]
    first.write_bytes(b"P5\n# a comment\n320 240\n255\n" + portraits[0][0].tobytes())
    for picture, expected in [(portraits[0][1], 0), (portraits[1][1], 1)]:
        Image.fromarray(picture).save(second)
        status, out, _ = call(*program)
        python = cli("compare", first, second, "--json")
        assert status == python.status == expected
        assert out.split()[1:4:2] == [f"{python.json[key]:.6f}" for key in ("score", "threshold")]
    (tmp_path / "thesis").write_bytes(thesis_engine.file)
    python = cli("compare", first, second, "--model", tmp_path / "thesis", "--json")
    out = call(program[0], tmp_path / "thesis", first, second)[1]
    assert out.split()[1] == f"{python.json['score']:.6f}"
    Image.fromarray(BLANK).save(second)
    assert call(*program)[0] == 3
    second.write_bytes(first.read_bytes()[:-1])
    assert call(*program)[0] == call(program[0], tmp_path, first, first)[0] == 2


def test_the_c_interface(example, need, engine, root, portraits, tmp_path):
    export.write_model(engine, tmp_path / "model.h")
    example("c", tmp_path)
    (ada, ada_again), (stranger, _) = portraits[:2]
    gallery = pmlt.Gallery.in_memory(engine)
    gallery.enroll("ada", engine.extract(ada))
    owner, other = (
        gallery.identify(engine.extract(p)).score * 65536 for p in (ada_again, stranger)
    )
    frames = np.stack([ada, ada_again, stranger, BLANK]).tobytes()
    expected = f"enrolled\naccepted {owner:.0f}\nno_match {other:.0f}\nno_face\n"
    assert call(tmp_path / "door", 320, 240, "ada", stdin=frames)[:2] == (0, expected)

    # The C compiler links it, so it needs no C++ library.
    sources = [root / "tests/cpp/c_interface.c", *tmp_path.rglob("pmlt.cpp.o")]
    command = [need("gcc"), "-std=c11", *C_WARNINGS.split(), f"-I{root}/cpp/capi", "-pthread"]
    assert call(*command, *sources, "-o", tmp_path / "test") == (0, "", "")
    (tmp_path / "signed").write_bytes(signing.sign(engine.file, bytes(range(32)), 7))
    (tmp_path / "frames").write_bytes(frames)
    reception = pmlt.Gallery.in_memory(engine)
    reception.enroll("eve", engine.extract(stranger))
    reception.export_records(tmp_path / "in")
    words = (tmp_path / name for name in ("test", "signed", "frames", "in", "out"))
    assert call(*words) == (0, "", "")
    server = pmlt.Gallery.in_memory(engine)
    server.import_records(tmp_path / "out")
    assert list(server.people) == ["ada"] and server.verify("ada", engine.extract(ada_again))


def test_the_c_interface_names_every_status(root):
    cpp = (root / "cpp/include/pmlt/core/status.hpp").read_text()
    statuses = [(name.upper(), n) for n, name in re.findall(r'X\(\w+, (\d+), "(\w+)"', cpp)]
    assert len(statuses) > 50
    assert re.findall(r"PMLT_(\w+) = (\d+)", (root / "cpp/capi/pmlt.h").read_text()) == statuses


@pytest.fixture(scope="module")
def terminal(example, need, engine, portraits, tmp_path_factory):
    """`terminal(frames, *options)` gives the status, the events and the complaint."""
    if call(need("g++"), "-E", "-xc++", "-", stdin=b"#include <sodium.h>")[0]:
        pytest.skip("needs libsodium-dev")
    folder = tmp_path_factory.mktemp("terminal")
    example("terminal", folder)
    signing.make_keys(folder / "secret", folder / "public")
    key = make_key(folder / "key")
    signed = signing.sign(engine.file, folder / "secret", 7)
    (folder / "signed").write_bytes(signed)
    with pmlt.Gallery.create(folder / "staff", signed, key=key) as gallery:
        gallery.enroll('Ädä "\\"', engine.extract(portraits[0][0]))

    def run(frames, *options, gallery=folder / "staff"):
        usual = ["--size", "320x240", "--one-in", 10000, "--frames", 2, "--gap", 2]
        command = [folder / "terminal", gallery, *usual, "--key", folder / "key", *options]
        status, out, err = call(*command, stdin=b"".join(np.asarray(f).tobytes() for f in frames))
        return status, list(map(json.loads, out.splitlines())), err

    run.folder = folder
    return run


def test_the_terminal_gives_each_visit_one_attempt(terminal, portraits):
    ada, stranger = portraits[0][1], portraits[1][1]
    # Ada cannot open the door for the stranger's visit, which has used up its frames.
    frames = [BLANK, ada, BLANK, ada, BLANK, BLANK, stranger, stranger, ada, BLANK, BLANK, stranger]
    status, events, _ = terminal(frames)
    assert status == 0
    assert [(event["event"], event["frame"]) for event in events] == [
        ("ready", 0),
        *[("arrived", 2), ("accepted", 2), ("left", 6)],
        *[("arrived", 7), ("rejected", 8), ("left", 11)],
        *[("arrived", 12), ("rejected", 12), ("left", 12)],
    ]
    assert events[2]["person"] == 'Ädä "\\"'


def test_the_terminal_reads_a_cameras_formats(terminal, portraits):
    ada = portraits[0][1]
    expected = terminal([ada, ada])
    for frame, *options in [
        (np.vstack([ada, BLANK[:120]]), "--format", "nv12"),
        (np.stack([ada, BLANK], -1), "--format", "yuyv422"),
        (ada.astype("<u2") << 2, "--format", "gray10le"),
        (np.rot90(ada), "--turns", 1, "--size", "240x320"),
    ]:
        assert terminal([frame, frame], *options) == expected
    status, _, complaint = terminal([ada, ada[:100]])
    assert status == 2 and "cut short" in complaint


def test_the_terminal_refuses_a_model_that_it_does_not_trust(terminal, tmp_path):
    trust = ["--trust", terminal.folder / "public"]
    signing.make_keys(tmp_path / "secret", tmp_path / "public")
    pmlt.Gallery.create(tmp_path / "unsigned", key=terminal.folder / "key").close()
    assert terminal([], "--trust", tmp_path / "public", *trust, "--oldest-revision", 7)[0] == 0
    newer = ["--model", terminal.folder / "signed"]
    assert terminal([], *trust, *newer, gallery=tmp_path / "unsigned")[0] == 0
    for outcome, cause in [
        (terminal([], gallery=tmp_path / "absent"), "No such file"),
        (terminal([], *trust, "--oldest-revision", 8), "older"),
        (terminal([], "--trust", tmp_path / "public"), "signature"),
        (terminal([], *trust, gallery=tmp_path / "unsigned"), "not signed"),
    ]:
        assert outcome[:2] == (2, []) and cause in outcome[2]
    with pytest.raises(pmlt.BadModel, match="not signed"):
        trusted = signing.Trust(terminal.folder / "public")
        pmlt.Gallery.open(tmp_path / "unsigned", key=terminal.folder / "key", trust=trusted)
