from pmlt.cli._gallery import GalleryFile, GalleryModel, Key, advising, count
from pmlt.cli._options import Json
from pmlt.cli._output import result
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile, key: Key = None, model: GalleryModel = None, as_json: Json = False
) -> None:
    """Give up the records of a gallery that cannot be read.

    They are erased and no longer reported, so keep a copy of the file. To mend a damaged person,
    import them from another gallery or enrol a new picture. It also takes a file that was cut
    short.
    """
    with Gallery.open(path, model, key=key, salvage=True) as gallery:
        unreadable = gallery.summary().unreadable
        gallery.repair()
        gallery.inspect()
        damaged = [person.key for person in gallery.listing() if person.damaged]
    result(
        as_json,
        {"given_up": unreadable, "damaged": damaged},
        f"Gave up {count(unreadable, 'unreadable record')}",
        *(f"still damaged: {person}" for person in damaged),
    )
