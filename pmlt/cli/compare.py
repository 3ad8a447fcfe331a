from pathlib import Path
from typing import Annotated

from pmlt.cli._gallery import report_decision
from pmlt.cli._options import (
    Argument,
    Far,
    Json,
    Landmarks,
    Model,
    OldestRevision,
    Option,
    SmallestFace,
    TrustedKeys,
    landmarks_for,
    trust_for,
)
from pmlt.engine import DEFAULT_FAR, Engine, one_in
from pmlt.files import check_result
from pmlt.gallery import Gallery

_PERSON = "same person"


def command(
    reference: Annotated[Path, Argument(metavar="IMAGE", help="The face as if enrolled.")],
    probe: Annotated[Path, Argument(metavar="IMAGE", help="The face at the door.")],
    far: Far = DEFAULT_FAR,
    plot: Annotated[
        Path | None, Option(metavar="PNG", help="Draw how one face maps onto the other.")
    ] = None,
    model: Model = None,
    trust: TrustedKeys = None,
    oldest_revision: OldestRevision = None,
    landmarks: Landmarks = None,
    smallest_face: SmallestFace = None,
    as_json: Json = False,
) -> bool:
    """Decide whether two pictures show one person, as a gallery of one would."""
    one_in(far)
    engine = Engine(model, trust=trust_for(trust, oldest_revision))
    pictures = (reference, probe)
    if plot is not None:
        check_result(plot, filter(None, [*pictures, model, landmarks, *(trust or ())]))
    enrolled, presented = (
        engine.extract(picture, points, smallest_face=smallest_face)
        for picture, points in zip(pictures, landmarks_for(landmarks, *pictures), strict=True)
    )
    with Gallery.in_memory(engine) as gallery:
        gallery.enroll(_PERSON, [enrolled], force=True)
        decision = gallery.verify(_PERSON, presented, far=far)
    if plot is not None:
        from pmlt.plots.compare import draw

        draw(engine, presented, enrolled, plot)
    return report_decision(decision, as_json, "rejected")
