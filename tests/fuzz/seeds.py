"""Models with every section and kind of layer, small enough to fuzz quickly."""

import numpy as np

import pmlt
from pmlt.modelfile.container import numbers, pack, unpack
from pmlt.modelfile.front import Bank
from pmlt.modelfile.layers import Filter, Kind, Step, network_bytes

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


def models():
    return [terminal()]
