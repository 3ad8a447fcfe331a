import numpy as np
import pytest
from oracle import model as oracle

import pmlt
from pmlt.modelfile.front import MAGNITUDE_ONE, Bank
from pmlt.native import core


def relative_errors(actual, expected):
    return np.sqrt(((actual - expected) ** 2).mean((1, 2)) / (expected**2).mean((1, 2)))


def spatial_kernels():
    """The thesis's bank as plane waves under Gaussians, from the transform of equation 5.39."""
    f, sigma = np.sqrt(2), (np.pi / 3 - np.pi / 24) / 2 * (np.sqrt(2) - 1) / 3
    y, x = np.mgrid[-64:64, -64:64]
    for scale in range(4):
        centre = np.pi / 24 + sigma * ((f + 1) * f**scale - 2) / (f - 1)
        radial, angular = sigma * f**scale, np.pi * centre / 12
        for angle in np.arange(6) * np.pi / 6:
            u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            envelope = np.exp(-((u * radial) ** 2 + (v * angular) ** 2) / 2)
            yield radial * angular / (2 * np.pi) * envelope * np.exp(1j * centre * u)


def test_the_bank_equals_direct_convolution(texture):
    bank, crop = Bank(), texture(1)
    picture = np.log1p(crop.astype(float))
    picture = (picture - picture.mean()) * np.outer(bank.fade(), bank.fade())
    cells = range(2, 32, 3)
    patches = [[np.roll(picture, (64 - 4 * j, 64 - 4 * i), (0, 1)) for i in cells] for j in cells]
    expected = abs(np.einsum("jiyx,fyx->fji", patches, list(spatial_kernels()), optimize=True))
    actual = core().gabor_magnitudes(bank.section(), crop[None])[0, :, 2::3, 2::3] / MAGNITUDE_ONE
    assert relative_errors(actual, expected).max() < 0.02


@pytest.mark.parametrize("light", ["even", "side", "dim"])
def test_the_default_bank_follows_the_format_page(engine, texture, light):
    gain = {"even": 1, "side": np.linspace(0.03, 1, 128), "dim": 0.1}[light]
    crop, section = (texture(2) * gain).astype(np.uint8), oracle.sections(engine.file)["GABR"]
    actual = core().gabor_magnitudes(section, crop[None])[0]
    assert relative_errors(actual, oracle.magnitudes(section, crop)).max() < 0.03


@pytest.mark.parametrize("period", [2, 4, 8, 32, 128])
def test_full_contrast_stripes_do_not_overflow(period):
    crop = np.tile(np.where(np.arange(128) % period < period / 2, 255, 0), (128, 1)).astype("u1")
    section = Bank().section()
    actual = core().gabor_magnitudes(section, crop[None])[0]
    # At this energy one rounding step is 0.03, and a wrapped sum would be off by thousands of them.
    assert abs(actual - oracle.magnitudes(section, crop)).max() < 0.15 * MAGNITUDE_ONE


@pytest.mark.parametrize("grey", [0, 77, 255])
def test_a_blank_picture_has_no_face_even_without_the_quality_check(engine, landmarks, grey):
    with pytest.raises(pmlt.NoUsableFace):
        engine.extract(np.full((128, 128), grey, np.uint8), landmarks, check_quality=False)
