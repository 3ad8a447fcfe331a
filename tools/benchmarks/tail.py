"""Which model of the strangers' tail holds? Each is fitted on 150 people and tried on thousands."""

import argparse
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import stats

import pmlt
from pmlt.modelfile.calibration import DECADES
from pmlt.training import tail
from tools.benchmarks.accuracy import print_table
from tools.benchmarks.peers import face_rows

RATES = 10.0 ** -np.arange(3, 7)
Model = Callable[[tail.Strangers], NDArray[np.float64]]


def gaussian(sample: tail.Strangers) -> NDArray[np.float64]:
    return np.asarray(stats.norm.isf(RATES, sample.scores.mean(), sample.scores.std()))


def over_threshold(shape: float | None) -> Model:
    """A generalised Pareto law for the top 2%. A shape of 0 makes it exponential."""

    def fit(sample: tail.Strangers) -> NDArray[np.float64]:
        edge = np.quantile(sample.scores, 0.98)
        fixed = {} if shape is None else {"fc": shape}
        law = stats.genpareto.fit(sample.scores[sample.scores > edge] - edge, floc=0, **fixed)
        return np.asarray(edge + stats.genpareto.isf(RATES / 0.02, *law))

    return fit


def ours(sample: tail.Strangers) -> NDArray[np.float64]:
    return np.interp(-np.log10(RATES), DECADES, tail.knots(sample, np.random.default_rng(0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--people", type=int, default=4000)
    options = parser.parse_args()
    engine = pmlt.Engine(options.model)
    rows = list({row.person: row for row in face_rows("lfw", "train")}.values())[: options.people]
    faces = [engine.extract(row.path, row.landmarks, check_quality=False) for row in rows]
    table = np.zeros((len(faces), len(faces)))
    for n in range(1, len(faces)):
        table[n, :n] = engine.raw_scores(faces[n], faces[:n])[0]
    everyone = np.sort(table[np.tril_indices(len(faces), -1)])

    rng = np.random.default_rng(0)
    first, second = np.tril_indices(150, -1)
    groups = [np.sort(rng.choice(len(faces), 150, replace=False)) for _ in range(30)]
    samples = [tail.Strangers(table[some[first], some[second]], first, second) for some in groups]
    models = {
        "Gaussian": gaussian,
        "generalised Pareto": over_threshold(None),
        "exponential": over_threshold(0),
        "pmlt": ours,
    }
    results = {}
    for name, model in models.items():
        reached = 1 - np.searchsorted(everyone, list(map(model, samples))) / len(everyone)
        spread = np.quantile(reached / RATES, [0.5, 0.9], axis=0).T
        results[name] = [f"{median:.2f} ({high:.2f})" for median, high in spread]
    print(f"The true rate over the requested one, on {len(everyone):,} pairs")
    print(f"The median of {len(groups)} fits (and their 90th percentile)")
    print_table("model", [f"{rate:.0e}" for rate in RATES], results)


if __name__ == "__main__":
    main()
