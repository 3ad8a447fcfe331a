"""The thesis recipe with its defaults: training cost, accuracy, and integers against floats."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pmlt
from pmlt import check
from pmlt.evaluation import ScoreTable
from pmlt.modelfile.container import original_path, unpack
from tools.benchmarks import spoil
from tools.benchmarks.accuracy import SETS, extract, print_table
from tools.benchmarks.peers import SHARED, face_rows

TRAININGS = (("lfw",), ("lfw", "essex"))  # `essex` only calibrates, so the fit is the same.


def train(model: Path, names: tuple[str, ...]) -> list[str]:
    faces = [SHARED / "faces" / name for name in names]
    command = [sys.executable, "-m", "pmlt", "train", *faces, "-o", model, "--recipe", "thesis"]
    start = time.monotonic()
    _, status, used = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status != 0:
        sys.exit("training failed")
    sections = unpack(model.read_bytes())
    return [
        f"{time.monotonic() - start:.0f} s",
        f"{used.ru_utime + used.ru_stime:.0f} s",
        f"{used.ru_maxrss >> 10} MiB",
        f"{(len(sections['GRID']) + len(sections['BACK'])) / 1024:.1f} KiB",
        f"{model.stat().st_size / 1024:.0f} KiB",
    ]


def measure(models: list[Path], name: str) -> dict[str, str]:
    engine = pmlt.Engine(models[0])
    original = check.load_original(engine, original_path(models[0]))
    probes, enrolled = face_rows(name, "probe"), face_rows(name, "enroll")
    names = [row.person for row in enrolled]
    people = np.array([names.index(row.person) for row in probes])
    sides = [extract(engine, list(map(spoil.clean, rows))) for rows in (probes, enrolled)]
    exported = engine.raw_scores(*sides).astype(float)
    floats = original.raw_scores(*(original.describe([f.crop for f in side]) for side in sides))
    own = people[:, None] == np.arange(len(names))
    figures = {"rank 1": f"{ScoreTable(exported, people).rank1():.1%}"}
    for model in models:
        threshold = check.raw_threshold(pmlt.Engine(model))
        found, accepted = check.compare(exported, floats, people, threshold), exported >= threshold
        figures["equal error"] = f"{found.eer:.2%}"
        figures["equal error in floats"] = f"{found.float_eer:.2%}"
        figures["score error, of the spread"] = f"{found.score_error:.1%}"
        at = f"calibrated on {model.stem}:"
        figures |= {
            f"{at} owners accepted": f"{accepted[own].mean():.1%}",
            f"{at} strangers accepted": f"{accepted[~own].mean():.3%}",
            f"{at} owners as in floats": f"{1 - found.owners_differing / found.owners:.1%}",
            f"{at} strangers as in floats": f"{1 - found.strangers_differing / (~own).sum():.3%}",
        }
    return figures


def main() -> None:
    with TemporaryDirectory() as folder:
        models = [Path(folder, " and ".join(names) + ".pmlt") for names in TRAININGS]
        costs = {m.stem: train(m, names) for m, names in zip(models, TRAININGS, strict=True)}
        columns = ["on the clock", "processor", "memory", "matcher and background", "file"]
        print_table("training on", columns, costs)
        figures = [measure(models, name) for name in SETS]
    print_table("figure", SETS, {row: [each[row] for each in figures] for row in figures[0]})


if __name__ == "__main__":
    main()
