"""The two experiments of thesis 4.8, against the exact solutions. Draws docs/figures/turbo.svg."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pmlt.turbo import Hmm, Schedule, Ssm

Floats = NDArray[np.float64]

_STAY = np.array([[0.75, 0.25], [0.25, 0.75]])
BITS = Hmm(_STAY, _STAY)
PATTERN = np.kron([[0, 1], [1, 0]], np.ones((4, 4), int))
_ANGLES = np.cos(1.5 * np.pi * np.linspace(-1, 1, 32))
WAVE = _ANGLES[:, None] + _ANGLES
_STEP = 1 - np.cos(3 * np.pi / 31)  # 4.75
_TRIALS = 100
SCHEDULES = {
    "1 iteration": Schedule(2),
    "3 iterations": Schedule(6),
    "25 iterations": Schedule(50),
    "25, annealed": Schedule(50, annealing=0.01),
    "25, extrinsic": Schedule(50, extrinsic=True),
}


def best_log_joint(logs: Floats) -> float:
    """Viterbi's algorithm with a whole row of bits as one state."""
    rows, columns, _ = logs.shape
    bits = np.indices((2,) * columns).reshape(columns, -1).T
    own = logs[:, range(columns), bits].sum(2) + np.log(_STAY[bits[:, :-1], bits[:, 1:]]).sum(1)
    changes = bits @ (1 - bits.T) + (1 - bits) @ bits.T
    down = changes * np.log(_STAY[0, 1]) + (columns - changes) * np.log(_STAY[0, 0])
    best = own[0]
    for row in own[1:]:
        best = (best[:, None] + down).max(0) + row
    return float(best.max() + (rows + columns) * np.log(0.5))


@cache
def flipped(rate: float, seed: int) -> tuple[Floats, float]:
    """Log emissions of a noisy pattern, and the best grid's log-likelihood."""
    seen = PATTERN ^ (np.random.default_rng(seed).random(PATTERN.shape) < rate)
    logs = np.log(np.where(seen[..., None] == [0, 1], 1 - rate, rate))
    return logs, best_log_joint(logs)


@cache
def noisy(deviation: float, seed: int) -> tuple[Ssm, Floats, float]:
    """A noisy wave, and the log-likelihood of the solution of 4.72."""
    ssm = Ssm(deviation**2, _STEP, _STEP)
    seen = WAVE + np.random.default_rng(seed).normal(0, deviation, WAVE.shape)
    steps = np.diff(np.eye(len(WAVE)), axis=0)
    springs = sparse.kronsum(steps.T @ steps, steps.T @ steps) * deviation**2 / _STEP
    best = spsolve((springs + sparse.identity(WAVE.size)).tocsc(), seen.ravel())
    return ssm, seen, ssm.log_joint(seen, best.reshape(WAVE.shape))


def discrete(rate: float, trials: int, schedule: Schedule) -> float:
    """The mean log-likelihood that the turbo solution lacks."""
    cases = (flipped(rate, seed) for seed in range(trials))
    gaps = [best - BITS.log_joint(e, BITS.infer(e, schedule).states) for e, best in cases]
    return float(np.mean(gaps))


def continuous(deviation: float, trials: int, schedule: Schedule) -> float:
    cases = (noisy(deviation, seed) for seed in range(trials))
    gaps = [best - ssm.log_joint(o, ssm.infer(o, schedule).states) for ssm, o, best in cases]
    return float(np.mean(gaps))


def _curves(axes: Any, experiment: Any, levels: list[float], label: str) -> None:
    print(
        f"\n| {label} | " + " | ".join(map(str, levels)) + " |\n" + "|---" * (len(levels) + 1) + "|"
    )
    for name, schedule in SCHEDULES.items():
        gaps = [experiment(level, _TRIALS, schedule) for level in levels]
        print(f"| {name} | " + " | ".join(f"{gap:.2f}" for gap in gaps) + " |")
        axes.plot(levels, gaps, "o-", label=name)
    axes.set(xlabel=label, ylabel="nats below the exact solution")
    axes.legend()


def main() -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"], rcParams["svg.hashsalt"] = "none", "pmlt"
    figure = Figure((13, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, 4, width_ratios=[1, 1, 2, 2])
    _curves(top[2], discrete, [0.05, 0.1, 0.2, 0.3], "bit-flip rate")
    _curves(bottom[2], continuous, [0.25, 0.5, 1, 2], "deviation of the noise")
    logs, (ssm, wave, _) = flipped(0.2, 0)[0], noisy(1, 0)
    for row, model, data, seen in (top, BITS, logs, logs.argmax(2)), (bottom, ssm, wave, wave):
        for name in "25 iterations", "25, annealed":
            result = model.infer(data, SCHEDULES[name])
            row[3].semilogy(np.arange(2, 51) / 2, np.maximum(result.divergences, 1e-9), label=name)
        row[3].set(xlabel="iteration", ylabel="symmetric divergence")
        row[3].legend()
        for axes, title, picture in (row[0], "observed", seen), (row[1], "decoded", result.states):
            axes.imshow(picture, "gray", interpolation="none")
            axes.set(title=title, xticks=[], yticks=[])
    path = Path(__file__).resolve().parents[2] / "docs/figures/turbo.svg"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
