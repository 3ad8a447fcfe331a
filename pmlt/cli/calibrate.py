from collections import defaultdict
from pathlib import Path
from typing import Annotated

from pmlt.cli._gallery import GalleryFile, GalleryModel, Key, advising, count
from pmlt.cli._options import Argument, Json, Landmarks, Option, SmallestFace
from pmlt.cli._output import note_left_out, progress, result
from pmlt.data.faces import FaceSet, LeftOut, read_faces
from pmlt.engine import Engine
from pmlt.errors import BadInput, NoUsableFace
from pmlt.face import Face
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile,
    faces: Annotated[
        Path | None,
        Argument(metavar="FACES", help="Pictures from the site. By default, the enrolled people."),
    ] = None,
    release: Annotated[bool, Option("--release", help="Let the background adapt again.")] = False,
    landmarks: Landmarks = None,
    smallest_face: SmallestFace = None,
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
        elif faces is None:
            gallery.calibrate()
        else:
            found = read_faces(faces, landmarks=landmarks)
            if not (usable := _people(gallery.engine, found, smallest_face)):
                raise NoUsableFace(f"{faces} has no usable face")
            gallery.calibrate(usable)
        summary = gallery.summary()
    people = count(summary.site_people, "person", "people")
    line = f"The background {'is frozen, from' if summary.frozen else 'adapts, to'} {people}"
    result(as_json, {"frozen": summary.frozen, "site_people": summary.site_people}, line)


def _people(engine: Engine, found: FaceSet, smallest_face: int | None) -> dict[str, list[Face]]:
    rows = [row for row in found.rows if row.role != "probe"] or found.rows
    people = defaultdict(list)
    with progress() as report:
        faces = engine.extract_rows(rows, smallest_face=smallest_face, keep_crops=False)
        for done, (row, face) in enumerate(zip(rows, faces, strict=True), 1):
            if isinstance(face, Face):
                people[row.person].append(face)
            else:
                found.left_out.append(LeftOut.because(row.path, face))
            report("Reading faces", done, len(rows))
    note_left_out(found.left_out)
    return dict(people)
