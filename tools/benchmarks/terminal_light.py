"""Whether the T-SSM of thesis chapter 6 would help the terminal recipe's local maps."""

import argparse

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import pmlt
from pmlt.evaluation import ScoreTable
from pmlt.turbo import Schedule, Ssm
from tools.benchmarks import spoil
from tools.benchmarks.accuracy import extract, print_table, rates
from tools.benchmarks.peers import face_rows

_CODE = 128
_STEPS = (0.001, 0.03, 0.3)  # S, over the variance of the noise
_SETS = ("yaleb", "orl")


def smoother(step: float) -> NDArray[np.float64]:
    """The light is linear in the differences, so the T-SSM's ten passes are one matrix."""
    impulses = np.eye(49).reshape(49, 7, 7)
    columns = [Ssm(1, step, step).infer(each, Schedule(10)).states.ravel() for each in impulses]
    return np.array(columns).T


def local_map(face: pmlt.Face) -> NDArray[np.int8]:
    return np.frombuffer(face.template, np.int8, offset=_CODE).reshape(15, 15, -1)


def with_map(face: pmlt.Face, local: NDArray[np.int8]) -> pmlt.Face:
    changed = type(face.native).__new__(type(face.native))
    changed.__setstate__(
        (face.template[:_CODE] + local.tobytes(), b"", *face.native.__getstate__()[2:])
    )
    return pmlt.Face(changed, face.landmarks)


def compensated_scores(
    engine: pmlt.Engine, probes: list[pmlt.Face], site: list[pmlt.Face], step: float
) -> NDArray[np.float64]:
    """One round of Table 6.1, from each position's best shift. Vectors keep their length."""
    matrix = smoother(step).astype(np.float32)
    windows = sliding_window_view([local_map(face) for face in site], (3, 3), (1, 2))
    cells = windows[:, ::2, ::2].reshape(len(site), 49, -1, 9).astype(np.float32)
    scores = np.empty((len(probes), len(site)))
    for row, probe in zip(scores, probes, strict=True):
        local = local_map(probe).copy()
        seen = local[1::2, 1::2].reshape(49, -1).astype(np.float32)
        best = (seen[:, None] @ cells).argmax(3)[..., None]
        unlit = seen - matrix @ (seen - np.take_along_axis(cells, best, 3)[..., 0])
        unlit *= (np.linalg.norm(seen, axis=1) / (np.linalg.norm(unlit, axis=2) + 1e-6))[..., None]
        for column, vectors in enumerate(np.rint(unlit).clip(-127, 127)):
            local[1::2, 1::2] = vectors.reshape(7, 7, -1)
            row[column] = engine.raw_scores(with_map(probe, local), site[column], site)[0, 0]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    engine = pmlt.Engine(parser.parse_args().model)
    rows: dict[str, list[str]] = {}
    for name in _SETS:
        sides = face_rows(name, "probe"), face_rows(name, "enroll")
        probes, site = (extract(engine, list(map(spoil.clean, side))) for side in sides)
        names = [row.person for row in sides[1]]
        people = [names.index(row.person) for row in sides[0]]
        tables = {"none": engine.raw_scores(probes, site, site).astype(float)}
        tables |= {f"S = {s}": compensated_scores(engine, probes, site, s) for s in _STEPS}
        for label, scores in tables.items():
            rows.setdefault(label, []).append(rates(ScoreTable(scores, people)))
    print_table("T-SSM", _SETS, rows)


if __name__ == "__main__":
    main()
