"""Frames, resampling and alignment, against NumPy, SciPy and Pillow."""

from itertools import product

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from pmlt import native
from pmlt.modelfile.container import unpack

BAD_FRAME, BAD_LANDMARKS = 202, 203
KINDS = ["grey8", "grey16", "rgb", "bgr", "rgb565le", "rgb565be", "yuyv", "nv12", "nv21"]


def grey_of(rgb):
    return np.asarray(Image.fromarray(rgb.astype(np.uint8)).convert("L"))


def random_frame(rng, kind, width, height, bits):
    """Rows of bytes, and the grey picture that they show."""
    rgb = rng.integers(0, 256, (height, width, 3), np.uint8)
    grey = grey_of(rgb)
    if kind == "grey16":
        words = grey.astype(int) << bits - 8 | rng.integers(1 << bits - 8, size=grey.shape)
        return words.astype("<u2").view(np.uint8), grey
    if kind.startswith("rgb565"):
        words = rng.integers(1 << 16, size=grey.shape).astype("<u2")
        shown = Image.frombytes("RGB", (width, height), words.tobytes(), "raw", "BGR;16")
        stored = words if kind == "rgb565le" else words.byteswap()
        return stored.view(np.uint8), grey_of(np.asarray(shown))
    planes = {"rgb": rgb, "bgr": rgb[..., ::-1], "yuyv": np.dstack([grey, rgb[..., 0]])}
    return planes.get(kind, grey).reshape(height, -1), grey


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_turn_and_mirror_shows_the_upright_picture(sight, kind):
    rng = np.random.default_rng(1)
    sizes = [(1, 1), (1, 6), (8, 1), (13, 7), (600, 9)]
    for (width, height), turns, mirrored in product(sizes, range(4), (False, True)):
        bits, padding = int(rng.integers(10, 17)), int(rng.integers(3))
        rows, grey = random_frame(rng, kind, width, height, bits)
        stride = rows.shape[1] + padding
        data = np.pad(rows, ((0, 0), (0, padding)), constant_values=255).tobytes()
        data = data[: len(data) - padding]
        frame = {"size": (width, height), "kind": kind, "bits": bits, "turns": turns}
        frame |= {"mirrored": mirrored, "stride": stride if padding or width % 2 else 0}
        upright = np.rot90(grey, -turns)[:, :: -1 if mirrored else 1]

        status, pixels = sight.ask("read", data, **frame)
        assert status == 0
        # Pillow widens five bits by division, and the engine by repeating them.
        assert abs(pixels.reshape(upright.shape) - upright).max() <= ("565" in kind)
        view = 170_000, 60_000, -90_000, -200_000, 240, 5
        plain = pixels.reshape(upright.shape).astype(np.uint8)
        assert np.array_equal(
            sight.ask("resample", data, *view, **frame)[1], sight.ask("resample", plain, *view)[1]
        )
        assert sight.ask("read", data[:-1], **frame)[0] == BAD_FRAME


def test_infrared_values_past_their_bits_are_white(sight):
    words = np.array([[0, 1023, 1024, 65535]], "<u2")
    assert sight.ask("read", words, kind="grey16", bits=10)[1].tolist() == [0, 255, 255, 255]


@pytest.mark.parametrize(
    "wrong",
    [
        {"size": (0, 4)},
        {"size": (4, -1)},
        {"size": (16385, 1)},
        {"size": (2**31 - 1, 2**31 - 1)},
        {"stride": 3},
        {"stride": -4},
        {"stride": 2**62},
        {"kind": 9},
        {"kind": "grey16", "bits": 9},
        {"kind": "grey16", "bits": 17},
        {"kind": "yuyv", "size": (3, 4)},
        {"turns": 4},
        {"turns": -1},
    ],
    ids=str,
)
def test_a_wrong_description_is_refused(sight, wrong):
    assert sight.ask("read", bytes(20000), size=(4, 4))[0] == 0
    assert sight.ask("read", bytes(20000), **{"size": (4, 4), **wrong})[0] == BAD_FRAME


