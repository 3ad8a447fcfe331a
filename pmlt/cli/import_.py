from pathlib import Path
from typing import Annotated

from pmlt.cli._gallery import (
    ExportKey,
    GalleryFile,
    GalleryModel,
    Key,
    advising,
    count,
    transfer_text,
)
from pmlt.cli._options import Argument, Json
from pmlt.cli._output import result
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile,
    records: Annotated[Path, Argument(metavar="RECORDS", help="A file from 'pmlt export'.")],
    key: Key = None,
    export_key: ExportKey = None,
    model: GalleryModel = None,
    as_json: Json = False,
) -> None:
    """Apply an export to a gallery: all of it or none, and safely more than once.

    To start a door's gallery, copy the file, or give it its own key with 'pmlt migrate --new-key'.
    """
    with Gallery.open(path, model, key=key) as gallery:
        done = gallery.import_records(records, key=export_key)
        digest = gallery.digest()
    lines = [f"Imported {transfer_text(done)}; {done.current:,} needed no change"]
    if done.barred:
        lines.append(f"Kept out {count(done.barred, 'person', 'people')} removed here")
    if done.conflicts:
        others = f" and {count(done.conflicts - 1, 'other')}" if done.conflicts > 1 else ""
        lines.append(f"Changed both here and there, so one change is lost: {done.conflict}{others}")
    result(as_json, {**done._asdict(), "digest": digest}, *lines, f"The digest is {digest}")
