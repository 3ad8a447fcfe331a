"""A reader of model files, written from docs/model-format.md. It imports nothing of pmlt."""

import struct
import zlib

import numpy as np


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def array(self, kind, *shape):
        values = np.frombuffer(self.data, "<" + kind, int(np.prod(shape)), self.at)
        self.at += -(-values.nbytes // 4) * 4
        return values.astype(np.int64).reshape(shape)

    def numbers(self, count):
        return self.array("i4", count).tolist()

    def end(self):
        assert self.at == len(self.data)


def _entries(file):
    magic, version, size, count, crc = struct.unpack_from("<8s4I", file)
    assert (magic, version, crc) == (b"PMLTMODL", 1, zlib.crc32(file[:20]))
    assert file[size - 4 : size] == struct.pack("<I", zlib.crc32(file[: size - 4]))
    for tag, flags, offset, length in struct.iter_unpack("<4s3I", file[24 : 24 + 16 * count]):
        assert offset % 16 == 0
        yield tag.decode(), flags, file[offset : offset + length]


def sections(file):
    return {tag: data for tag, _, data in _entries(file)}


def template_hash(file):
    value = 0xCBF29CE484222325
    for byte in b"".join(data for _, flags, data in _entries(file) if flags & 1):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def levels(section):
    return np.frombuffer(section, "<i2", 256, 28).astype(np.int64)


def magnitudes(section, crop):
    """filters x 32 x 32, in Q13."""
    cursor = Cursor(section)
    count, terms = cursor.numbers(7)[5:]
    grey, taper = cursor.array("i2", 256) / 2**11, cursor.array("i2", 128) / 2**15
    lefts, tops, gains = (cursor.array("i2", count) for _ in range(3))
    factors = cursor.array("i2", count, terms, 2, 32) / 2**15
    cursor.end()

    flat = ((grey[crop] - grey[crop].mean()) * np.outer(taper, taper)).ravel()
    padded = np.pad(flat, 128)
    around = padded[127:-129] + padded[129:-127] + padded[:-256] + padded[256:]
    spectrum = np.fft.fft2((flat - 7 / 32 * around).reshape(128, 128))
    weights = np.zeros((count, 128, 128))
    for out, left, top, gain, factor in zip(weights, lefts, tops, gains, factors, strict=True):
        window = np.ix_((top + np.arange(32)) % 128, (left + np.arange(32)) % 128)
        out[window] = factor[:, 1].T @ factor[:, 0] * gain / 256
    return np.minimum(abs(np.fft.ifft2(spectrum * weights))[:, ::4, ::4] * 2**13, 32767)


def normalised(section, raw, people=1, code_only=False):
    cursor = Cursor(section)
    sizes = cursor.numbers(2)[1]
    table = cursor.array("i4", 2, sizes, 19)[int(code_only)]
    cursor.end()
    knots = np.floor([np.interp(people, 2 ** np.arange(sizes), column) for column in table.T])
    k = np.clip(np.searchsorted(knots, raw, "right") - 1, 0, 17)
    return (k + (raw - knots[k]) / (knots[k + 1] - knots[k])) / 2
