"""What the locator finds, what the quality check refuses, and what both cost."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import cv2
import numpy as np
from cv2.data import haarcascades
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

import pmlt
from pmlt import native
from pmlt.data.faces import Row
from pmlt.evaluation import ScoreTable
from pmlt.modelfile.container import unpack
from pmlt.modelfile.locator import FACE_WIDTH, SHAPE, SPAN
from pmlt.training.locator.backgrounds import read_backgrounds
from pmlt.training.locator.material import Picture, pose_of
from pmlt.training.terminal.canvas import as_complex, as_points
from tools.benchmarks import spoil
from tools.benchmarks.accuracy import print_table
from tools.benchmarks.peers import SHARED, face_rows, seconds
from tools.benchmarks.spoil import Probe

SETS = "orl", "london", "lfw", "yaleb"
NEAR = 0.25  # A face counts as found when its landmarks are this close, in eye distances.
TURNED = 25  # degrees

clean = cache(spoil.clean)
rows_of = cache(face_rows)


@cache
def backgrounds() -> list[Picture]:
    return read_backgrounds(SHARED / "faces/backgrounds/test")[0]


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count}/{total})"


def paste(
    rng: np.random.Generator,
    probe: Probe,
    scenes: Sequence[Picture],
    widest: float = 0.8,
    tilt: float | None = None,
) -> Probe:
    """At a random place in a random scene, with the face wholly inside and from a fifth to
    `widest` of the shorter side wide. `tilt`, in degrees either way, replaces the face's own."""
    picture, points = probe[0], as_complex(probe[1])
    centre, gain = map(complex, pose_of(points))
    scene = Image.fromarray(scenes[int(rng.integers(len(scenes)))]).copy()
    face = min(scene.size) * 0.2 * (widest / 0.2) ** rng.random()
    angle = np.angle(gain) if tilt is None else np.radians(tilt) * rng.choice([-1, 1])
    step = gain / (face * SPAN / FACE_WIDTH * np.exp(1j * angle))
    place = complex(*(rng.uniform(face / 2, side - face / 2) for side in scene.size))
    factor = max(1, round(abs(step)))  # A warp does not filter.
    source = np.asarray(Image.fromarray(picture).reduce(factor))
    corner, along = (centre - step * place - (factor - 1) * (0.5 + 0.5j)) / factor, step / factor
    affine = np.array(
        [[along.real, -along.imag, corner.real], [along.imag, along.real, corner.imag]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pasted = cv2.warpAffine(
        source, affine, scene.size, np.array(scene), flags, cv2.BORDER_TRANSPARENT
    )
    return np.asarray(pasted, np.uint8), as_points(place + (points - centre) / step)


def cropped(probe: Probe) -> Probe:
    """The square as wide as the face, so that the face touches every edge."""
    centre, gain = map(complex, pose_of(as_complex(probe[1])))
    half = abs(gain) * FACE_WIDTH / SPAN / 2
    left, top = (max(0, round(at - half)) for at in (centre.real, centre.imag))
    square = probe[0][top : round(centre.imag + half), left : round(centre.real + half)]
    return square, probe[1] - [left, top]


def found(engine: pmlt.Engine, probes: Iterable[Probe]) -> str:
    near = [
        any(
            np.linalg.norm(face.landmarks - points, axis=1).mean()
            < NEAR * np.linalg.norm(points[1] - points[0])
            for face in engine.locate(picture)
        )
        for picture, points in probes
    ]
    return share(sum(near), len(near)) if near else ""


def attempt(
    engine: pmlt.Engine, picture: Picture, landmarks: NDArray[np.float64] | None = None
) -> pmlt.Face | pmlt.NoUsableFace:
    try:
        return engine.extract(picture, landmarks)
    except pmlt.NoUsableFace as refusal:
        return refusal


def finding(engine: pmlt.Engine) -> None:
    rng = np.random.default_rng(0)

    def pasted(row: Row, widest: float = 0.8, tilt: float | None = None) -> Probe:
        return paste(rng, clean(row), backgrounds(), widest, tilt)

    def is_turned(row: Row) -> bool:
        quality = attempt(engine, *clean(row)).quality
        return quality is not None and abs(quality.turn) >= TURNED

    changes: dict[str, tuple[Callable[[Row], Probe], int]] = {
        "as they are": (clean, 1),
        "pasted, three times each": (pasted, 3),
        "pasted at a fifth of the shorter side": (partial(pasted, widest=0.2), 1),
        "pasted, tilted by 20°": (partial(pasted, tilt=20), 1),
        "cropped to the face": (lambda row: cropped(clean(row)), 1),
        "masked": (spoil.masked, 1),
        "eyes covered": (spoil.barred, 1),
    }
    sets = [rows_of(name, "probe") for name in SETS]
    lines = {
        title: [found(engine, map(change, rows * times)) for rows in sets]
        for title, (change, times) in changes.items()
    }
    turned = [found(engine, map(clean, filter(is_turned, rows))) for rows in sets]
    print_table("probes found", SETS, {**lines, f"those turned by {TURNED}° or more": turned})


def equal_error(engine: pmlt.Engine, faces: dict[Row, pmlt.Face]) -> float:
    enrolled = {row.person: face for row, face in faces.items() if row.role == "enroll"}
    probes = [row for row in faces if row.role == "probe" and row.person in enrolled]
    site = list(enrolled.values())
    scores = engine.score([faces[row] for row in probes], site, site)
    return ScoreTable(scores, [list(enrolled).index(row.person) for row in probes]).eer()


def recognising(engine: pmlt.Engine) -> None:
    """On the same pictures both ways: those that are acquired without landmarks."""
    lines = {}
    for name in SETS:
        rows = rows_of(name, "enroll") + rows_of(name, "probe")
        own = {r: f for r in rows if isinstance(f := attempt(engine, clean(r)[0]), pmlt.Face)}
        given = {row: engine.extract(*clean(row), check_quality=False) for row in own}
        other = sum(
            np.linalg.norm((own[row].landmarks - face.landmarks).mean(0))
            > face.quality.eye_distance
            for row, face in given.items()
        )
        rates = equal_error(engine, own), equal_error(engine, given)
        percentages = [f"{rate:.2%}" for rate in (*rates, 1.3 * rates[1] + 0.001)]
        lines[name] = [*percentages, share(len(own), len(rows)), str(other)]
    columns = "own landmarks", "supplied", "target", "pictures acquired", "took another face"
    print_table("equal error", columns, lines)


def tally(outcomes: Iterable[pmlt.Face | pmlt.NoUsableFace], enrolling: bool) -> str:
    reasons = Counter(
        (o.quality.enrolment if enrolling else "ok") if isinstance(o, pmlt.Face) else o.reason
        for o in outcomes
    )
    total = reasons.total()
    del reasons["ok"]
    listed = (f"{count} `{reason}`" for reason, count in reasons.most_common())
    return ", ".join([share(reasons.total(), total), *listed])


def refusing(engine: pmlt.Engine) -> None:
    groups: dict[str, list[Probe]] = {n: list(map(clean, rows_of(n, "probe"))) for n in SETS}
    groups["masked orl"] = list(map(spoil.masked, rows_of("orl", "probe")))
    enrolling = {f"{n}, to enrol": list(map(clean, rows_of(n, "enroll"))) for n in SETS}
    lines = {
        title: [
            tally((attempt(engine, *probe) for probe in probes), title in enrolling),
            tally((attempt(engine, probe[0]) for probe in probes), title in enrolling),
        ]
        for title, probes in {**groups, **enrolling}.items()
    }
    print_table("refused", ["with supplied landmarks", "with none"], lines)


def faceless(engine: pmlt.Engine) -> None:
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:240j, -1:1:320j]

    def shown(pattern: NDArray[np.floating]) -> Picture:
        grey = rng.uniform(0, 255) + 2 ** rng.uniform(0, 8) * pattern
        return grey.clip(0, 255).astype(np.uint8)

    def cloud() -> Picture:
        smooth = gaussian_filter(rng.normal(size=x.shape), rng.uniform(1, 12))
        return shown(smooth / smooth.std())

    plain = [
        shown(pattern)
        for _ in range(300)
        for pattern in (0 * x, rng.normal(size=x.shape), x * rng.normal() + y * rng.normal())
    ]
    groups = {
        "backgrounds": backgrounds(),
        "blank, noise, gradient": plain,
        "smoothed noise": [cloud() for _ in range(1000)],
    }
    lines = {
        title: [
            share(sum(isinstance(attempt(engine, p, at), pmlt.Face) for p in group), len(group))
            for at in (None, SHAPE * 1.5 + 20)
        ]
        for title, group in groups.items()
    }
    print_table("usable faces in", ["without landmarks", "with made-up landmarks"], lines)


def _resized(pictures: Iterable[Picture], size: tuple[int, int]) -> list[Picture]:
    return [np.asarray(Image.fromarray(picture).resize(size)) for picture in pictures]


def _door_frames() -> list[Picture]:
    rng, empty = np.random.default_rng(0), _resized(backgrounds(), (320, 240))
    return [paste(rng, clean(row), empty)[0] for row in rows_of("orl", "probe")]


def costs(engine: pmlt.Engine) -> None:
    lines = {}
    empty = _resized(backgrounds(), (320, 240))
    for title, frames in ("with a face", _door_frames()), ("without", empty):
        work = [native.core().locator_multiply_adds(engine.native, frame) for frame in frames]
        lines[title] = [f"{millions:.2f} M" for millions in np.quantile(work, [0.5, 1]) / 1e6]
    print_table("multiply-adds, 320 x 240", ["median", "most"], lines)
    sections = unpack(engine.file)
    print(f"\n`LOCR` and `QUAL` take {len(sections['LOCR'] + sections['QUAL']) / 1024:.1f} KiB.")


def speed(engine: pmlt.Engine) -> None:
    haar = cv2.CascadeClassifier(haarcascades + "haarcascade_frontalface_alt2.xml")

    def cascade(picture: Picture) -> object:
        return haar.detectMultiScale(picture, 1.2, minSize=(len(picture) // 5,) * 2)

    def each(work: Callable[[Picture], object], pictures: list[Picture]) -> None:
        for picture in pictures:
            work(picture)

    lines, frames = {}, _door_frames()[::30]
    for size in (320, 240), (640, 480), (1920, 1440):
        pictures = _resized(frames, size)
        works = engine.locate, partial(attempt, engine), cascade
        times = seconds(*(partial(each, work, pictures) for work in works), rounds=5)
        cells = [f"{time / len(pictures) * 1e3:.2f} ms" for time in times]
        lines["{} x {}".format(*size)] = [*cells, f"{times[2] / times[0]:.0f}"]
    columns = "`locate`", "`extract`", "Haar cascade", "cascade over `locate`"
    print_table("grey frame", columns, lines)


def main() -> None:
    parts = {p.__name__: p for p in (finding, recognising, refusing, faceless, costs, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    rows_of(SETS[0], "probe")  # Says so if the face sets are missing.
    for name in options.only:
        parts[name](pmlt.Engine(options.model))


if __name__ == "__main__":
    main()
