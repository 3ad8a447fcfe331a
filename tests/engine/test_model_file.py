import struct
import zlib

import numpy as np
import pytest
from oracle import model as oracle

import pmlt
from pmlt.modelfile.container import pack, unpack


def refusal(file):
    with pytest.raises(pmlt.BadModel) as caught:
        pmlt.Engine(bytes(file))
    return caught.value.reason


def resealed(file):
    file[20:24] = struct.pack("<I", zlib.crc32(file[:20]))
    file[-4:] = struct.pack("<I", zlib.crc32(file[:-4]))
    return file


def test_the_writer_follows_the_format_page(engine):
    assert oracle.sections(engine.file) == unpack(engine.file)
    assert pack(unpack(engine.file)) == engine.file


def test_a_cut_file_is_named_as_cut(engine):
    for size in [*range(1, 200), len(engine.file) // 2, len(engine.file) - 1]:
        assert refusal(engine.file[:size]) == "model_truncated"


def test_any_flipped_bit_is_named_as_damage(engine):
    rng = np.random.default_rng(0)
    for at in [*range(200), *rng.integers(200, len(engine.file), 100), len(engine.file) - 1]:
        file = bytearray(engine.file)
        file[at] ^= 1 << int(rng.integers(8))
        assert refusal(file) == ("not_a_model" if at < 8 else "model_damaged")


def test_a_newer_file_is_named_as_newer(engine):
    file = bytearray(engine.file)
    file[8] += 1
    assert refusal(resealed(file)) == "model_too_new"


@pytest.mark.parametrize("tag", ["CROP", "GABR", "NETW", "MTCH", "CALB"])
@pytest.mark.parametrize(
    "change", [lambda data: b"", lambda data: data[:-4], lambda data: data + bytes(4)]
)
def test_a_section_of_the_wrong_size_is_invalid(engine, tag, change):
    sections = unpack(engine.file)
    assert refusal(pack({**sections, tag: change(sections[tag])})) == "model_invalid"


@pytest.mark.parametrize("field", [8, 12])
@pytest.mark.parametrize("value", [0x7FFFFFF0, 0xFFFFFFF0])
def test_a_section_outside_the_file_is_invalid(engine, field, value):
    file = bytearray(engine.file)
    struct.pack_into("<I", file, 24 + field, value)
    assert refusal(resealed(file)) == "model_invalid"


def test_a_layer_that_could_overflow_is_invalid(engine):
    sections = unpack(engine.file)
    layers = bytearray(sections["NETW"])
    first_bias = 4 * (2 + 3 + 3 * 4 + 13)
    struct.pack_into("<i", layers, first_bias, 2**31 - 1)
    assert refusal(pack({**sections, "NETW": bytes(layers)})) == "model_invalid"


def test_unknown_sections_and_trailing_bytes_are_ignored(engine, texture, landmarks):
    other = pmlt.Engine(pack({**unpack(engine.file), "XTRA": b"later"}) + b"\xff" * 100)
    ours, theirs = (e.extract(texture(0), landmarks, check_quality=False) for e in (engine, other))
    assert other.score(ours, ours) == engine.score(theirs, theirs)


def test_only_sections_that_shape_templates_part_two_models(engine, texture, landmarks):
    face = engine.extract(texture(0), landmarks, check_quality=False)
    sections = unpack(engine.file)

    def nudged(tag):
        return pack({**sections, tag: bytes([sections[tag][0] ^ 1]) + sections[tag][1:]})

    assert oracle.template_hash(nudged("CALB")) == oracle.template_hash(engine.file)
    assert pmlt.Engine(nudged("CALB")).score(face, face) == engine.score(face, face)
    with pytest.raises(pmlt.Error, match="another model"):
        pmlt.Engine(nudged("CROP")).score(face, face)
