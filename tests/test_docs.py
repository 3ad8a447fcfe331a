"""The code that the docs show. All of it is parsed, and a page marked `<!-- tested -->` is run.

Its `python` blocks and `pmlt` commands run in order, among the files that `office` makes. A
command must give 0, or the status in its comment: `# status 1`.
"""

import ast
import re
import shlex
import textwrap
from pathlib import Path

import pytest
from PIL import Image

from pmlt.cli import _main
from pmlt.cli._parser import parse

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
STAFF = {"ada": "s05", "ben": "s06", "cleo": "s07", "dev": "s12", "eli": "s19", "fay": "s24"}


def examples(page):
    """Python source as text, and each command as its words and its status."""
    for language, block in re.findall(r"^ *```(\w*)\n(.*?)^ *```", PAGES[page], re.M | re.S):
        if language == "python":
            yield textwrap.dedent(block)
        elif language in ("sh", "bash", "shell", "console"):
            joined = block.replace("\\\n", " ")
            for line in re.findall(r"^ *(?:\$ )?(?:\.venv/bin/)?pmlt (.*)", joined, re.M):
                status = re.search(r"#.*status (\d)", line)
                command = re.split(r" (?:\||\|\||&&|>) ", line)[0]
                yield shlex.split(command, comments=True), int(status[1]) if status else 0


@pytest.mark.parametrize("page", PAGES)
def test_examples_are_well_formed(page):
    for example in examples(page):
        if isinstance(example, str):
            ast.parse(example)
        elif "--help" not in example[0]:
            name, *words = example[0]
            parse(name, _main._command(name), words)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert not [each for each in targets if not (ROOT / page).parent.joinpath(each).exists()]


@pytest.fixture
def office(shared, tmp_path, monkeypatch):
    """staff/NAME/1.jpg to 4.jpg, more pictures as NAME.jpg and NAME-2.jpg, and visitor.jpg."""
    monkeypatch.chdir(tmp_path)
    copies = {"visitor.jpg": "s30/01.png"}
    for name, person in STAFF.items():
        Path("staff", name).mkdir(parents=True)
        names = [*(f"staff/{name}/{n}.jpg" for n in range(1, 5)), f"{name}.jpg", f"{name}-2.jpg"]
        copies |= {copy: f"{person}/{n:02}.png" for n, copy in enumerate(names, 1)}
    for copy, original in copies.items():
        Image.open(shared / "faces/orl" / original).save(copy, quality=95)


@pytest.mark.parametrize("page", [page for page in PAGES if "\n<!-- tested -->" in PAGES[page]])
def test_examples_run(page, office, cli):
    names, found = {}, list(examples(page))
    assert found
    for example in found:
        if isinstance(example, str):
            exec(example, names)
        else:
            done = cli(*example[0])
            assert done.status == example[1], (example, done)
