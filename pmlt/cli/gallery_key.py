from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Json
from pmlt.cli._output import result


def command(
    path: Annotated[Path, Argument(metavar="KEY", help="The file to write.")],
    as_json: Json = False,
) -> None:
    """Make a key that encrypts galleries and exports."""
    from pmlt.gallery.sealing import make_key

    make_key(path)
    result(
        as_json,
        {"key": path},
        f"Wrote {path}. Give it as --key when you first enrol, and every time after that.",
        "Keep it apart from the gallery, and keep a copy: without it the gallery is lost.",
    )
