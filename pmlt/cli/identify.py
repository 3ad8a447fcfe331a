from pmlt.cli import _options as options
from pmlt.cli._gallery import GalleryFile, GalleryModel, Key, advising, note_damage, report_decision
from pmlt.engine import DEFAULT_FAR
from pmlt.gallery import Gallery


@advising()
def command(
    path: GalleryFile,
    image: options.Image,
    far: options.Far = DEFAULT_FAR,
    landmarks: options.Landmarks = None,
    smallest_face: options.SmallestFace = None,
    key: Key = None,
    model: GalleryModel = None,
    trust: options.TrustedKeys = None,
    oldest_revision: options.OldestRevision = None,
    as_json: options.Json = False,
) -> bool:
    """Name the enrolled person in a picture, or answer "unknown"."""
    trusted = options.trust_for(trust, oldest_revision)
    with Gallery.open(path, model, key=key, trust=trusted) as gallery:
        (points,) = options.landmarks_for(landmarks, image)
        face = gallery.engine.extract(image, points, smallest_face=smallest_face)
        if not (decision := gallery.identify(face, far)):
            note_damage(gallery)
    return report_decision(decision, as_json, "unknown")
