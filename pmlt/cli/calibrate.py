from collections import defaultdict
from pathlib import Path
from typing import Annotated

from pmlt.cli._gallery import GalleryFile, GalleryModel, Key, count
from pmlt.cli._options import Argument, Json, Option
from pmlt.cli._output import note_left_out, progress, result
from pmlt.data.faces import LeftOut, read_faces
from pmlt.engine import Engine
from pmlt.errors import BadInput, NoUsableFace
from pmlt.face import Face
from pmlt.gallery import Gallery


def command(
    path: GalleryFile,
    faces: Annotated[
        Path | None,
        Argument(metavar="FACES", help="Pictures from the site. By default, the enrolled people."),
    ] = None,
    release: Annotated[bool, Option("--release", help="Let the background adapt again.")] = False,
    key: Key = None,
    model: GalleryModel = None,
    as_json: Json = False,
) -> None:
    """Freeze a gallery's background, so that doors with different staff decide alike.

    Exports carry the frozen background to the other doors.
    """
    if release and faces is not None:
        raise BadInput("--release takes no FACES")
    with Gallery.open(path, model, key=key) as gallery:
        if release:
            gallery.adapt()
        else:
            gallery.calibrate(None if faces is None else _people(gallery.engine, faces))
        summary = gallery.summary()
    people = count(summary.site_people, "person", "people")
    line = f"The background {'is frozen, from' if summary.frozen else 'adapts, to'} {people}"
    result(as_json, {"frozen": summary.frozen, "site_people": summary.site_people}, line)


def _people(engine: Engine, faces: Path) -> dict[str, list[Face]]:
    found = read_faces(faces)
    rows = [row for row in found.rows if row.role != "probe"] or found.rows
    people = defaultdict(list)
    with progress() as report:
        extracted = zip(rows, engine.extract_rows(rows, keep_crops=False), strict=True)
        for done, (row, face) in enumerate(extracted, 1):
            if isinstance(face, Face):
                people[row.person].append(face)
            else:
                found.left_out.append(LeftOut.because(row.path, face))
            report("Reading faces", done, len(rows))
    note_left_out(found.left_out)
    if not people:
        raise NoUsableFace(f"{faces} has no usable face")
    return dict(people)