def resample(sight, picture, step, corner, width, height):
    fixed = np.rint(np.array([step.real, step.imag, corner.real, corner.imag]) * 65536)
    return sight.ask("resample", picture, *fixed.astype(int), width, height)[1].reshape(height, -1)


def test_resampling_matches_block_means_and_scipy(sight):
    rng = np.random.default_rng(2)
    for _ in range(120):
        picture = rng.integers(0, 256, rng.integers(1, 200, 2), np.uint8)
        step = 2 ** rng.uniform(-3, 4) * np.exp(1j * rng.choice([0, rng.uniform(0, 7)]))
        corner = complex(*rng.uniform(-40, 200, 2))
        step, corner = (np.round(value * 65536) / 65536 for value in (step, corner))
        width, height = rng.integers(1, 50, 2)
        factor = max(1, round(abs(step)))
        padded = np.pad(picture, [(0, -side % factor) for side in picture.shape], "edge")
        blocks = padded.reshape(len(padded) // factor, factor, -1, factor).mean((1, 3))
        places = corner + step * (np.arange(width) + 1j * np.arange(height)[:, None])
        places = (places - (factor - 1) * (0.5 + 0.5j)) / factor
        exact = ndimage.map_coordinates(blocks, [places.imag, places.real], order=1, mode="nearest")

        pixels = resample(sight, picture, step, corner, width, height)
        assert abs(pixels - exact).max() < 4.5  # Weights have 7 bits, and this is white noise.
        fast = native.core().resample(
            picture, step.real, step.imag, corner.real, corner.imag, width, height
        )
        assert np.array_equal(pixels, fast)


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 7, 256])
def test_whole_factors_give_exact_means(sight, factor):
    picture = np.random.default_rng(3).integers(200, 256, (2 * factor, 5 * factor), np.uint8)
    pixels = resample(sight, picture, factor + 0j, (factor - 1) * (0.5 + 0.5j), 5, 2)
    assert np.array_equal(
        pixels, np.floor(picture.reshape(2, factor, 5, factor).mean((1, 3)) + 0.5)
    )


def test_the_widest_views_fit_the_stated_scratch(sight):
    white = np.full((300, 300), 255, np.uint8)
    for scale, angle, corner in product((1.4999, 255.9), np.radians([0, 45, 135]), (0, -131000)):
        step = scale * np.exp(1j * angle)
        side = 128 if scale < 2 else 3
        assert (resample(sight, white, step, corner + 0j, side, side) == 255).all()


def crop_shape(engine):
    return np.frombuffer(unpack(engine.file)["CROP"], "<i4").reshape(5, 2) @ [1, 1j] / 256


def as_points(values):
    return np.stack([values.real, values.imag], 1)


@pytest.mark.parametrize("count", [3, 5])
def test_alignment_is_the_least_squares_similarity(sight, engine, count):
    rng, shape = np.random.default_rng(4), crop_shape(engine)[:count]
    corners = np.array([0, 127 + 127j])
    for _ in range(100):
        scale = 2 ** rng.uniform(-2, 6)
        noisy = shape + rng.normal(0, 2, (count, 2)) @ [1, 1j]
        noisy -= noisy.mean()
        points = np.round(256 * (50 + 40j + noisy * scale * np.exp(7j * rng.random()))) / 256
        gain, offset = np.linalg.lstsq(np.c_[points, np.ones(count)], shape)[0]
        status, reply = sight.at("fit", np.zeros((80, 100), np.uint8), as_points(points))
        assert status == 0
        there, back = (reply.reshape(2, 2, 2) @ [1, 1j] / 256).T
        assert abs(there * gain + offset - corners).max() < 0.05  # pixels of the crop
        assert abs(back - corners).max() < 0.05


def test_points_that_are_no_face_are_refused(sight, engine):
    picture, good = np.zeros((128, 128), np.uint8), as_points(crop_shape(engine))
    assert sight.at("fit", picture, good)[0] == 0
    mirrored, huge = good[[1, 0, 2, 4, 3]], (good - good.mean(0)) * 200 + 64
    for points in good[:4], good * 0, good + 500, good - 500, mirrored, mirrored[:3], huge:
        assert sight.at("fit", picture, points)[0] == BAD_LANDMARKS
