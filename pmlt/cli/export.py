import re
from pathlib import Path
from typing import Annotated

from pmlt import files
from pmlt.cli._gallery import ExportKey, GalleryModel, Key, advising, count, transfer_text
from pmlt.cli._options import Argument, Json, Option
from pmlt.cli._output import note, result
from pmlt.device import export
from pmlt.engine import DEFAULT_MODEL, Engine
from pmlt.errors import BadInput
from pmlt.gallery import Gallery, is_gallery

_C_SUFFIXES = (".h", ".hpp", ".c", ".cc", ".cpp")


@advising()
def command(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")],
    source: Annotated[
        Path | None, Argument(metavar="SOURCE", help="A gallery or a model; else the default.")
    ] = None,
    people: Annotated[
        list[str] | None,
        Option("--person", metavar="PERSON", help="Only this person, enrolled or removed."),
    ] = None,
    codes_only: Annotated[bool, Option("--codes-only", help="Leave out the maps.")] = False,
    removals: Annotated[
        bool, Option("--removals", help="Only the removals. They suit a door with any model.")
    ] = False,
    image: Annotated[
        str | None,
        Option("--image", metavar="SIZE", help="A flash image of this size, such as 512K or 1M."),
    ] = None,
    erase_size: Annotated[
        str, Option("--erase-size", metavar="SIZE", help="The flash's erase block.")
    ] = "4K",
    program_size: Annotated[
        str, Option("--program-size", metavar="SIZE", help="The flash's program unit.")
    ] = "4",
    its_model: Annotated[bool, Option("--its-model", help="The gallery's model instead.")] = False,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="For the C array.")] = None,
    key: Key = None,
    export_key: ExportKey = None,
    model: GalleryModel = None,
    as_json: Json = False,
) -> None:
    """Write a gallery's records for other doors, or a gallery or a model for firmware.

    A model, or a gallery with --image, becomes a C array if FILE ends in .h, .c or .cpp, and
    otherwise a flash image. A header with the constants goes beside it.
    """
    inputs = [path for path in (source, key, export_key, model, DEFAULT_MODEL) if path is not None]
    files.check_output(output, inputs)
    if is_gallery(output) and (image is None or not _is_image(output)):
        raise BadInput(f"{output} is a gallery, and is never overwritten", "exists")
    of_gallery = source is not None and is_gallery(source)
    if (its_model or not of_gallery) and (people or codes_only or removals or image or export_key):
        raise BadInput(
            "--person, --codes-only, --removals, --image and --export-key are for a gallery"
        )
    if source is None or not of_gallery:
        _write_model(Engine(source or model), output, name, as_json)
        return
    with Gallery.open(source, model, key=key) as gallery:
        if its_model:
            _write_model(gallery.engine, output, name, as_json)
            return
        encrypted = key is not None or export_key is not None
        if image is None:
            if output.suffix.lower() in _C_SUFFIXES:
                raise BadInput("a gallery as a C array is a flash image, so it needs --image SIZE")
            export.check_replaceable(output, b"PMLTRECS")
            done = gallery.export_records(
                output, people, codes_only=codes_only, removals_only=removals, key=export_key
            )
            if done.damaged:
                note(f"left out {count(done.damaged, 'damaged record')}: see 'pmlt list'")
            written, fields, what = [output], done._asdict(), transfer_text(done)
        else:
            if people or removals:
                raise BadInput("an image holds the whole gallery, not --person or --removals")
            size, block, unit = map(_size, (image, erase_size, program_size))
            flash = gallery.image(size, block, unit, codes_only=codes_only, key=export_key)
            summary = gallery.summary()
            constants = {"erase_bytes": block, "program_bytes": unit}
            constants |= {"pictures": summary.pictures, "removed": summary.removed}
            written = export.write(flash, output, name or "pmlt_gallery", constants, private=True)
            fields = {"people": summary.people, "bytes": size, **constants}
            what = f"an image with {count(fields['people'], 'person', 'people')}"
        terms = _terms(gallery.engine)
        result(
            as_json,
            {"files": written, **fields, "encrypted": encrypted, "terms": terms},
            f"Wrote {what} to {' and '.join(map(str, written))}",
            "It is encrypted." if encrypted else "It is personal data, and is not encrypted.",
            f"The model's terms: {terms}",
        )


def _write_model(engine: Engine, output: Path, name: str | None, as_json: bool) -> None:
    written = export.write_model(engine, output, name or "pmlt_model")
    result(
        as_json,
        {"files": written, "terms": _terms(engine)},
        f"Wrote the model to {' and '.join(map(str, written))}",
        f"The model's terms: {_terms(engine)}",
    )


def _terms(engine: Engine) -> str:
    return str(engine.info.get("terms", "none are stated"))


def _is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8) == b"PMLTSTOR"


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d{1,10})\s*(?:([KM])(?:i?B)?)?", text.strip(), re.I | re.A)
    if found is None:
        raise BadInput(f"{text!r} is not a size, such as 4096, 512K or 1M")
    return int(found[1]) << {"": 0, "K": 10, "M": 20}[(found[2] or "").upper()]
