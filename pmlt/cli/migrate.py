from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pmlt.cli import _options as options
from pmlt.cli._gallery import GalleryFile, Key, advising, count
from pmlt.cli._options import Argument, Option
from pmlt.cli._output import note_left_out, progress, result
from pmlt.data.faces import FaceSet, read_faces
from pmlt.engine import Engine
from pmlt.gallery import Gallery
from pmlt.gallery.bulk import rows_to_enrol
from pmlt.gallery.migration import migrate


@advising()
def command(
    path: GalleryFile,
    output: Annotated[Path, Argument(metavar="NEW", help="The gallery to make.")],
    faces: Annotated[
        Path | None, Option("--from", metavar="FACES", help="The original pictures.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The new model, if not the default.")
    ] = None,
    old_model: Annotated[
        Path | None, Option("--old-model", metavar="MODEL", help="That of a flash image.")
    ] = None,
    landmarks: options.Landmarks = None,
    key: Key = None,
    new_key: Annotated[
        Path | None, Option("--new-key", metavar="KEY", help="Encrypt the new gallery with this.")
    ] = None,
    trust: options.TrustedKeys = None,
    oldest_revision: options.OldestRevision = None,
    as_json: options.Json = False,
) -> None:
    """Build a gallery for a new model, and list who must enrol again.

    It works from the original pictures, or from the crops that an encrypted gallery kept. The old
    gallery stays as it is. If the model makes the same templates, they are copied. With --new-key
    alone, it keeps the gallery's model, and only encrypts it or changes its key.
    """
    trusted = options.trust_for(trust, oldest_revision)
    only_the_key = new_key is not None and model is None and faces is None
    found = FaceSet() if faces is None else read_faces(faces, landmarks=landmarks)
    # The old model's revision may be what the new one replaces, but its signature must hold.
    signed = options.trust_for(trust, None)
    with Gallery.open(path, old_model, key=key, trust=signed) as old, progress() as report:
        engine = Engine(old.engine.file if only_the_key else model, trust=trusted)
        done = migrate(old, output, engine, rows_to_enrol(found.rows), report, new_key=new_key)
    left_out = found.left_out + done.left_out
    note_left_out(left_out)
    lines = [f"Moved {count(len(done.moved), 'person', 'people')} to {output}"]
    lines += [f"must enrol again: {person}" for person in done.enrol_again]
    if done.unreadable:
        lines.append(f"{count(done.unreadable, 'damaged record')} named no one, and stayed behind")
    if done.calibrate_again:
        lines.append("The frozen background belonged to the old model: run 'pmlt calibrate' again")
    result(as_json, {**asdict(done), "left_out": [entry._asdict() for entry in left_out]}, *lines)
