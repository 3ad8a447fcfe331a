"""From pictures to faces, and from faces to scores."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmlt import native
from pmlt.data.pictures import ImageLike, read_picture
from pmlt.errors import BadInput, BadModel, Error, NoUsableFace
from pmlt.face import Detection, Face, Quality

if TYPE_CHECKING:
    from pmlt.data.faces import Row
    from pmlt.signing import Trust

ModelLike: TypeAlias = str | os.PathLike[str] | bytes | None
Faces: TypeAlias = Face | Iterable[Face]

DEFAULT_MODEL = Path(__file__).with_name("default.pmlt")
DEFAULT_FAR = 1e-4
LARGEST_MODEL = 256 << 20
_WIDTH_IN_EYES = 2.2  # a face's width over the distance between its eyes

_SMALL_FACE_ADVICE = "To look for one under a fifth of the shorter side, give --smallest-face"


class Threshold(NamedTuple):
    score: float  # Accept at or above it.
    extrapolated: bool  # The calibration had too few strangers to see this rate.


class Engine:
    """A model, run by the same code as at the door. Threads can share one."""

    def __init__(self, model: ModelLike = None, *, trust: "Trust | None" = None) -> None:
        """`model` is a path or the file's bytes. The default is the model in the package.

        With `trust`, only a model that one of its keys signed will open.
        """
        source = DEFAULT_MODEL if model is None else model
        self.file = source if isinstance(source, bytes) else _read_model(source)
        try:
            if trust is not None:
                trust.check(self.file)
            self.native = native.core().OwnedModel(self.file)
        except BadModel as error:
            raise _naming(source, error) from None

    def __reduce__(self) -> tuple[type["Engine"], tuple[bytes]]:
        return Engine, (self.file,)

    @cached_property
    def info(self) -> dict[str, Any]:
        """What the model says of itself: its name, recipe, terms and training."""
        from pmlt.modelfile.container import unpack

        try:
            return dict(json.loads(unpack(self.file).get("INFO", b"{}").rstrip(b"\0")))
        except (ValueError, TypeError) as error:
            raise BadModel("the model's description is not a JSON object") from error

    def extract(
        self,
        image: ImageLike,
        landmarks: ArrayLike | None = None,
        *,
        check_quality: bool = True,
        smallest_face: int | None = None,
    ) -> Face:
        """Describes the face at `landmarks`, or else the largest one. May raise NoUsableFace.

        `landmarks` are x and y of the eyes, the nose tip and the mouth corners, or the first three.
        `smallest_face` is a width in pixels; the default is a fifth of the shorter side.
        """
        width: float | None = _checked_width(smallest_face)
        points = None if landmarks is None else _checked_points(landmarks)
        if points is not None:
            width = max(1.0, _WIDTH_IN_EYES * math.dist(*points[:2].tolist()))
        picture = read_picture(image, width)
        owned, error = self.native.extract(
            picture.pixels,
            None if points is None else picture.from_full(points),
            math.ceil((smallest_face or 0) / picture.step),
            check_quality,
        )
        if error is not None:
            if isinstance(error, NoUsableFace):
                fields = owned.quality()
                fields["eye_distance"] *= picture.step
                error.quality = Quality(**fields)
            if error.reason == "no_face" and points is None and smallest_face is None:
                error.args = (f"{error}. {_SMALL_FACE_ADVICE}",)
            raise _naming(image, error)
        return Face(owned, picture.to_full(owned.landmarks()))

    def extract_rows(
        self,
        rows: Iterable["Row"],
        *,
        check_quality: bool = True,
        smallest_face: int | None = None,
        keep_crops: bool = True,
    ) -> Iterator[Face | Error]:
        """A face or the refusal for each row, in order, on all cores or the cluster."""
        from pmlt import parallel

        options = {"check_quality": check_quality, "smallest_face": _checked_width(smallest_face)}
        return parallel.map(partial(self._try_row, options, keep_crops), rows, batch=16)

    def _try_row(self, options: dict[str, Any], keep_crop: bool, row: "Row") -> Face | Error:
        try:
            face = self.extract(row.path, row.landmarks, **options)
        except (BadInput, NoUsableFace) as error:
            # Its traceback and causes would keep the decoded picture alive.
            error.__cause__ = error.__context__ = None
            return error.with_traceback(None)
        if not keep_crop:
            face.native.drop_crop()
        return face

    def locate(self, image: ImageLike, *, smallest_face: int | None = None) -> list[Detection]:
        """Every face in the picture, largest first."""
        picture = read_picture(image, _checked_width(smallest_face))
        found = self.native.locate(picture.pixels, math.ceil((smallest_face or 0) / picture.step))
        return [Detection(picture.to_full(at), size * picture.step, c) for at, size, c in found]

    def score(self, probes: Faces, references: Faces, site: Faces = ()) -> NDArray[np.float64]:
        """Probes x references. A score s says that one stranger in 10^s scores as high.

        `site` has one face for each person before this camera. A gallery keeps it by itself.
        """
        scores = self.native.scores(*map(natives, (probes, references, site)), False, True)
        return np.asarray(scores / native.core().SCORE_ONE)

    def raw_scores(
        self, probes: Faces, references: Faces, site: Faces = (), code_only: bool = False
    ) -> NDArray[np.int32]:
        """The matcher's own scores, before calibration."""
        faces = map(natives, (probes, references, site))
        return np.asarray(self.native.scores(*faces, code_only, False))

    def threshold(self, far: float = DEFAULT_FAR, comparisons: int = 1) -> Threshold:
        """For an attempt that makes `comparisons`, and lets a stranger in at the rate `far`."""
        score, extrapolated = self.native.threshold(one_in(far), max(0, min(comparisons, 1 << 62)))
        return Threshold(score / native.core().SCORE_ONE, extrapolated)


