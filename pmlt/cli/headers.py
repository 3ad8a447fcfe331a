from pathlib import Path
from typing import Annotated

import pmlt
from pmlt.cli._options import Option
from pmlt.errors import BadInput


def command(
    cmake: Annotated[bool, Option(help="Print the folder for CMake's pmlt_DIR instead.")] = False,
    sources: Annotated[
        bool, Option(help="Print the folder of the C interface and the examples instead.")
    ] = False,
) -> None:
    """Print where the C++ headers are."""
    if cmake and sources:
        raise BadInput("give --cmake or --sources, not both")
    wanted = "share/cmake/pmlt" if cmake else "share/pmlt" if sources else "include"
    folders = [Path(folder, wanted) for folder in pmlt.__path__]
    checkout = Path(pmlt.__file__).parents[1]
    if not cmake:
        folders.append(checkout / ("cpp" if sources else "cpp/include"))
    for folder in folders:
        if folder.is_dir():
            print(folder)
            return
    raise BadInput(f"pmlt runs from a checkout. In CMake, use add_subdirectory({checkout} pmlt)")
