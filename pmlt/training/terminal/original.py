"""The float original of a terminal model, which `pmlt check` holds the export against."""

import io
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pmlt import files
from pmlt.modelfile.container import original_path
from pmlt.modelfile.terminal import COSINE_ONE, MatcherSection
from pmlt.native import core
from pmlt.training.terminal.matcher import unit
from pmlt.training.terminal.network import BANK
from pmlt.training.terminal.student import Student

_KEPT = ("graph.", "matcher.")  # The rest served the training, and describes its people.


def save(output: Path, student: Student, matcher: MatcherSection) -> None:
    weights = {
        name: value.numpy()
        for name, value in student.state_dict().items()
        if name.startswith(_KEPT)
    }
    fusion = [matcher.code_weight, matcher.map_weight, matcher.strangers.mean()]
    buffer = io.BytesIO()
    np.savez(buffer, recipe="terminal", fusion=fusion, allow_pickle=False, **weights)
    files.replace(original_path(output), buffer.getvalue())


class Original:
    """The network without rounding, on the engine's own features as in training."""

    def __init__(self, path: Path) -> None:
        self._student = Student().eval().requires_grad_(False)
        self._student.graph.fold()
        with np.load(path) as saved:
            self._code_weight, self._map_weight, self._stranger = saved["fusion"].tolist()
            wanted = [name for name in self._student.state_dict() if name.startswith(_KEPT)]
            self._student.load_state_dict(
                {name: torch.from_numpy(saved[name]) for name in wanted}, strict=False
            )

    @torch.no_grad()
    def describe(self, crops: NDArray[np.uint8]) -> list[tuple[Tensor, Tensor]]:
        features = torch.from_numpy(core().terminal_features(BANK.section(), np.asarray(crops)))
        parts = (self._student.split(self._student.graph(some)) for some in features.split(64))
        return [face for codes, maps in parts for face in zip(unit(codes), maps, strict=True)]

    @torch.no_grad()
    def raw_scores(
        self, probes: list[tuple[Tensor, Tensor]], references: list[tuple[Tensor, Tensor]]
    ) -> NDArray[np.float64]:
        codes, maps = map(torch.stack, zip(*probes, strict=True))
        columns = [
            self._code_weight * codes @ code
            + self._map_weight
            * (self._student.matcher.elastic(maps[None], local[None])[0] - self._stranger)
            for code, local in references
        ]
        return np.asarray(torch.stack(columns, 1).double().numpy() * COSINE_ONE)
