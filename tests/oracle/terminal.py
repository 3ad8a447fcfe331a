"""The terminal recipe in NumPy, written from docs/format/terminal.md."""

import itertools

import numpy as np
from oracle.model import Cursor
from scipy.ndimage import correlate
from scipy.special import logsumexp

SHIFTS = list(itertools.product((-1, 0, 1), repeat=2))


def rounded(x, bits):
    return (x + (1 << (bits - 1))) >> bits


def isqrt(x):
    return np.floor(np.sqrt(x)).astype(np.int64)


def features(crop, levels, magnitudes):
    def smooth(x):
        return rounded(correlate(x, np.outer([1, 2, 1], [1, 2, 1]), mode="nearest"), 4)

    m, pixels = magnitudes.astype(np.int64), crop.astype(np.int64)
    energy = smooth(1024 + m.sum(0))
    share = 3072 * 65536 // energy
    means = rounded(pixels.reshape(64, 2, 64, 2).sum((1, 3)), 2)
    first = np.maximum(2 * np.arange(32) - 1, 0)
    blocks = np.array([levels[means[np.ix_(first + y, first + x)]] for y in (0, 1) for x in (0, 1)])
    level = blocks.sum(0) >> 2
    near = smooth(level)
    wide = smooth(smooth(smooth(near)))
    roots = np.rint(127 * np.sqrt((np.minimum(m * share >> 16, 1023) + 0.5) / 1024))
    contrasts = [64 + rounded(d * (share >> 2), 17) for d in [*(blocks - near), near - wide]]
    light = [64 + rounded(level - wide, 5), 64 + rounded(wide - level.sum() // 1024, 6)]
    return np.stack([*roots, *contrasts, *light, isqrt(energy >> 2)], 2).clip(0, 127).astype(int)


def network(cursor, values):
    size, layers, count = cursor.numbers(3)
    memory = np.zeros(size, np.int64)

    def tensor():
        offset, *shape = cursor.numbers(4)
        return memory[offset : offset + np.prod(shape)].reshape(shape)

    tensor()[:] = values
    outputs = [tensor() for _ in range(count)]
    for _ in range(layers):
        kind, kernel, stride, padding, adds = cursor.numbers(5)
        source, target = tensor(), tensor()
        height, width, channels = target.shape
        if kind == 2:
            target[:] = source.repeat(stride, 0).repeat(stride, 1)
            continue
        biases, multipliers = cursor.array("i4", channels), cursor.array("i2", channels)
        padded = np.pad(source, ((padding, kernel), (padding, kernel), (0, 0)))
        taps = itertools.product(range(kernel), repeat=2)
        windows = np.stack([padded[y::stride, x::stride][:height, :width] for y, x in taps], 2)
        if kind == 1:
            sums = (windows * cursor.array("i1", kernel**2, channels)).sum(2)
        else:
            rows = windows.reshape(height, width, -1)
            packed = cursor.array("i1", channels // 8, -(-rows.shape[2] // 4), 8, 4)
            sums = rows @ packed.swapaxes(1, 2).reshape(channels, -1)[:, : rows.shape[2]].T
        target[:] = (((sums * multipliers + biases) >> 16) + adds * target).clip(0, 127)
    return outputs


def template(section, values):
    def shortened(vectors, floor, length):
        x = vectors - 64
        gain = (length << 17) // isqrt((floor + (x * x).sum(2, keepdims=True)) << 10)
        return rounded(x * gain, 12).clip(-127, 127).astype(np.int8).tobytes()

    cursor = Cursor(section)
    code_floor, map_floor = cursor.numbers(2)
    code, cells = network(cursor, values)
    cursor.end()
    return shortened(code, code_floor, 320) + shortened(cells[1:, 1:], map_floor, 192)


def _pass(emissions, steps):
    """Along axis 1 of chains x length x shifts. Log posteriors, and the total."""
    moves = np.full((9, 9), -np.inf)
    for (a, (ay, ax)), (b, (by, bx)) in itertools.product(enumerate(SHIFTS), repeat=2):
        if (by - ay, bx - ax) in SHIFTS:
            moves[a, b] = steps[SHIFTS.index((by - ay, bx - ax))]
    forward, backward = emissions.copy(), np.zeros_like(emissions)
    for i in range(1, 7):
        forward[:, i] += logsumexp(forward[:, i - 1, :, None] + moves, 1)
        backward[:, 6 - i] = logsumexp((backward + emissions)[:, 7 - i, None, :] + moves, 2)
    totals = logsumexp(forward[:, -1], 1)
    return forward + backward - totals[:, None, None], totals.sum()


def raw_score(section, probe, reference, site=(), code_only=False):
    """The score, and what one nat of the map's likelihood adds to it."""
    cursor = Cursor(section)
    code_weight, map_weight, relevance = cursor.numbers(3)
    gains, offsets, strangers = (cursor.array("i2", 7, 7, 1) for _ in range(3))
    shifts, steps = cursor.array("i2", 9) / 128, cursor.array("i2", 2, 9) / 128
    cursor.end()

    p, r, *others = (np.frombuffer(t, np.int8).astype(np.int64) for t in (probe, reference, *site))
    n = len(others)
    mean = np.rint(np.mean(others, 0)[:128] * (n - 1) / (n - 1 + relevance)) if n else 0
    a, b = p[:128] - mean, r[:128] - mean
    cosine = 65536 * a @ b / np.sqrt((a @ a) * (b @ b))
    if n and reference not in site:
        cosine -= 65536 * (n - 1) / (n * (n - 1 + relevance))
    if code_only:
        return cosine, 0

    cells, theirs = p[128:].reshape(15, 15, 32)[1::2, 1::2], r[128:].reshape(15, 15, 32)
    dots = [(cells * theirs[1 + y :: 2, 1 + x :: 2][:7, :7]).sum(2) for y, x in SHIFTS]
    e = (rounded(np.stack(dots, 2) * gains, 14) + offsets) / 128
    emissions = np.where(e > 2, e, np.maximum(e + 2, 0) ** 2 / 8) + shifts - strangers / 128
    prior, _ = _pass(emissions, steps[0])
    prior, vertical = _pass((emissions + prior).swapaxes(0, 1), steps[1])
    _, horizontal = _pass(emissions + prior.swapaxes(0, 1), steps[0])
    return (cosine * code_weight + 64 * (vertical + horizontal) * map_weight) / 256, map_weight / 2