def one_in(far: float) -> int:
    """A false-accept rate as the engine takes it, never rounded to a looser one."""
    if not isinstance(far, Real) or not 1e-9 <= far <= 0.1:
        message = f"the false-accept rate is {far!r}, but must be from 1e-9 to 0.1"
        raise BadInput(message, "rate_out_of_range")
    return math.ceil(1 / float(far) * (1 - 1e-12))


def natives(faces: Faces) -> list[Any]:
    """The engine's own objects for one face or several."""
    listed = list(faces) if isinstance(faces, Iterable) else [faces]
    if not all(isinstance(face, Face) for face in listed):
        raise BadInput("expected faces: make them from pictures with Engine.extract")
    return [face.native for face in listed]


def _read_model(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= LARGEST_MODEL:
                return file.read(size or LARGEST_MODEL)  # A pipe has no size.
    except OSError as error:
        raise BadInput(f"{os.fspath(path)}: {error.strerror}", "unreadable") from error
    except (TypeError, ValueError) as error:
        raise BadInput(f"a model is a path or the bytes of its file, not {path!r}") from error
    raise BadModel(f"{os.fspath(path)}: a model has at most {LARGEST_MODEL >> 20} MiB")


def _naming(source: object, error: Error) -> Error:
    if isinstance(source, str | os.PathLike):
        error.args = (f"{os.fspath(source)}: {error}",)
    return error


def _checked_width(smallest_face: int | None) -> int | None:
    if smallest_face is None or (isinstance(smallest_face, Real) and 0 < smallest_face < 1 << 16):
        return smallest_face
    raise BadInput(f"the smallest face is a width in pixels, so it cannot be {smallest_face!r}")


def _checked_points(landmarks: ArrayLike) -> NDArray[np.float64]:
    try:
        points = np.asarray(landmarks, np.float64)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape not in ((5, 2), (3, 2)) or not np.isfinite(points).all():
        raise BadInput("landmarks are 5 x 2 or 3 x 2 finite numbers", "bad_landmarks")
    return points
