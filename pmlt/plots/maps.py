"""Where a model lets a face vary and stretch (thesis 5.8)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pmlt import files
from pmlt.engine import Engine
from pmlt.modelfile.container import unpack
from pmlt.modelfile.front import CROP_SIDE
from pmlt.modelfile.terminal import MatcherSection
from pmlt.modelfile.thesis import read_mapping
from pmlt.thesis.layout import CELL_PIXELS, Layout
from pmlt.thesis.mapping import Floats

Panel = tuple[str, Floats, Floats, Floats]  # a title, the x and the y in the crop, and values

_TERMINAL_CELL = 8  # pixels


def panels(engine: Engine) -> list[Panel]:
    sections = unpack(engine.file)
    if "NETW" in sections:
        matcher = MatcherSection.read(sections["MTCH"])
        places = _TERMINAL_CELL * np.arange(1.0, 15, 2) + _TERMINAL_CELL / 2
        title, first = "Weight of a match (nats)", np.reshape(matcher.gains, (7, 7))
        weights = np.exp(np.reshape(matcher.steps, (2, -1)))
        lengths = ((_TERMINAL_CELL * Layout(reach=1).steps()) ** 2).sum(1)
        squares = weights @ lengths / weights.sum(1)
        horizontal, vertical = np.full((7, 6), squares[0]), np.full((6, 7), squares[1])
    else:
        mapping = read_mapping(sections["GRID"])
        layout = mapping.layout
        places = CELL_PIXELS * np.arange(float(CROP_SIDE))[layout.window][layout.centres]
        title, first = "Variability (entropy in nats)", mapping.variability()
        horizontal, vertical = mapping.elasticity()
    between = (places[1:] + places[:-1]) / 2
    return [
        (title, places, places, np.asarray(first, np.float64)),
        ("Horizontal elasticity (typical step in px)", between, places, np.sqrt(horizontal)),
        ("Vertical elasticity (typical step in px)", places, between, np.sqrt(vertical)),
    ]


def draw(engine: Engine, path: Path) -> None:
    """Writes a PNG file. The crosses are the model's landmarks; it shows nobody's face."""
    landmarks = np.frombuffer(unpack(engine.file)["CROP"], "<i4").reshape(-1, 2) / 256
    figure = Figure((13, 4), layout="constrained")
    for axes, (title, x, y, values) in zip(figure.subplots(1, 3), panels(engine), strict=True):
        size = 16000 / max(len(x), len(y), 4) ** 2
        figure.colorbar(axes.scatter(*np.meshgrid(x, y), size, values), ax=axes)
        axes.plot(*landmarks.T, "+", color="crimson", markersize=14, markeredgewidth=2)
        axes.set(title=title, xlim=(0, CROP_SIDE), ylim=(CROP_SIDE, 0), aspect="equal")
        axes.set(xticks=[], yticks=[])
    with files.replacing(path) as file:
        figure.savefig(file, format="png")
