"""A model or a gallery as firmware takes it: a C array or a flash image, with its constants."""

import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from pmlt import files, native
from pmlt.device import selftest
from pmlt.engine import Engine
from pmlt.errors import BadInput

_FIRST_LINE = "/* Made by pmlt export. */"
_MAGIC_BYTES = 8
_BYTES_IN_A_LINE = 24


def write_model(engine: Engine, output: Path, name: str = "pmlt_model") -> list[Path]:
    """As `write`, with the sizes of the buffers that the model needs."""
    selftest.run(engine.file)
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
    top = f"{_FIRST_LINE}\n{_comment(note)}#include <stdalign.h>\n#include <stdint.h>\n\n"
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
    if beside != output and not _is_free(beside, _FIRST_LINE.encode()):
        raise BadInput(f"the constants go in {beside}, but another file has that name", "exists")
    guard = f"{prefix}_EXPORT_H"
    header = f"{top}#ifndef {guard}\n#define {guard}\n\n{defines}{declaration}\n#endif\n"
    contents[beside] = header.encode()
    check_replaceable(output, contents[output])
    for path, content in contents.items():
        files.replace(path, content, private=private)
    return list(contents)


def check_replaceable(output: Path, content: bytes) -> None:
    """An export replaces only an earlier one of its kind, and never a trained model."""
    is_source = content.startswith(_FIRST_LINE.encode())
    known = len(_FIRST_LINE) if is_source else _MAGIC_BYTES
    if not _is_free(output, content if output.suffix.lower() == ".pmlt" else content[:known]):
        raise BadInput(f"{output} holds something else, so it is not overwritten", "exists")


def _is_free(path: Path, start: bytes) -> bool:
    """Whether nothing is stored there, or only something that starts like this."""
    if not path.is_file():
        return True
    with path.open("rb") as file:
        return file.read(len(start)) in (start, b"")


def _comment(text: str) -> str:
    """In ASCII, with nothing that could end the comment or splice a line."""
    plain = json.dumps(text)[1:-1].replace("*", "\\u002a").replace("??", "?\\u003f")
    return "".join(f"/* {line} */\n" for line in textwrap.wrap(plain, 90))


def _braces(data: bytes) -> str:
    starts = range(0, len(data), _BYTES_IN_A_LINE)
    lines = (",".join(map(str, data[at : at + _BYTES_IN_A_LINE])) for at in starts)
    return "{\n" + ",\n".join(lines) + "\n}"
