"""Writes a sample of each kind of stored file, from generated data and a tiny random model.

    python tests/gallery/golden/make.py tests/gallery/golden/versionN.tar.xz

Run it when a format version is added. An archive that a release has shipped is never made again.
"""

import hashlib
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import pmlt
from pmlt.gallery import Enrolment
from pmlt.modelfile.calibration import DECADES, calibration_section
from pmlt.modelfile.container import numbers, pack
from pmlt.modelfile.front import Bank, crop_section
from pmlt.modelfile.layers import MIDDLE, Filter, Kind, Step, network_bytes
from pmlt.modelfile.terminal import POSITIONS, MatcherSection

KEY = bytes(range(32))
POINTS = np.array([[39, 50], [89, 50], [64, 78], [44, 100], [84, 100]], float)
DATE = datetime(2027, 1, 4, tzinfo=UTC)


def picture(person, take=0):
    """The same on every machine, and with every NumPy."""

    def squares(*seed):
        levels = np.frombuffer(hashlib.shake_128(bytes(seed)).digest(256), np.uint8)
        return levels.reshape(16, 16).repeat(8, 0).repeat(8, 1)

    return 48 + squares(person) // 2 + squares(person, take) // 16


def face(engine, person, take=0):
    return engine.extract(picture(person, take), POINTS, check_quality=False)


def tiny_model():
    random = np.random.default_rng(0)

    def layer(outputs, depth, channels=1):
        weights = random.integers(-1, 2, (outputs, depth)) * channels
        gain = np.full(outputs, min(32767, round(65536 / np.sqrt((weights**2).sum(1).mean()))))
        return Filter(weights, gain, MIDDLE * (65536 - gain * weights.sum(1)))

    contrasts = np.tile(np.isin(np.arange(32), range(24, 30)), 4)
    steps = [
        Step(Kind.DENSE, 0, (16, 16, 32), kernel=2, stride=2),
        Step(Kind.DENSE, 1, (4, 4, 8), kernel=4, stride=4),
        Step(Kind.DENSE, 2, (1, 1, 128), kernel=4),
    ]
    filters = [layer(32, 128, contrasts), layer(8, 512), layer(128, 128)]
    each = np.ones(POSITIONS)
    matcher = MatcherSection(1, 0.1, 8, 6 * each, -3 * each, each, -np.ones(9), -np.ones(18))
    return pack(
        {
            "CROP": crop_section(POINTS),
            "GABR": Bank(terms=1).section(),
            "NETW": numbers(1, 1) + network_bytes((32, 32, 32), steps, filters, [3, 1]),
            "MTCH": matcher.section(),
            "CALB": calibration_section(np.tile(10_000 * DECADES, (2, 1, 1)), 4),
        }
    )


def fill(gallery, folder, name):
    """Two people, a removal, an enrolment after a removal, and a frozen site."""
    engine = gallery.engine

    def enroll(key, data, person, takes):
        faces = [face(engine, person, take) for take in takes]
        assert not gallery.enroll_many([Enrolment(key, faces, data, False, [DATE] * len(faces))])

    enroll("zoé", "Zoé", 1, [0, 1])
    enroll("back", "", 2, [0])
    enroll("gone", "", 3, [0])
    gallery.export_records(folder / f"{name}-earlier.records", ["gone"])
    gallery.remove("gone")
    gallery.remove("back")
    enroll("back", "again", 4, [0])
    gallery.calibrate({str(person): face(engine, person) for person in range(10, 18)})
    gallery.export_records(folder / f"{name}.records")
    gallery.export_records(folder / f"{name}-removals.records", removals_only=True)
    image = gallery.image(20 * 1024, 1024, 16, codes_only=True)
    (folder / f"{name}.image").write_bytes(image)


def main(archive):
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "x:xz") as tar:
        folder = Path(name)
        (folder / "model.pmlt").write_bytes(model := tiny_model())
        for kind, key in (("plain", None), ("sealed", KEY)):
            path = folder / f"{kind}.gallery"
            with pmlt.Gallery.create(path, model, key=key, keep_crops=bool(key)) as gallery:
                fill(gallery, folder, kind)
                print(kind, gallery.digest())
        for path in sorted(folder.iterdir()):
            entry = tarfile.TarInfo(path.name)
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                tar.addfile(entry, file)


if __name__ == "__main__":
    main(sys.argv[1])
