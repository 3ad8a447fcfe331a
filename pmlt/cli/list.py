from typing import Annotated

from pmlt.cli._gallery import (
    GalleryFile,
    GalleryModel,
    Key,
    advising,
    count,
    note_damage,
    suggesting,
)
from pmlt.cli._options import Argument, Json
from pmlt.cli._output import note, result, table
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile,
    person: Annotated[
        str | None, Argument(metavar="PERSON", help="List this person's pictures.")
    ] = None,
    key: Key = None,
    model: GalleryModel = None,
    as_json: Json = False,
) -> None:
    """List the people in a gallery, or one person's pictures."""
    with Gallery.open(path, model, key=key) as gallery:
        if person is not None:
            with suggesting(gallery, person):
                _list_pictures(gallery, person, as_json)
            return
        summary, people = gallery.inspect(), gallery.listing()
        note_damage(gallery)
    if not people and not as_json:
        note(f"No one is enrolled in {path}")
    fields = {
        "people": [entry._asdict() for entry in people],
        "digest": summary.digest,
        "damaged": summary.damaged,
        "unreadable": summary.unreadable,
    }
    rows = (
        (entry.key, count(entry.pictures, "picture") + ", damaged" * entry.damaged, entry.data)
        for entry in ([] if as_json else people)
    )
    result(as_json, fields, *table(rows))


def _list_pictures(gallery: Gallery, person: str, as_json: bool) -> None:
    pictures = [
        {"number": number, **picture._asdict(), "date": picture.date and picture.date.isoformat()}
        for number, picture in enumerate(gallery.pictures(person), 1)
    ]
    rows = (
        (p["number"], p["date"] or "-", "damaged" if p["damaged"] else f"quality {p['quality']}")
        for p in pictures
    )
    result(as_json, {"person": gallery.person(person).key, "pictures": pictures}, *table(rows))
