import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

import pmlt
from pmlt.data.pictures import read_grey, read_picture

CLEAN = np.random.default_rng(0).integers(0, 256, (12, 20), np.uint8)
RGB = np.stack([CLEAN] * 3, -1)
ORIENTATION = 0x0112


def exif(orientation):
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags


def refusal(image):
    with pytest.raises(pmlt.BadInput) as caught:
        read_grey(image)
    return caught.value


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_agrees_with_pillow(tmp_path, kind, orientation):
    path = tmp_path / "turned"
    Image.fromarray(CLEAN).save(path, kind, exif=exif(orientation))
    with path.open("rb") as file:
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("L"))
    assert upright.shape == ((20, 12) if 5 <= orientation <= 8 else (12, 20))
    assert np.array_equal(read_grey(path), upright)
    with path.open("rb") as file:
        assert np.array_equal(read_grey(Image.open(file)), upright)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_files(tmp_path, suffix, bits):
    levels = np.rint(CLEAN * ((2**bits - 1) / 255)).astype(np.uint16)
    Image.fromarray(levels).save(tmp_path / f"deep{suffix}")
    assert np.array_equal(read_grey(tmp_path / f"deep{suffix}"), CLEAN)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("P", "PNG"),
        ("P", "GIF"),
        ("LA", "PNG"),
        ("RGBA", "PNG"),
        ("RGB", "BMP"),
        ("CMYK", "TIFF"),
        ("F", "TIFF"),
        ("I", "TIFF"),
    ],
)
@pytest.mark.parametrize("name", ["no extension", "Zoë 张伟.jpg"])
def test_modes_and_names(tmp_path, mode, kind, name):
    Image.fromarray(CLEAN).convert(mode).save(tmp_path / name, kind)
    assert np.array_equal(read_grey(str(tmp_path / name)), CLEAN)


def test_cmyk_jpeg_is_not_a_negative(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "print.jpg", quality=100)
    assert abs(read_grey(tmp_path / "print.jpg").astype(int) - CLEAN).max() <= 3


def test_colour_weights():
    primaries = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255]]], np.uint8)
    assert read_grey(primaries).tolist() == [[76, 150, 29]]


@pytest.mark.parametrize(
    "array",
    [
        CLEAN[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(RGB, 2, 1)[:, ::2],
        np.asfortranarray(RGB),
        np.frombuffer(CLEAN.tobytes(), np.uint8).reshape(CLEAN.shape),
        CLEAN / 255,
        (RGB / 255).astype(np.float16),
        CLEAN.astype(np.int64),
        (CLEAN.astype(int) * 257).astype(">u2"),
        CLEAN[..., None],
        np.dstack([RGB, np.zeros_like(CLEAN)]),
    ],
)
def test_arrays(array):
    assert np.array_equal(read_grey(array), CLEAN)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (CLEAN.astype(float), "from 0 to 1"),
        (np.full((4, 4), np.nan), "from 0 to 1"),
        (CLEAN.astype(int) - 9, "from 0 to 65535"),
        (CLEAN > 9, "bool"),
        (RGB.transpose(2, 0, 1), "shape"),
        (CLEAN[:0], "no pixels"),
        (np.broadcast_to(np.uint8(0), (10000, 10000)), "too large"),
        (None, "NoneType"),
    ],
)
def test_bad_arrays(image, cause):
    assert cause in str(refusal(image))


def png_header(width, height, bits=8, kind=0, data=b""):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + data) + chunk(b"IEND")


def deep_png(levels):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels)
    return png_header(20, 12, 16, {3: 2, 4: 6}[levels.shape[2]], zlib.compress(rows))


def deep_tiff(levels, order, compression):
    data = levels.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if compression == 8 else data
    tags = {256: 20, 257: 12, 258: 16, 259: compression, 262: 2, 273: 110, 277: 3, 279: len(data)}
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()]
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return start + b"".join(entries) + bytes(4) + data


@pytest.mark.parametrize("bits", [8, 10, 14, 16])
def test_deep_colour_files(tmp_path, bits):
    colour = np.dstack([CLEAN, CLEAN[::-1], CLEAN[:, ::-1]])
    levels = np.rint(colour * ((2**bits - 1) / 255))
    files = [deep_png(levels), deep_png(np.dstack([levels, np.full(CLEAN.shape, 65535)]))]
    files += [deep_tiff(levels, order, compression) for order in "<>" for compression in (1, 8)]
    for data in files:
        (tmp_path / "deep").write_bytes(data)
        assert np.array_equal(read_grey(tmp_path / "deep"), read_grey(colour))


def encoded(kind):
    file = io.BytesIO()
    Image.fromarray(np.tile(CLEAN, (4, 4))).save(file, kind, exif=exif(6))
    return file.getvalue()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encoded("JPEG")[:-300], "picture_damaged"),
        (encoded("PNG")[:-100], "picture_damaged"),
        (b"Dear all,\n", "not_a_picture"),
        (b"", "not_a_picture"),
        (png_header(9000, 9000), "picture_too_large"),
        (png_header(12000, 9000), "picture_too_large"),
        (png_header(60000, 60000), "picture_too_large"),
        (png_header(20000, 10), "picture_too_large"),
    ],
    ids=range(8),
)
def test_bad_files(tmp_path, data, reason):
    (tmp_path / "bad.jpg").write_bytes(data)
    error = refusal(tmp_path / "bad.jpg")
    assert error.reason == reason
    assert "bad.jpg" in str(error)


def test_missing_file_and_folder(tmp_path):
    assert "No such file" in str(refusal(tmp_path / "gone.jpg"))
    assert "directory" in str(refusal(tmp_path))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "TIFF", "BMP"]), st.integers(0, 200), st.integers(0, 255))
def test_a_changed_byte_gives_a_picture_or_a_refusal(tmp_path_factory, kind, place, value):
    data = bytearray(encoded(kind))
    data[place] = value
    path = tmp_path_factory.getbasetemp() / "changed"
    path.write_bytes(data)
    try:
        assert read_grey(path).ndim == 2
    except pmlt.BadInput as error:
        assert "changed" in str(error)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_picture_knows_where_its_pixels_are(tmp_path, orientation):
    y, x = np.mgrid[:203, :301]
    blob = 250 * np.exp(-((x - 100.3) ** 2 + (y - 80.6) ** 2) / 800)
    Image.fromarray(blob.round().astype(np.uint8)).save(
        tmp_path / "blob.jpg", quality=98, exif=exif(orientation)
    )

    def centre(pixels):
        weights = pixels.astype(float) ** 2
        return (np.indices(pixels.shape) * weights).sum((1, 2))[::-1] / weights.sum()

    expected = centre(read_grey(tmp_path / "blob.jpg"))
    for face_width, step in ((287, 1), (288, 2), (600, 4), (5000, 8)):
        picture = read_picture(tmp_path / "blob.jpg", face_width)
        assert picture.step == step
        assert np.allclose(picture.to_full(centre(picture.pixels)), expected, atol=0.1)
        assert np.allclose(picture.from_full(expected), centre(picture.pixels), atol=0.1)
