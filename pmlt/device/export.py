"""A model or a gallery as firmware takes it: a C array or a flash image, with its constants."""

import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from pmlt import files, native
from pmlt.engine import Engine
from pmlt.errors import BadInput

_FIRST_LINE = "/* Made by pmlt export. */\n"
_BYTES_IN_A_LINE = 24


def write_model(engine: Engine, output: Path, name: str = "pmlt_model") -> list[Path]:
    """As `write`, with the sizes of the buffers that the model needs."""
    template_bytes = engine.native.template_bytes()
    constants = {
        "workspace_bytes": engine.native.workspace_bytes(),
        "template_bytes": template_bytes,
        "self_test_bytes": native.core().self_test_bytes(template_bytes),
    }
    terms = f"Terms: {engine.info.get('terms', 'none are stated')}"
    return write(engine.file, output, name, constants, terms)


def write(
    data: bytes,
    output: Path,
    name: str,
    constants: Mapping[str, int],
    note: str = "",
    *,
    private: bool = False,
) -> list[Path]:
    """Writes `data` in the form that the suffix of `output` asks for, and lists the files.

    `.h` is a header with the constants and the array, `name_data`. `.c` and `.cpp` hold the array,
    and any other file is a flash image; those get a header of the same name beside them.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise BadInput(f"{name!r} cannot name a C array: use a letter, then letters, digits or _")
    if not output.name:
        raise BadInput(f"{output} is a folder, but the export needs a file name")
    prefix, suffix = name.upper(), output.suffix.lower()
    top = f"{_FIRST_LINE}{_comment(note)}#include <stdalign.h>\n#include <stdint.h>\n\n"
    array = f"const uint8_t {name}_data[{len(data)}]"
    defines = "".join(
        f"#define {prefix}_{key.upper()} {int(value)}U\n"
        for key, value in {"bytes": len(data), **constants}.items()
    )
    beside = output.with_suffix(".h")
    if suffix in (".h", ".hpp"):
        contents = {}
        beside, declaration = output, f"\nalignas(16) static {array} = {_braces(data)};\n"
    elif suffix in (".c", ".cc", ".cpp"):
        declaration = f'\n#ifdef __cplusplus\nextern "C"\n#else\nextern\n#endif\n{array};\n'
        definition = f"\nalignas(16) {array} = {_braces(data)};\n"
        contents = {output: (top + declaration + definition).encode()}
    else:
        contents, declaration = {output: data}, ""
    if beside != output and beside.exists() and not _is_ours(beside):
        raise BadInput(f"the constants go in {beside}, but another file has that name", "exists")
    guard = f"{prefix}_EXPORT_H"
    header = f"{top}#ifndef {guard}\n#define {guard}\n\n{defines}{declaration}\n#endif\n"
    contents[beside] = header.encode()
    for path, content in contents.items():
        files.replace(path, content, private=private)
    return list(contents)


def _is_ours(header: Path) -> bool:
    with header.open(errors="replace") as file:
        return file.read(len(_FIRST_LINE)) == _FIRST_LINE


def _comment(text: str) -> str:
    """In ASCII, with nothing that could end the comment or splice a line."""
    plain = json.dumps(text)[1:-1].replace("*", "\\u002a").replace("??", "?\\u003f")
    return "".join(f"/* {line} */\n" for line in textwrap.wrap(plain, 90))


def _braces(data: bytes) -> str:
    starts = range(0, len(data), _BYTES_IN_A_LINE)
    lines = (",".join(map(str, data[at : at + _BYTES_IN_A_LINE])) for at in starts)
    return "{\n" + ",\n".join(lines) + "\n}"
