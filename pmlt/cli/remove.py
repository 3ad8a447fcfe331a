from typing import Annotated

from pmlt.cli._gallery import GalleryFile, GalleryModel, Key, PersonKey, advising, suggesting
from pmlt.cli._options import Json, Option
from pmlt.cli._output import note, result
from pmlt.errors import BadInput
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile,
    person: PersonKey,
    picture: Annotated[
        int | None,
        Option("--picture", metavar="N", min=1, help="Only this one, as 'pmlt list' numbers them."),
    ] = None,
    key: Key = None,
    model: GalleryModel = None,
    as_json: Json = False,
) -> None:
    """Erase a person from a gallery. No earlier export brings them back."""
    with Gallery.open(path, model, key=key) as gallery, suggesting(gallery, person):
        if picture is None:
            gallery.remove(person)
            if gallery.summary().frozen:
                note(
                    "If the frozen background was made with their face, run 'pmlt calibrate' again"
                )
        elif (pictures := gallery.person(person).pictures) < max(picture, 2):
            raise BadInput(f"{person} has no picture {picture} to spare, as they have {pictures}")
        else:
            gallery.enroll(person, [], replace=picture - 1)
    what = person if picture is None else f"picture {picture} of {person}"
    result(as_json, {"removed": person, "picture": picture}, f"Removed {what}")
