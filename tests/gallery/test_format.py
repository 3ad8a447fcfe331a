"""A second reader, written from docs/gallery-format.md. It pins the formats, and forges records."""

import io
import struct
from zlib import crc32

import numpy as np
import pytest
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as decrypt

from pmlt import Gallery

KEY = bytes(range(32))
HEAD = struct.Struct("<3Qq8B64s64s128s")
CROP_BYTES, SITE_BYTES = 16384, 520


def fnv(data, value=0xCBF29CE484222325):
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def checked(data, start=0):
    assert crc32(data[:-4], start) == int.from_bytes(data[-4:], "little")
    return data[:-4]


def unsealed(data, bound, key):
    return decrypt(data[:-40] + data[-16:], bound, data[-40:-16], key) if key else data


def part_sizes(head, map_bytes):
    sizes = {1: map_bytes, 2: CROP_BYTES, 4: SITE_BYTES}
    return [(bit, size) for bit, size in sizes.items() if head[35] & bit]


def read_file(file, key):
    """Yields each entry's head, its parts, and where its slot and body lie in the file."""
    magic, version, model_bytes, _ = struct.unpack("<8s3I", checked(file[:24]))
    assert (magic, version) == (b"PMLTGLRY", 1)
    base = -(-(64 + model_bytes) // 4096) * 4096
    (size,) = struct.unpack("<Q4x", checked(file[32:48]))
    label = checked(file[base : base + 128])
    assert label[:12] == b"PMLTSTOR\1\0\0\0" and file[base + 128 : base + 252] == label
    erase, program, segment, _, head_bytes, _, map_bytes, _ = struct.unpack("<5IQ2I", label[12:48])
    tag = 40 if key else 0
    assert unsealed(label[48 : 48 + tag], label[32:48], key) == b""

    def padded(count, unit=max(program, 4)):  # noqa: B008
        return -(-count // unit) * unit

    framed = padded(12 + head_bytes + 4)
    for place, start in enumerate(range(base + erase, base + size, segment)):
        if file[start : start + 4] != b"SEGM":
            continue
        checked(file[start : start + 24], place)
        slot = start + padded(48)
        while file[slot] != 0xFF:
            entry = checked(file[slot : slot + 12 + head_bytes + 4])
            _, offset, transaction = struct.unpack("<3I", entry[:12])
            state, marked = struct.unpack_from("<4sI", file, slot + framed)
            assert state in (b"\0" * 4, b"\x0f" * 4) and marked == transaction
            head, parts, at = unsealed(entry[12:], label[32:40], key), [], start + offset
            for bit, count in part_sizes(head, map_bytes):
                bound = head[:40] + bytes([bit])
                envelope = checked(file[at : at + count + tag + 4], crc32(bound))
                parts.append(unsealed(envelope, bound, key))
                at += padded(count + tag + 4)
            yield head, parts, slot, start + offset
            slot += framed + padded(8)


def read_export(data, key):
    stream = io.BytesIO(data)
    link = stream.read(32)
    magic, _, map_bytes, _, version = struct.unpack("<8sQ3I", checked(link))
    assert (magic, version) == (b"PMLTRECS", 1)

    def envelope(count):
        nonlocal link
        whole = stream.read(count + (44 if key else 4))
        bound, link = link, whole[count:]
        return unsealed(checked(whole, crc32(bound)), bound, key)

    assert envelope(0) == b""
    while (head := envelope(HEAD.size))[35] != 0xFF:
        yield head, [envelope(count) for _, count in part_sizes(head, map_bytes)]
    assert stream.read() == b""


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "sealed"])
def test_a_second_reader_finds_the_same_records(engine, made_up, path, key):
    records = io.BytesIO()
    with Gallery.create(path, engine, key=key, keep_crops=bool(key)) as gallery:
        gallery.enroll("ada", made_up(0), data="Ada")
        gallery.enroll("bob", made_up(1))
        gallery.enroll("ada", made_up(2), force=True)
        gallery.remove("bob")
        gallery.calibrate({"ada": [made_up(0), made_up(2)]} | dict.fromkeys("1234567", made_up(3)))
        gallery.export_records(records, crops=bool(key))
        digest = gallery.digest()
    stored = sorted((head, parts) for head, parts, *_ in read_file(path.read_bytes(), key))
    assert stored == sorted(read_export(records.getvalue(), key))

    rows = {(h[0], h[4]): (h, parts) for head, parts in stored for h in [HEAD.unpack(head)]}
    faces = [made_up(0), made_up(2)]
    content = sum(fnv(b"\3Ada" + face.template[:128], fnv(b"ada")) for face in faces) % 2**64
    assert digest == f"{fnv(content.to_bytes(8, 'little'), 2):016x}"
    for index, face in enumerate(faces):
        head, parts = rows.pop((fnv(b"ada"), index))
        assert head[1:3] == (1, content) and head[5] == 2
        assert (head[12][: head[8]], head[13][: head[9]]) == (b"ada", b"Ada")
        assert head[14] + b"".join(parts) == face.template + (face.crop.tobytes() if key else b"")
    removal, _ = rows.pop((fnv(b"bob"), 0))
    assert HEAD.pack(*removal)[8:] == b"\xff" * 4 + bytes(HEAD.size - 12)
    ((_, (site,)),) = rows.values()
    least = np.frombuffer(min(face.template[:128] for face in faces), np.int8)
    others = 7 * np.frombuffer(made_up(3).template[:128], np.int8).astype(int)
    assert np.frombuffer(site, "<i4").tolist() == [8, *(least + others), 0]


def test_forged_records_are_refused_though_their_checksums_hold(engine, made_up, path):
    with Gallery.create(path, engine, key=KEY) as gallery:
        gallery.enroll("ada", made_up(0))
        gallery.enroll("eve", made_up(1))
    intact = path.read_bytes()
    (ada, _, slot, body), (_, _, _, other_body) = read_file(intact, KEY)

    altered = bytearray(intact)
    altered[slot + 200] ^= 1
    struct.pack_into("<I", altered, slot + 348, crc32(altered[slot : slot + 348]))
    swapped = bytearray(intact)
    eves_map = intact[other_body : other_body + len(made_up(1).template) - 128 + 40]
    crc = crc32(eves_map, crc32(ada[:40] + b"\1"))
    swapped[body : body + len(eves_map) + 4] = eves_map + struct.pack("<I", crc)
    for forged in (altered, swapped):
        path.write_bytes(forged)
        with Gallery.open(path, key=KEY) as gallery:
            assert not gallery.verify("ada", made_up(0)) and not gallery.verify("ada", made_up(1))
            summary = gallery.inspect()
            assert summary.unreadable + summary.damaged == 1
            assert gallery.verify("eve", made_up(1))


def test_a_newer_format_is_named(engine, path, refusal):
    Gallery.create(path, engine).close()
    intact = path.read_bytes()
    for start, size in ((0, 20), (intact.rindex(b"PMLTSTOR") - 128, 124)):
        newer = bytearray(intact)
        newer[start + 8] = 2
        struct.pack_into("<I", newer, start + size, crc32(newer[start : start + size]))
        path.write_bytes(newer)
        assert refusal(Gallery.open, path) == "format_too_new"
