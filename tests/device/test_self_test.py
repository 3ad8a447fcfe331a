import struct
import zlib

import numpy as np
import pytest

import pmlt
from pmlt.device import selftest
from pmlt.modelfile.container import pack, unpack

POINTS = [(35, 40), (61, 41), (48, 56), (37, 69), (58, 70)]
BLOBS = [(48, 50, 30, 42, 150), (48, 52, 4, 9, 30), (48, 59, 7, 3, -60), (48, 70, 13, 4, -90)]
BLOBS += [(x, 40, 7, 4, -120) for x in (35, 61)] + [(x, 32, 10, 3, -70) for x in (34, 62)]


def picture():
    """From docs/format/self-test.md."""
    noise = [1]
    for _ in range(96 * 96):
        noise.append((1664525 * noise[-1] + 1013904223) % 2**32)
    y, x = np.mgrid[:96, :96]
    grey = 30 + x // 4 + (np.reshape(noise[1:], (96, 96)) >> 28)
    for left, top, width, height, shade in BLOBS:
        u, v = np.trunc(16 * (x - left) / width), np.trunc(16 * (y - top) / height)
        grey = grey + np.trunc(shade * np.clip(320 - u * u - v * v, 0, 128) / 128)
    return grey.clip(0, 255).astype(np.uint8)


def test_the_default_model_passes(engine):
    assert unpack(engine.file)["TEST"] == selftest.section(engine.file), "renew its self-test"
    selftest.run(engine.file)


def test_the_results_are_as_their_page_says(engine):
    a, b = (engine.extract(p, POINTS, check_quality=False) for p in (picture(), picture()[:, ::-1]))
    version, _, crops, templates, _, _, score = struct.unpack(
        "<4I3i", selftest.section(engine.file)
    )
    assert version == 1
    assert crops == zlib.crc32(a.crop.tobytes() + b.crop.tobytes())
    assert templates == zlib.crc32(a.template + b.template)
    assert score == engine.score(a, b, site=b).item() * 65536


def test_any_other_result_fails(engine):
    sections = unpack(selftest.renew(engine.file))
    for at in range(4, 28, 4):
        results = bytearray(sections["TEST"])
        results[at] ^= 1
        with pytest.raises(pmlt.BadModel) as refusal:
            selftest.run(pack({**sections, "TEST": bytes(results)}))
        assert refusal.value.reason == "self_test_failed"


def test_a_model_without_one_does_not_pass(engine):
    with pytest.raises(pmlt.BadModel):
        selftest.run(
            pack({tag: data for tag, data in unpack(engine.file).items() if tag != "TEST"})
        )
