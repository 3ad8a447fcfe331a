"""The time and memory of a large `pmlt evaluate`. Other arguments go to that command."""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from pmlt.data.tables import POINT_COLUMNS
from tools.benchmarks.peers import ROOT, face_rows


def write_table(path: Path, people: int) -> None:
    """Each press photo stands for a person, and with moved landmarks for their probe."""
    random = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "person", "role", "condition", *POINT_COLUMNS])
        for person, row in enumerate(face_rows("lfw", "train")[:people]):
            for role, noise in (("enroll", 0), ("probe", 5)):
                points = row.landmarks + random.normal(0, noise, (5, 2))
                table.writerow([row.path, person, role, person % 4, *points.ravel().round(1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10_000)
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "faces.csv", options.people)
        command = [sys.executable, "-m", "pmlt", "evaluate", folder, "--json", *others]
        command += ["--report", folder / "report.html"]
        figures = json.loads(subprocess.check_output(command, cwd=ROOT))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    comparisons = figures["people"] * figures["probes"]
    print(
        f"{comparisons:,} comparisons: {used.ru_maxrss * 1024 / 1e9:.2f} GB "
        f"at the peak, {used.ru_utime + used.ru_stime:.0f} s of processor time"
    )


if __name__ == "__main__":
    main()
