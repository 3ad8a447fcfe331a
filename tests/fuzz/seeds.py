"""Models with every section and kind of layer, small enough to fuzz quickly."""

import numpy as np

import pmlt
from pmlt.modelfile.container import numbers, pack, unpack
from pmlt.modelfile.front import Bank
from pmlt.modelfile.layers import Filter, Kind, Step, network_bytes
from pmlt.modelfile.thesis import sections
from pmlt.thesis.clustering import Anchors, Clusters
from pmlt.thesis.features import Features
from pmlt.thesis.layout import Layout
from pmlt.thesis.mapping import Mapping
from pmlt.thesis.model import Background, Model, Search

DENSE, DEPTHWISE, ENLARGE = Kind
MEASURES = 7  # of the quality check


def network(source, outputs, *steps):
    random = np.random.default_rng(0)
    shapes = [source, *(step.shape for step in steps)]
    filters = []
    for step in steps:
        depth = step.kernel**2 * (shapes[step.source][2] if step.kind == DENSE else 1)
        ones = np.ones(step.shape[2])
        weights = random.integers(-127, 128, (len(ones), depth))
        filters.append(None if step.kind == ENLARGE else Filter(weights, 60 * ones, ones * 2**22))
    return network_bytes(source, list(steps), filters, outputs)


def common():
    """A locator that finds faces everywhere, and a quality check that lets them through."""
    real = unpack(pmlt.Engine().file)
    proposer = network(
        (64, 64, 1),
        [2],
        Step(DENSE, 0, (16, 16, 8), kernel=4, stride=4),
        Step(DEPTHWISE, 1, (16, 16, 8), kernel=3, padding=1),
    )
    refiner = network(
        (40, 40, 1),
        [3, 2],
        Step(DENSE, 0, (5, 5, 8), kernel=2, stride=8),
        Step(DEPTHWISE, 1, (1, 1, 8), kernel=5),
        Step(DENSE, 2, (1, 1, 16)),
    )
    limits = np.frombuffer(real["QUAL"], "<i4", MEASURES * 2).reshape(2, -1)
    far = np.sign(limits[1] - limits[0]) * 2**20
    background = numbers(1, 8, 0) + bytes([64] * 8 + [1] * 8)
    return {
        **{tag: real[tag] for tag in ("CROP", "CALB", "TEST")},
        "LOCR": real["LOCR"][:40] + numbers(-64, -64, -64) + proposer + refiner,
        "QUAL": numbers(*-far, *far) + background,
        "SIGN": numbers(1, 1) + bytes(72),
    }


def terminal():
    layers = network(
        (32, 32, 32),
        [6, 4],
        Step(DENSE, 0, (8, 8, 8), stride=4),
        Step(DEPTHWISE, 1, (8, 8, 8), kernel=3, padding=1),
        Step(DENSE, 2, (8, 8, 32)),
        Step(ENLARGE, 3, (16, 16, 32), stride=2),
        Step(DENSE, 2, (8, 8, 8), adds=1),
        Step(DENSE, 5, (1, 1, 128), stride=8),
    )
    matcher = unpack(pmlt.Engine().file)["MTCH"]
    own = {"GABR": Bank(terms=1).section(), "NETW": numbers(64, 64) + layers, "MTCH": matcher}
    return pack(common() | own)


def mapping(layout, gaussians, general, light_rounds):
    """A general one is affine, and has its own mixture and steps at each position."""
    random = np.random.default_rng(gaussians)

    def draw(low, high, places, *shape):
        values = random.uniform(low, high, (places if general else 1, *shape))
        return np.broadcast_to(values, (places, *shape))

    table = layout.positions, gaussians, layout.channels
    kept = random.random((layout.positions, len(layout.shifts()))) < 0.7
    kept[:, 0] = True
    return Mapping(
        layout,
        draw(0.1, 1, *table[:2]),
        draw(0.3, 1, *table) if general else np.ones(table),
        draw(-30, 30, *table),
        draw(100, 900, *table),
        kept,
        draw(0.01, 0.3, layout.edges, len(layout.steps())),
        np.full(layout.channels, 9.0),
        light_rounds=light_rounds,
        light_passes=2,
    )


def thesis(layout, gaussians, norm, *, general=False, light_rounds=0, anchors=0):
    """The sections of the thesis recipe, with made-up parameters."""
    shape = layout.side, layout.side, layout.channels
    maps = np.random.default_rng(0).integers(0, 256, (3, *shape))
    same = mapping(layout, gaussians, general, light_rounds)
    background = Background(
        mapping(layout, 1, False, light_rounds) if norm in ("g", "r") else None,
        {"g": maps[:1], "cohort": maps}.get(norm),
    )
    clusters = Clusters(same, maps[:anchors], np.full(anchors, 0.3))
    bank = Bank(scales=2, orientations=layout.channels // 2, terms=1)
    features = Features(layout, bank, 1024 if general else 0, np.full(layout.channels, 4.0))
    points = np.frombuffer(common()["CROP"], "<i4").reshape(5, 2) / 256
    search = Search(Anchors.sharpened(clusters), 0.1) if anchors else None
    return sections(Model(points, features, same, background, search))


def models():
    small = Layout(across=2, spacing=3, radius=1, reach=1, channels=16)
    whole = [
        thesis(small, 9, "g", general=True, light_rounds=1, anchors=2),
        thesis(Layout(1, 1, 0, 0, 18), 16, "cohort", light_rounds=1),
    ]
    # These have no locator and no quality check, which makes them quick.
    bare = [
        thesis(Layout(2, 1, 3, 6, 16), 2, "r", anchors=3),
        thesis(Layout(9, 1, 1, 2, 16), 1, "none", light_rounds=1),
    ]
    calibration = {"CALB": common()["CALB"]}
    return [
        terminal(),
        *(pack(common() | own) for own in whole),
        *(pack(calibration | own) for own in bare),
    ]
