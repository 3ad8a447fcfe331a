"""The thesis recipe trained on lfw: training cost, accuracy, agreement, speed and search."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

import pmlt
from pmlt import check, native
from pmlt.data.faces import Row
from pmlt.evaluation import ScoreTable
from pmlt.modelfile.container import unpack
from pmlt.modelfile.front import Bank
from pmlt.thesis import clustering
from pmlt.thesis.features import float_magnitudes
from pmlt.thesis.model import Model
from pmlt.training.thesis import Settings, baum_welch
from pmlt.training.thesis.corpus import align, gather
from pmlt.training.thesis.stages import Stages
from tools.benchmarks.peers import ROOT, SHARED, Rival, face_rows, seconds

MODEL = ROOT / "build/benchmarks/thesis.pmlt"
SETS = ("orl", "london", "yaleb", "lfw")
_GALLERY = 1000


def train() -> None:
    """Runs the command with every setting at its default."""
    MODEL.parent.mkdir(parents=True, exist_ok=True)
    command = ["-m", "pmlt", "train", SHARED / "faces/lfw", "-o", MODEL, "--recipe", "thesis"]
    start = time.monotonic()
    _, status, used = os.wait4(subprocess.Popen([sys.executable, *map(str, command)]).pid, 0)
    if status != 0:
        sys.exit("training failed")
    sections = unpack(MODEL.read_bytes())
    print(
        f"training: {time.monotonic() - start:.0f} s on the clock, "
        f"{used.ru_utime + used.ru_stime:.0f} s of processor, {used.ru_maxrss >> 10} MiB; "
        f"matcher and background {(len(sections['GRID']) + len(sections['BACK'])) / 1024:.1f} KiB"
    )


@cache
def engine() -> pmlt.Engine:
    """Trained once, and kept in build/."""
    if not MODEL.exists():
        train()
    return pmlt.Engine(MODEL)


def faces(rows: list[Row]) -> list[pmlt.Face]:
    return [engine().extract(row.path, row.landmarks, check_quality=False) for row in rows]


def accuracy() -> None:
    original = check.load_original(engine(), check.original_path(MODEL))
    print("set: rank 1, equal error (float); same decisions of owners, strangers; owners accepted")
    for name in SETS:
        enrolled, probes = face_rows(name, "enroll"), face_rows(name, "probe")
        names = [row.person for row in enrolled]
        people = np.array([names.index(row.person) for row in probes])
        sides = faces(probes), faces(enrolled)
        exported = engine().raw_scores(*sides).astype(float)
        floats = original.raw_scores(*(original.describe([f.crop for f in s]) for s in sides))
        table, threshold = ScoreTable(exported, people), check.raw_threshold(engine(), 1e-4)
        report = check.compare(exported, floats, people, threshold)
        print(
            f"{name}: {table.rank1():.1%}, {report.eer:.2%} ({report.float_eer:.2%}); "
            f"{1 - report.owners_differing / report.owners:.2%}, "
            f"{1 - report.strangers_differing / report.strangers:.3%}; "
            f"{(table.genuine >= threshold).mean():.1%}; score error {report.score_error:.1%}"
        )


def comparison_work() -> tuple[Callable[[], object], int]:
    """One probe against a batch, and the batch's size."""
    some = faces(face_rows("orl", "probe")[:201])
    return lambda: engine().raw_scores(some[0], some[1:]), len(some) - 1


def em_work() -> Callable[[], object]:
    """One iteration with 16 Gaussians on 3,000 pairs."""
    engine()
    settings = Settings()
    stages = Stages.begin(gather(face_rows("lfw", "train"), settings, lambda *_: None), settings)
    examples = baum_welch.Examples(stages.maps, stages.maps, stages.corpus.pairs)
    mapping = Model.load(check.original_path(MODEL)).mapping
    return lambda: baum_welch.maximise(mapping, examples.expect(mapping), settings)


def gabor_works() -> tuple[Callable[[], object], Callable[[], object], int]:
    """The float bank and cv2.filter2D on the same crops, and how many there are."""
    bank, crops = Bank(), align(face_rows("orl", "probe")[:8], Settings().shape())
    kernels = []
    for corner, window in zip(*bank.windows(), strict=True):
        response = np.roll(np.pad(window, (0, 96)), corner, (0, 1)).T
        kernel = np.fft.fftshift(np.fft.ifft2(response))
        # OpenCV gets the smallest square that holds all but a hundredth of the kernel's peak.
        half = abs(np.argwhere(abs(kernel) > 0.01 * abs(kernel).max()) - 64).max()
        kernel = kernel[64 - half : 65 + half, 64 - half : 65 + half]
        kernels.append([part.astype(np.float32) for part in (kernel.real, kernel.imag)])

    def opencv() -> object:
        return [
            np.hypot(*(cv2.filter2D(picture, -1, part)[::4, ::4] for part in parts))
            for picture in bank.levels().astype(np.float32)[crops]
            for parts in kernels
        ]

    return lambda: float_magnitudes(bank, crops), opencv, len(crops)


def speed() -> None:
    rival, image = Rival(), np.zeros((1, 3, 112, 112), np.float32)
    work, count = comparison_work()
    ours, theirs = seconds(work, lambda: rival.run(image), rounds=25)
    print(
        f"a comparison: {ours / count * 1e6:.1f} us; the rival: {theirs * 1e3:.2f} ms; "
        f"{theirs / ours * count:.0f} times"
    )
    *works, count = gabor_works()
    ours, theirs = seconds(*works)
    print(
        f"the float bank ({native.host().FFT}): {ours / count * 1e3:.2f} ms; "
        f"cv2.filter2D: {theirs / count * 1e3:.1f} ms; {theirs / ours:.1f} times"
    )


def search() -> None:
    """Everyone enrolled in any set, and lfw people with one picture, whom no pair included."""
    enrolled = [row for name in SETS for row in face_rows(name, "enroll")]
    pictures: dict[str, list[Row]] = {}
    for row in face_rows("lfw", "train"):
        pictures.setdefault(row.person, []).append(row)
    enrolled += [rows[0] for rows in pictures.values() if len(rows) == 1][
        : _GALLERY - len(enrolled)
    ]
    columns = {(row.source, row.person): column for column, row in enumerate(enrolled)}
    gallery, found = faces(enrolled), Model.load(check.original_path(MODEL)).search
    assert found is not None
    count, anchors = int(found.shortlist * _GALLERY), len(found.clusters.weights)
    print(f"rank 1 among {_GALLERY:,}: exhaustive, and with {count} + {anchors} comparisons")
    totals = np.zeros(3)
    for name in SETS:
        rows = face_rows(name, "probe")
        probes, own = faces(rows), [columns[row.source, row.person] for row in rows]
        scores = engine().raw_scores(probes, gallery).astype(float)
        chosen = clustering.nearest(-engine().raw_scores(probes, gallery, code_only=True), count)
        right = [(s.argmax(1) == own).sum() for s in (scores, np.where(chosen, scores, -np.inf))]
        totals += [*right, len(rows)]
        print(f"{name}: {right[0] / len(rows):.1%}, {right[1] / len(rows):.1%}")
    print(f"all: {totals[0] / totals[2]:.1%}, {totals[1] / totals[2]:.1%}")


def main() -> None:
    parts = {part.__name__: part for part in (train, accuracy, speed, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="The default is all of them.")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else parts:
        parts[name]()


if __name__ == "__main__":
    main()
