"""A second reader, written from docs/gallery-format.md. It pins the formats, and forges records."""

import io
import struct
from zlib import crc32

import numpy as np
import pytest
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as decrypt

from pmlt import Gallery
from pmlt.modelfile.container import pack, unpack

KEY = bytes(range(32))
HEAD = struct.Struct("<3Qq8B64s64s128s2I")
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
    base = -(-(128 + model_bytes) // 4096) * 4096
    (size,) = struct.unpack("<Q4x", checked(file[32:48]))
    label = checked(file[base : base + 128])
    assert label[:12] == b"PMLTSTOR\1\0\0\0" and file[base + 128 : base + 252] == label
    erase, program, segment, _, head_bytes, _, map_bytes, _ = struct.unpack("<5IQ2I", label[12:48])
    tag = 40 if key else 0
    assert unsealed(label[48 : 48 + tag], label[32:48], key) == b""
    assert unsealed(file[64 : 64 + tag], file[128 : 128 + model_bytes], key) == b""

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

    def envelope(count, bound):
        whole = stream.read(count + (44 if key else 4))
        return unsealed(checked(whole, crc32(bound)), bound, key), whole[count:]

    text, link = envelope(0, link)
    assert text == b""
    while True:
        head, link = envelope(HEAD.size, link)
        if head[35] == 0xFF:
            break
        sizes = part_sizes(head, map_bytes)
        yield head, [envelope(count, head[:40] + bytes([bit]))[0] for bit, count in sizes]
    assert stream.read() == b""


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "sealed"])
def test_a_second_reader_finds_the_same_records(engine, made_up, path, key, clock):
    clock(1234)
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
    marks = [face.template[:128] + struct.pack("<I", crc32(face.template[128:])) for face in faces]
    content = sum(fnv(b"\3Ada" + mark, fnv(b"ada")) for mark in marks) % 2**64
    assert digest == f"{fnv(content.to_bytes(8, 'little'), 2):016x}"
    for index, face in enumerate(faces):
        head, parts = rows.pop((fnv(b"ada"), index))
        assert head[1:3] == (1, content) and head[5] == 2
        assert (head[12][: head[8]], head[13][: head[9]]) == (b"ada", b"Ada")
        assert head[14] + b"".join(parts) == face.template + (face.crop.tobytes() if key else b"")
    removal, _ = rows.pop((fnv(b"bob"), 0))
    assert removal[1] == 1234 << 32 | 0xFFFFFFFF and HEAD.pack(*removal)[16:] == bytes(
        HEAD.size - 16
    )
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
    struct.pack_into("<I", altered, slot + 356, crc32(altered[slot : slot + 356]))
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


def test_the_model_inside_cannot_be_changed_without_the_key(engine, made_up, path, refusal):
    with Gallery.create(path, engine, key=KEY) as gallery:
        gallery.enroll("ada", made_up(0))
    sections = unpack(engine.file)
    knots = np.frombuffer(sections["CALB"], "<i4").copy()
    knots[2:] -= 1 << 20
    lenient = pack(sections | {"CALB": knots.tobytes()})
    assert Gallery.open(path, lenient, key=KEY).verify("ada", made_up(1))
    path.write_bytes(path.read_bytes().replace(engine.file, lenient))
    assert refusal(Gallery.open, path, key=KEY) == "model_altered"
    assert refusal(Gallery.open, path, key=bytes(32)) == "wrong_secret"
    assert Gallery.open(path, engine, key=KEY).people == ["ada"]


def test_no_one_can_be_cut_from_a_sealed_export(engine, made_up, refusal):
    reception, records = Gallery.in_memory(engine), io.BytesIO()
    for i in range(3):
        reception.enroll(f"p{i}", made_up(i))
    reception.export_records(records, key=KEY)
    person = HEAD.size + len(made_up(0).template) - 128 + 2 * 44
    cut = records.getvalue()[: 76 + person] + records.getvalue()[76 + 2 * person :]
    for codes_only in (False, True):
        door = Gallery.in_memory(engine, codes_only=codes_only)
        assert refusal(door.import_records, cut, key=KEY) == "export_damaged" and door.people == []


def test_a_newer_format_is_named(engine, path, refusal):
    Gallery.create(path, engine).close()
    intact = path.read_bytes()
    for start, size in ((0, 20), (intact.rindex(b"PMLTSTOR") - 128, 124)):
        newer = bytearray(intact)
        newer[start + 8] = 2
        struct.pack_into("<I", newer, start + size, crc32(newer[start : start + size]))
        path.write_bytes(newer)
        assert refusal(Gallery.open, path) == "format_too_new"
