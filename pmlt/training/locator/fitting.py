"""The training loop that both networks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from pmlt import files
from pmlt.modelfile.locator import STEPS
from pmlt.training.layers import Graph, Optimiser, autocast, best_device

Batch = tuple[NDArray[Any], ...]  # the activations, then whatever the loss needs

_FOLD, _QUANTISE = 0.75, 0.93  # shares of the training after which each happens
_ROUND = 16  # batches drawn at a time; each also serves mirrored
_SAVE_EVERY = 16  # rounds
_RESULT_UNIT = 1 / 16  # Results then run from -4 to 4, a comfortable range to learn.


class Task(Protocol):
    graph: Graph
    memory: dict[str, NDArray[Any]]  # whatever else a checkpoint must keep

    def draw(self, rng: np.random.Generator, progress: float) -> tuple[Batch, Batch]:
        """A batch and its mirror image."""

    def loss(self, results: torch.Tensor, batch: Batch) -> torch.Tensor: ...


def add_head(graph: Graph, source: int, channels: int) -> int:
    """A last layer without batch statistics, whose noise would blur the positions it gives."""
    head = graph.dense(source, channels, relu=False)
    layer = graph.convolutions()[head]
    layer.fold()
    layer.weights.data *= 0.1
    return head


def add_separable(graph: Graph, source: int) -> int:
    """A depthwise layer and a pointwise one. The second's batch statistics serve both."""
    spread = graph.depthwise(source, relu=False)
    graph.convolutions()[spread].fold()
    return graph.dense(spread, graph.shapes[source][2])


def run(graph: Graph, activations: NDArray[np.generic]) -> torch.Tensor:
    """The first output in the engine's units: logits and pixels."""
    device = next(graph.parameters()).device
    with autocast(device):
        results: torch.Tensor = graph(torch.from_numpy(activations).to(device)[..., None])[0]
    return results / (_RESULT_UNIT * STEPS)


def _quantise(graph: Graph, batches: list[Batch]) -> None:
    alike = [batch[0] for batch in batches if batch[0].shape == batches[0][0].shape]
    device = next(graph.parameters()).device
    graph.quantise(torch.from_numpy(np.concatenate(alike[:4])).to(device)[..., None])
    graph.levels[graph.outputs[0]].get_buffer("unit").fill_(_RESULT_UNIT)


def fit(
    task: Task, steps: int, seed: int, checkpoint: Path, report: Callable[[int, int], None]
) -> None:
    """Goes on from `checkpoint` if it exists. `report` gets the steps done and due."""
    graph = task.graph.to(best_device())
    rounds = max(3, steps // (2 * _ROUND))
    fold_at, quantise_at = (min(int(at * rounds), rounds - 1) for at in (_FOLD, _QUANTISE))
    saved: dict[str, Any] = torch.load(checkpoint, "cpu") if checkpoint.exists() else {"done": 0}
    if saved["done"] > fold_at:
        graph.fold()
    graph.quantised = saved["done"] > quantise_at
    optimiser = Optimiser(graph, 8e-3 if saved["done"] <= fold_at else 2e-3)
    if saved["done"]:
        graph.load_state_dict(saved["graph"])
        optimiser.load_state_dict(saved["optimiser"])
        task.memory.update({name: kept.numpy() for name, kept in saved["memory"].items()})

    for number in range(saved["done"], rounds):
        rng = np.random.default_rng([seed, number])
        pairs = [task.draw(rng, number / rounds) for _ in range(_ROUND)]
        batches = [pair[side] for side in (0, 1) for pair in pairs]
        if number == fold_at:
            graph.fold()
            optimiser = Optimiser(graph, 2e-3)
        if number == quantise_at:
            _quantise(graph, batches)
        graph.train()
        for step, batch in enumerate(batches):
            loss = task.loss(run(graph, batch[0]), batch)
            optimiser.step(loss, (number + step / len(batches)) / rounds)
        if (number + 1) % _SAVE_EVERY == 0 or number + 1 == rounds:
            state = {"graph": graph.state_dict(), "optimiser": optimiser.state_dict()}
            memory = {name: torch.tensor(kept) for name, kept in task.memory.items()}
            with files.replacing(checkpoint) as file:
                torch.save({**state, "memory": memory, "done": number + 1}, file)
        report((number + 1) * len(batches), rounds * len(batches))
    graph.eval()
