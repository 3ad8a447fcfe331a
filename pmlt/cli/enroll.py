import os
from pathlib import Path
from typing import Annotated

from pmlt.cli import _options as options
from pmlt.cli._gallery import GalleryFile, Key, advising, count
from pmlt.cli._options import Argument, Option
from pmlt.cli._output import note, note_left_out, progress, result, say
from pmlt.data.faces import read_faces
from pmlt.data.pictures import check_picture
from pmlt.engine import Engine
from pmlt.errors import BadInput
from pmlt.gallery import Enrolment, Gallery
from pmlt.gallery.bulk import enroll_rows, rows_to_enrol
from pmlt.gallery.text import data_of, key_of


@advising()
def command(
    path: GalleryFile,
    person: Annotated[str | None, Argument(metavar="PERSON", help="The person's key.")] = None,
    images: Annotated[list[Path] | None, Argument(metavar="IMAGE", help="Their pictures.")] = None,
    faces: Annotated[
        Path | None, Option("--from", metavar="FACES", help="Enrol everyone in a folder or table.")
    ] = None,
    data: Annotated[
        str | None, Option("--data", metavar="TEXT", help="A display name, or other short text.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Erase the earlier pictures.")] = False,
    force: Annotated[
        bool, Option("--force", help="Also take a poor picture, a look-alike or a mismatch.")
    ] = False,
    landmarks: options.Landmarks = None,
    smallest_face: options.SmallestFace = None,
    key: Key = None,
    codes_only: Annotated[
        bool, Option("--codes-only", help="A new gallery keeps short codes only.")
    ] = False,
    keep_crops: Annotated[
        bool, Option("--keep-crops", help="A new, encrypted gallery keeps faces, to migrate.")
    ] = False,
    model: options.Model = None,
    trust: options.TrustedKeys = None,
    oldest_revision: options.OldestRevision = None,
    as_json: options.Json = False,
) -> None:
    """Enrol a person, or everyone in a set of pictures.

    It creates the gallery if there is none. With --key, a new gallery is encrypted.
    """
    if faces is not None and (person is not None or data is not None):
        raise BadInput("--from takes no PERSON, IMAGE or --data")
    if faces is None and (person is None or not (images or data is not None)):
        raise BadInput("give PERSON and IMAGE, or --from FACES. See 'pmlt enroll --help'")
    if person is not None and _is_picture(person):
        raise BadInput(f"{person} is a picture, but GALLERY and PERSON come before the pictures")
    if keep_crops and key is None:
        raise BadInput("--keep-crops needs --key, because crops show faces")
    trusted = options.trust_for(trust, oldest_revision)
    existing = Gallery.open(path, model, key=key, trust=trusted) if os.path.lexists(path) else None
    engine = existing.engine if existing is not None else Engine(model, trust=trusted)

    def open_or_create() -> tuple[Gallery, bool]:
        gallery = existing
        if gallery is None:
            try:
                new = Gallery.create(
                    path, engine, key=key, codes_only=codes_only, keep_crops=keep_crops
                )
                (note if as_json else say)(f"Created the gallery {path}")
                return new, True
            except BadInput as error:
                if error.reason != "exists":  # Another process was first.
                    raise
            gallery = Gallery.open(path, engine, key=key)
        summary = gallery.summary()
        if codes_only > summary.codes_only or keep_crops > summary.keeps_crops:
            raise BadInput(f"{path} exists, and --codes-only and --keep-crops are for a new one")
        return gallery, False

    if faces is None:
        assert person is not None
        pictures = images or []
        key_of(person), data_of(data or "")  # A bad call must not leave a new gallery behind.
        if existing is None and not pictures:
            raise BadInput(f"there is no gallery {path}", "no_gallery")
        points = options.landmarks_for(landmarks, *pictures)
        extracted = [
            engine.extract(picture, at, smallest_face=smallest_face)
            for picture, at in zip(pictures, points, strict=True)
        ]
        gallery, created = open_or_create()
        request = Enrolment(person, extracted, data, replace)
        for _, at, error in gallery.enroll_many([request], force, whole=True):
            if at is not None:
                error.args = (f"{pictures[at]}: {error}. --force overrides this",)
            raise error
        enrolled = gallery.person(person)
        fields = {"created": created, "person": enrolled.key, "pictures": enrolled.pictures}
        result(as_json, fields, f"{enrolled.key} has {count(enrolled.pictures, 'picture')}")
        return

    found = read_faces(faces, landmarks=landmarks)
    rows = rows_to_enrol(found.rows)
    if len(rows) < len(found.rows):
        note(f"Taking the {count(len(rows), 'row')} with the role 'enroll'")
    gallery, created = open_or_create()
    with progress() as report:
        outcome = enroll_rows(
            gallery,
            rows,
            force=force,
            replace=replace,
            smallest_face=smallest_face,
            progress=report,
        )
    left_out = found.left_out + outcome.left_out
    note_left_out(left_out)
    if outcome.first_error is not None and not outcome.pictures:
        outcome.first_error.args = (f"no picture in {faces} could be enrolled",)
        raise outcome.first_error
    totals = {"created": created, "people": outcome.people, "pictures": outcome.pictures}
    result(
        as_json,
        {**totals, "missing": outcome.missing, "left_out": [entry._asdict() for entry in left_out]},
        f"Enrolled {count(outcome.people, 'person', 'people')} from"
        f" {count(outcome.pictures, 'picture')}, and left out {len(left_out):,}",
        *(f"not enrolled: {missing}" for missing in outcome.missing),
    )


def _is_picture(word: str) -> bool:
    """A forgotten PERSON would otherwise enrol someone under the name of their first picture."""
    if not os.path.isfile(word):  # noqa: PTH113, as Path.is_file raises for some names
        return False
    try:
        check_picture(Path(word))
    except BadInput:
        return False
    return True
