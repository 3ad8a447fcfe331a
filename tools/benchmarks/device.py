"""The reference firmware on emulated Cortex-M4 and M55: instructions, memory, and equal scores."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import pmlt
from pmlt.data.faces import Row
from pmlt.data.pictures import read_grey
from pmlt.device import check
from pmlt.device.firmware import GALLERY_FLASH_BYTES, Door, Event, Visit
from tests.device.budgets import BUDGETS
from tools.benchmarks.peers import SHARED, face_rows

PEOPLE = 100
ENROLLED_AT_THE_DOOR = 3


def scene(row: Row, number: int, eyes: float) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """A 320 x 240 frame with the face before a background, and the face's landmarks there."""
    assert row.landmarks is not None
    backgrounds = sorted((SHARED / "faces/backgrounds/test").glob("*.jpg"))
    frame = Image.fromarray(read_grey(backgrounds[number])).resize((320, 240))
    picture = Image.fromarray(read_grey(row.path))
    scale = eyes / np.linalg.norm(row.landmarks[1] - row.landmarks[0])
    picture = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    points = (row.landmarks + 0.5) * scale - 0.5
    corner = np.rint((110 + number * 37 % 100, 120) - points.mean(0))
    frame.paste(picture, (int(corner[0]), int(corner[1])))
    return np.asarray(frame), np.rint((points + corner) * 256) / 256


def same_as_on_a_pc(door: Door, engine: pmlt.Engine, visit: Visit, event: Event) -> bool:
    with pmlt.Gallery.open(door.gallery, engine) as gallery:
        attempt = gallery.attempt(visit.key or None, 1e-4, frames=3)
        decision = attempt.add(engine.extract(visit.frames[0], visit.landmarks))
    return (decision.person or "", decision.score * 65536) == (event.person, event.score)


def measure(
    engine: pmlt.Engine, core: str, image: bytes, newcomers: Sequence[Row], probes: Sequence[Row]
) -> dict[str, int]:
    """Counts are the highest over the probes, whose eyes are 30 to 95 pixels apart."""
    visits = []
    for number, (row, eyes) in enumerate(
        zip(probes, np.linspace(30, 95, len(probes)), strict=True)
    ):
        frame, points = scene(row, number, eyes)
        visits += [Visit("verify", row.person, [frame], points), Visit("identify", "", [frame])]
    with TemporaryDirectory() as folder:
        door = Door(engine, core, Path(folder))
        door.gallery.write_bytes(image)
        before = door.run(Visit("enroll", r.person, [scene(r, 0, 60)[0]]) for r in newcomers)
        with pmlt.Gallery.open(door.gallery, engine) as gallery:
            if len(gallery.people) != PEOPLE:
                raise SystemExit(f"{core} did not enrol everyone: {before}")
            gallery.export_records(Path(folder, "records"), [newcomers[0].person])
        after = door.run(visits)
        decisions = [event for event in after if event.what == "decision"]
        # A refused frame costs less, and has no score to compare.
        scored = [
            (visit, event)
            for visit, event in zip(visits, decisions, strict=True)
            if event.reason in ("ok", "no_match")
        ]
        same = all(same_as_on_a_pc(door, engine, *pair) for pair in scored)
        door.gallery.write_bytes(image)
        after += door.run([Visit("import"), Visit("remove", newcomers[0].person)])
        code, data = door.sizes()
    stack = max(event.stack for event in before + after)
    return {
        "verify_instructions": max(e.instructions for v, e in scored if v.kind == "verify"),
        "frame_instructions": max(e.instructions for v, e in scored if v.kind == "identify"),
        "ram_bytes": data + stack,
        "flash_bytes": code + len(engine.file),
        "identical": same,
        "start_instructions": after[0].instructions,
        "enroll_instructions": max(event.instructions for event in before[1:]),
        "stack_bytes": stack,
        "code_bytes": code,
        "visits": len(visits),
        "visits_accepted": sum(event.reason == "ok" for event in decisions),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--probes", type=int, default=14, help="each is verified and identified")
    parser.add_argument("--faces", type=int, default=104, help="whose scores are compared")
    arguments = parser.parse_args()
    engine = pmlt.Engine(arguments.model)
    staff = face_rows("london", "enroll")[:PEOPLE]
    newcomers = staff[:ENROLLED_AT_THE_DOOR]
    gallery = pmlt.Gallery.in_memory(engine)
    for row in staff[ENROLLED_AT_THE_DOOR:]:
        gallery.enroll(row.person, engine.extract(row.path, row.landmarks), force=True)
    image = gallery.image(GALLERY_FLASH_BYTES)
    probes = face_rows("london", "probe")[: arguments.probes]
    everyone = [
        row for name in ("orl", "london", "yaleb", "lfw") for row in face_rows(name, "probe")
    ]
    results = {}
    for core in BUDGETS:
        figures = measure(engine, core, image, newcomers, probes)
        report = check.run(engine, everyone, core, most=arguments.faces)
        results[core] = figures | {
            "identical": figures["identical"] and report.identical,
            "faces_compared": report.faces,
            "scores_compared": report.scores,
        }
    if arguments.json:
        print(json.dumps(results))
        return
    print("| key | " + " | ".join(f"{core} | at most" for core in results) + " |")
    print("|---" * (1 + 2 * len(results)) + "|")
    for key in results["cortex-m4"]:
        cells = [
            value for core in results for value in (results[core][key], BUDGETS[core].get(key))
        ]
        print(f"| `{key}` | " + " | ".join(map(shown, cells)) + " |")


def shown(value: int | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:,}"


if __name__ == "__main__":
    main()
