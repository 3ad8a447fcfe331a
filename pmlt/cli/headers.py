from pathlib import Path
from typing import Annotated

import pmlt
from pmlt.cli._options import Option
from pmlt.errors import BadInput


def command(
    cmake: Annotated[bool, Option(help="Print the folder for CMake's pmlt_DIR instead.")] = False,
) -> None:
    """Print where the C++ headers are."""
    wanted = "share/cmake/pmlt" if cmake else "include"
    installed = [Path(folder, wanted) for folder in pmlt.__path__]
    checkout = Path(pmlt.__file__).parents[1]
    for folder in installed if cmake else [*installed, checkout / "cpp/include"]:
        if folder.is_dir():
            print(folder)
            return
    raise BadInput(f"pmlt runs from a checkout. In CMake, use add_subdirectory({checkout} pmlt)")
