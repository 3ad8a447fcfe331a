"""The sections of the thesis recipe (docs/format/thesis.md)."""

from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pmlt.modelfile.container import array, numbers
from pmlt.modelfile.front import crop_section
from pmlt.thesis.features import GAIN_ONE
from pmlt.thesis.layout import Layout
from pmlt.thesis.mapping import BLOCK, Floats, Mapping, padded
from pmlt.thesis.model import Background, Model, Search

NAT = 128  # A raw score counts these parts of a nat.
_IMPOSSIBLE = -80 * NAT
_LEAST_DENSITY = -175 * NAT
_SCALE_ONE = 1 << 14
_OFFSET_ONE = 64
_FEWEST_SHORTLISTED = 100


def sections(model: Model) -> dict[str, bytes]:
    features = model.features
    front = numbers(*astuple(features.layout), features.energy_floor)
    out = {
        "CROP": crop_section(model.shape),
        "GABR": features.bank.section(),
        "GRID": front + array(features.gains * GAIN_ONE, "<u2") + _mapping(model.mapping),
        "BACK": _background(model.background),
    }
    return out if model.search is None else out | {"ANCH": _search(model.search, model.mapping)}


def _background(background: Background) -> bytes:
    mapping, templates = background.mapping, background.templates
    if templates is None:
        return numbers(0) if mapping is None else numbers(2) + _mapping(mapping)
    start = numbers(3, len(templates)) if mapping is None else numbers(1) + _mapping(mapping)
    return start + array(templates, "u1")


def _search(search: Search, matcher: Mapping) -> bytes:
    anchors, clusters = search.anchors, search.anchors.clusters
    return (
        numbers(len(clusters.weights), round(search.shortlist * 2**16), _FEWEST_SHORTLISTED)
        + array(anchors.gains / np.log(2) * 2**20, "<i4")
        + array(anchors.biases / np.log(2) * 2**10, "<i4")
        + array(clusters.centroids, "u1")
        + (numbers(0) if clusters.mapping is matcher else numbers(1) + _mapping(clusters.mapping))
    )


def _mapping(mapping: Mapping) -> bytes:
    layout = mapping.layout
    axes = mapping.steps.reshape(2, layout.edges // 2, len(layout.steps()))
    tied = layout.edges > 0 and bool((axes == axes[:, :1]).all())
    with np.errstate(divide="ignore"):
        steps = np.maximum(np.log(axes[:, 0] if tied else axes) * NAT, _IMPOSSIBLE)

    parts = mapping.weights, mapping.slopes, mapping.offsets, mapping.variances
    shared = all((part == part[0]).all() for part in parts)
    affine = bool((mapping.slopes != 1).any())
    stored = slice(1 if shared else None)
    peaks = mapping.peaks()
    highest = peaks.max(1, keepdims=True)
    scales = np.rint(_SCALE_ONE / np.sqrt(mapping.variances))

    def blocks(values: Floats, fill: int = 0) -> bytes:
        pairs = padded(values[stored], fill).reshape(-1, BLOCK, layout.channels // 2, 2)
        return array(pairs.swapaxes(1, 2), "<i2")

    return b"".join(
        [
            numbers(mapping.passes, mapping.light_rounds, mapping.light_passes, tied),
            array(steps, "<i2"),
            numbers(peaks.shape[1], shared, affine),
            array(highest * NAT, "<i4"),
            array(
                np.maximum(padded(peaks - highest, -np.inf)[stored] * NAT, _LEAST_DENSITY), "<i2"
            ),
            blocks(scales, 1),
            blocks(scales * mapping.slopes) if affine else b"",
            blocks(scales * mapping.offsets * _OFFSET_ONE / _SCALE_ONE),
            array(mapping.kept.sum(1), "u1"),
            array(np.argsort(~mapping.kept, axis=1, kind="stable"), "u1"),
            array(np.minimum(np.sqrt(mapping.light) * 256, 32767), "<i2"),
        ]
    )


def read_mapping(grid: bytes) -> Mapping:
    """The mapping in a GRID section that the engine has accepted."""
    offset = 0

    def take(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        nonlocal offset
        values = np.frombuffer(grid, dtype, int(np.prod(shape)), offset)
        offset += -(-values.nbytes // 4) * 4
        return values.reshape(shape)

    layout = Layout(*take("<i4", 6).tolist()[:5])
    take("<u2", layout.channels)
    passes, light_rounds, light_passes, tied = take("<i4", 4).tolist()
    logs = take("<i2", 2 if tied else layout.edges, len(layout.steps()))
    steps = (np.exp(logs / NAT) * (logs > _IMPOSSIBLE)).repeat(layout.edges // 2 if tied else 1, 0)
    gaussians, shared, affine = take("<i4", 3).tolist()
    stored, blocks = 1 if shared else layout.positions, -(-gaussians // BLOCK)

    def table() -> Floats:
        pairs = take("<i2", stored * blocks, layout.channels // 2, BLOCK, 2).swapaxes(1, 2)
        values = pairs.reshape(stored, -1, layout.channels)[:, :gaussians].astype(np.float64)
        return values.repeat(layout.positions // stored, 0)

    take("<i4", layout.positions)
    peaks = take("<i2", stored, blocks * BLOCK)[:, :gaussians] / NAT
    scales = table()
    slopes = (table() if affine else scales) / scales
    offsets = table() / scales * _SCALE_ONE / _OFFSET_ONE
    variances = (_SCALE_ONE / scales) ** 2
    logs = peaks + np.log(variances).sum(2) / 2
    weights = np.exp(logs - logs.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    counts, order = take("u1", layout.positions), take("u1", layout.positions, len(layout.shifts()))
    kept = np.zeros(order.shape, bool)
    for row, count, states in zip(kept, counts, order, strict=True):
        row[states[:count]] = True
    light = (take("<i2", layout.channels) / 256) ** 2
    rounds = passes, light_rounds, light_passes
    return Mapping(layout, weights, slopes, offsets, variances, kept, steps, light, *rounds)
