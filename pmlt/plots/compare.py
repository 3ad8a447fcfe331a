"""Two faces, the elastic grid between them, and what each region said."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pmlt import files
from pmlt.engine import Engine
from pmlt.face import Face
from pmlt.native import core


def draw(engine: Engine, probe: Face, reference: Face, path: Path) -> None:
    """Writes a PNG. It shows faces, so only its owner can read it."""
    parts = core().explain(engine.native, probe.native, reference.native)
    figure = Figure(figsize=(10.5, 4), layout="constrained")
    figure.suptitle(f"Score {engine.score(probe, reference)[0, 0]:.2f}")
    panels = figure.subplots(1, 3)
    titles = [
        "The probe and its grid",
        "Where the grid fits the reference",
        "What each region said",
    ]
    for panel, face, title in zip(panels, (probe, reference, probe), titles, strict=True):
        panel.imshow(face.crop, cmap="gray", vmin=0, vmax=255)
        panel.set(title=title, xticks=[], yticks=[])
    for panel, (x, y) in zip(panels, (parts[..., :2].T, parts[..., 2:4].T), strict=False):
        panel.plot(x, y, x.T, y.T, color="gold", marker="o", markersize=3, linewidth=1)

    x, y, evidence = parts[..., 0], parts[..., 1], parts[..., 4]
    reach = max(1.0, np.abs(evidence).max())
    cells = panels[2].pcolormesh(x, y, evidence, cmap="RdBu", vmin=-reach, vmax=reach, alpha=0.65)
    figure.colorbar(cells, label="nats: against (red) or for (blue) the match", shrink=0.85)
    with files.replacing(path, private=True) as file:
        figure.savefig(file, format="png", dpi=110)
