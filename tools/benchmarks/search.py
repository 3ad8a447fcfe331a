"""What the shortlist loses among 10,000 people, and what large galleries cost.

Every enrolled person of the four test sets comes first, then one picture of each training person,
and then made-up people: the upper face of one training person blended into the lower face of
another, mirrored half of the time. The gallery of 100,000 repeats those 10,000 faces under other
keys, which serves for timing only. It needs 800 MB of disk for a minute.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import pmlt
from pmlt.data.faces import Row
from pmlt.gallery import Enrolment
from pmlt.gallery.migration import crop_shape
from tools.benchmarks.accuracy import SETS, print_table
from tools.benchmarks.peers import face_rows, seconds

PEOPLE = 10_000
FAR = 1e-3


def extract(engine: pmlt.Engine, rows: list[Row]) -> list[pmlt.Face]:
    return [engine.extract(row.path, row.landmarks, check_quality=False) for row in rows]


def made_up(engine: pmlt.Engine, real: list[pmlt.Face]) -> Iterator[pmlt.Face]:
    random, shape = np.random.default_rng(0), crop_shape(engine)
    while True:
        upper, lower = (real[i].crop for i in random.choice(len(real), 2, replace=False))
        share = 1 / (1 + np.exp((np.arange(128)[:, None] - random.uniform(55, 80)) / 8))
        blend = (share * upper + (1 - share) * lower).round().astype(np.uint8)
        face = engine.extract(blend[:, :: random.choice([1, -1])], shape, check_quality=False)
        face.native.drop_crop()
        yield face


def fill(gallery: pmlt.Gallery, people: Iterator[tuple[str, pmlt.Face]]) -> None:
    while batch := [Enrolment(key, [face]) for key, face in itertools.islice(people, 1000)]:
        assert not gallery.enroll_many(batch, force=True)


def shortlist_loss(gallery: pmlt.Gallery) -> dict[str, list[str]]:
    """Only a probe whose owner outscores the shortlist's best needs the exhaustive search."""
    counts = {}
    for name in SETS:
        rows = face_rows(name, "probe")
        first = lost = 0
        for row, face in zip(rows, extract(gallery.engine, rows), strict=True):
            own = gallery.verify(f"{name}/{row.person}", face).score
            found = gallery.identify(face, FAR).score
            first += own == found
            lost += own > found and own == gallery.scores(face).max()
        counts[name] = (len(rows), first, lost)
    counts["all"] = tuple(map(sum, zip(*counts.values(), strict=True)))
    return {
        name: [f"{probes:,}", f"{first / probes:.2%}", f"{lost} ({100 * lost / probes:.2f} points)"]
        for name, (probes, first, lost) in counts.items()
    }


def timed_calls(
    path: Path, faces: list[pmlt.Face], key: bytes | None
) -> list[Callable[[], object]]:
    """Opening, enrolling one more, and searching."""
    gallery, numbers = pmlt.Gallery.open(path, key=key), itertools.count()
    probes = itertools.cycle(faces)

    def enroll() -> None:
        # Forced, because so few faces would be refused as duplicates. The search stands in for
        # that check.
        gallery.identify(face := next(probes), FAR)
        gallery.enroll(f"more/{next(numbers)}", face, force=True)

    return [
        lambda: pmlt.Gallery.open(path, key=key),
        enroll,
        lambda: gallery.identify(next(probes), FAR),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--largest", type=int, default=100_000, help="people")
    options = parser.parse_args()
    engine = pmlt.Engine(options.model)

    rows = {f"{name}/{row.person}": row for name in SETS for row in face_rows(name, "enroll")}
    for name in ("essex", "yaleb", "lfw"):
        rows |= {f"{name}/{row.person}": row for row in face_rows(name, "train", "calibrate")}
    real = extract(engine, list(rows.values()))
    sources = [face for face, row in zip(real, rows.values(), strict=True) if row.role == "train"]
    people = dict(zip(rows, real, strict=True))
    people |= zip(map(str, range(PEOPLE - len(real))), made_up(engine, sources), strict=False)
    print(f"{len(real):,} real people and {len(people) - len(real):,} made-up ones")
    probes = extract(engine, face_rows("lfw", "probe")[:100])

    galleries = {
        "10,000": (PEOPLE, None),
        f"{options.largest:,}": (options.largest, None),
        "10,000, encrypted": (PEOPLE, bytes(32)),
    }
    with tempfile.TemporaryDirectory() as folder:
        calls = []
        for number, (size, key) in enumerate(galleries.values()):
            path = Path(folder, str(number))
            copies = ((f"{i}", face) for i, face in enumerate(itertools.cycle(people.values())))
            with pmlt.Gallery.create(path, engine, key=key) as gallery:
                fill(gallery, itertools.islice(copies if number else people.items(), size))
                if number == 0:
                    columns = ("probes", "rank 1", "lost to the shortlist")
                    print_table("set", columns, shortlist_loss(gallery))
            calls += timed_calls(path, probes, key)
        random = np.random.default_rng(0)
        rival = random.standard_normal((PEOPLE, 512), np.float32)
        # CPU time leaves out the wait for the disk, so enrolling is also timed by the clock.
        *times, scan = seconds(*calls, lambda: (rival @ rival[0]).argmax())
        waits = seconds(*calls[1::3], clock=time.perf_counter)

    costs = np.column_stack([np.reshape(times, (-1, 3)), waits]) * 1000
    lines = {
        name: [f"{ms:.2f} ms" for ms in row] for name, row in zip(galleries, costs, strict=True)
    }
    lines[f"{options.largest:,} over 10,000"] = [f"{x:.1f} times" for x in costs[1] / costs[0]]
    lines["NumPy, 10,000 rival templates"] = ["", "", f"{scan * 1000:.2f} ms", ""]
    lines["NumPy over pmlt"] = ["", "", f"{scan / times[2]:.1f} times", ""]
    print_table("people", ("open", "enrol one", "search", "enrol one, with the disk's wait"), lines)


if __name__ == "__main__":
    main()
