"""Estimates, ties and prunes the steps between neighbours' shifts (thesis 5.3.2)."""

from dataclasses import replace

import numpy as np

from pmlt.thesis.layout import Layout
from pmlt.thesis.mapping import Floats, Mapping
from pmlt.training.thesis.settings import Settings

_PRIOR_COUNT = 1e-3


def estimate(layout: Layout, counts: Floats, settings: Settings) -> Floats:
    """Edges x steps probabilities, from as many expected counts."""
    counts = _tie(layout, counts + _PRIOR_COUNT, settings.tying)
    side = 2 * layout.reach + 1
    table = (counts / counts.sum(1, keepdims=True)).reshape(-1, side, side)
    if settings.transitions != "general":
        down, along = table.sum(2), table.sum(1)
        if settings.transitions == "parametric":
            down, along = _gaussian(down), _gaussian(along)
        table = down[:, :, None] * along[:, None, :]
    return np.asarray(table.reshape(counts.shape))


def prune(mapping: Mapping, shifts: Floats, least: float) -> Mapping:
    """5.30 and 5.36. The zero shift and the zero step stay, so there is always a path.

    A step is judged over all edges of an axis, because the engine takes those together.
    """
    layout = mapping.layout
    kept = (shifts > least * shifts.sum(1, keepdims=True)) | ~layout.shifts().any(1)
    axes = mapping.steps.reshape(2, layout.edges // 2, len(layout.steps()))
    shares = (axes + axes[..., ::-1]).sum(1, keepdims=True) / max(layout.edges, 1)
    steps = (axes * ((shares > least) | ~layout.steps().any(1))).reshape(mapping.steps.shape)
    return replace(mapping, kept=kept, steps=steps / steps.sum(1, keepdims=True))


def _tie(layout: Layout, counts: Floats, tying: str) -> Floats:
    across, side = layout.across, 2 * layout.reach + 1
    horizontal = counts[: layout.edges // 2].reshape(across, across - 1, side, side)
    vertical = counts[layout.edges // 2 :].reshape(across - 1, across, side, side)
    if tying == "face":
        horizontal, vertical = (
            np.broadcast_to(edges.sum((0, 1)), edges.shape) for edges in (horizontal, vertical)
        )
    elif tying == "symmetry":
        # A mirror negates dx, and also reverses a horizontal edge, which negates both.
        horizontal = horizontal + horizontal[:, ::-1, ::-1, :]
        vertical = vertical + vertical[:, ::-1, :, ::-1]
    return np.concatenate([horizontal.reshape(-1, side**2), vertical.reshape(-1, side**2)])


def _gaussian(shares: Floats) -> Floats:
    """The most likely curve of 5.11 for each row: the one with the same mean square."""
    squares = (np.arange(shares.shape[1]) - shares.shape[1] // 2) ** 2
    low, high = np.zeros(len(shares)), np.full(len(shares), 40.0)
    for _ in range(50):
        middle = (low + high) / 2
        curves = np.exp(-middle[:, None] * squares)
        curves /= curves.sum(1, keepdims=True)
        too_wide = curves @ squares > shares @ squares
        low, high = np.where(too_wide, middle, low), np.where(too_wide, high, middle)
    return np.asarray(curves)
