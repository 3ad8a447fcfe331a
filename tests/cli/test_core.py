import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import pytest

import pmlt
from pmlt.cli import _main
from pmlt.cli._options import Argument, Json, Option
from pmlt.cli._parser import parse

DECIDING = ["compare", "identify", "verify"]


def sample(
    person: Annotated[str, Argument(help="")],
    pictures: Annotated[list[Path] | None, Argument(help="")] = None,
    recipe: Annotated[Literal["a", "b"], Option(help="")] = "a",
    count: Annotated[int, Option("-n", min=1, help="")] = 1,
    as_json: Json = False,
):
    pass


def test_options_and_arguments_mix_until_two_dashes():
    words = ["-n", "3", "ada", "1.jpg", "--json", "2.jpg", "--", "--help", "--"]
    assert parse("sample", sample, words) == {
        "person": "ada",
        "pictures": [Path(word) for word in ("1.jpg", "2.jpg", "--help", "--")],
        "count": 3,
        "as_json": True,
    }


@pytest.mark.parametrize("words", ["", "x -n 0", "x -n 1.5", "x --recipe c", "x --js", "x -n"])
def test_bad_calls(words):
    with pytest.raises(pmlt.BadInput, match="pmlt sample --help"):
        parse("sample", sample, words.split())


def test_an_empty_word_is_not_this_folder():
    with pytest.raises(pmlt.BadInput, match="the path is empty"):
        parse("sample", sample, ["ada", ""])


@pytest.mark.parametrize("name", list(_main._modules()))
def test_every_command_has_help_and_is_listed(cli, name):
    shown = cli(name, "--help")
    assert f"usage: pmlt {name}" in shown.out
    assert shown.status == (2 if name in DECIDING else 0)
    assert f"\n  {name}  " in cli("--help").out


@pytest.mark.parametrize("name", DECIDING)
@pytest.mark.parametrize("word", ["--help", "-h", "--version", "--he", "--", ""])
def test_no_word_passed_as_a_name_opens_the_door(cli, name, word):
    for words in ([name, "gallery", word, "a.jpg"], [name, word], [word, name]):
        assert cli(*words).status != 0


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (True, 0),
        (False, 1),
        (None, 1),
        ("accepted", 1),
        (pmlt.BadModel("cut"), 2),
        (pmlt.NoUsableFace("dark"), 3),
        (pmlt.StorageError("full"), 4),
        (OSError(28, "full"), 4),
        (MemoryError(), 4),
        (ZeroDivisionError(), 4),
    ],
)
def test_exit_statuses(cli, monkeypatch, outcome, status):
    def command(as_json: Json = False):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    monkeypatch.setattr(_main, "_command", lambda name: command)
    done = cli("verify", "--json")
    assert done.status == status
    if status > 1:
        assert done.json["accepted"] is False
        assert done.err == f"pmlt: {done.json['error']}\n"


def test_a_name_cannot_steer_the_terminal(cli):
    done = cli("info", "\x1b[2J\nZoë\u202e\udcff")
    assert done.status == 2
    assert done.err.startswith("pmlt: \\x1b[2J\\nZoë\\u202e\\udcff: ")


def test_recognising_imports_nothing_heavy(root):
    script = (
        "import sys, pmlt.cli as c; c.main(['--help']); import pmlt.gallery; print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "pmlt.gallery" in loaded
    assert not loaded & {"torch", "scipy", "matplotlib", "rich", "jinja2", "distributed"}
