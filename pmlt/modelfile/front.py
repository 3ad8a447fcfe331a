"""The sections that both recipes start with: the crop and the Gabor bank."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmlt.errors import BadInput
from pmlt.modelfile.container import array, numbers

CROP_SIDE = 128
GRID = 32
MAGNITUDE_ONE = 1 << 13
_BIN = 2 * np.pi / CROP_SIDE


def crop_section(shape: NDArray[np.float64]) -> bytes:
    """`shape` says where the five landmarks belong in the crop."""
    return array(shape * 256, "<i4")


@dataclass(frozen=True)
class Bank:
    """The bank of thesis 5.6. Frequencies are in radians a pixel."""

    scales: int = 4
    orientations: int = 6
    lowest: float = np.pi / 24
    highest: float = np.pi / 3
    ratio: float = 2**0.5
    log_offset: float | None = 1.0  # None filters the pixels themselves
    taper: int = 8  # pixels over which each border fades out
    gain_ratio: float = 1.0  # each scale's gain over the one below it
    terms: int = 4  # separable terms that the engine keeps of each filter

    def levels(self) -> NDArray[np.float64]:
        """What each grey level becomes before filtering."""
        grey = np.arange(256.0)
        return grey / 64 if self.log_offset is None else np.log1p(grey / self.log_offset)

    def fade(self) -> NDArray[np.float64]:
        inside = np.minimum(np.arange(CROP_SIDE), np.arange(CROP_SIDE)[::-1]) + 0.5
        return np.asarray(np.sin(np.pi / 2 * np.minimum(inside / max(self.taper, 0.5), 1)) ** 2)

    def gains(self) -> NDArray[np.float64]:
        return np.repeat(self.gain_ratio ** np.arange(self.scales), self.orientations)

    def windows(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each filter's first horizontal and vertical frequency bin, and its GRID x GRID
        response from there, as [horizontal][vertical] (equations 5.39 to 5.45)."""
        f = self.ratio
        first_width = (self.highest - self.lowest) / 2 * (f - 1) / (f**self.scales - 1)
        growth = np.repeat(f ** np.arange(self.scales), self.orientations)[:, None, None]
        radius = self.lowest + first_width * ((f + 1) * growth - 2) / (f - 1)
        angles = np.tile(np.arange(self.orientations), self.scales) * np.pi / self.orientations
        direction = np.exp(1j * angles)[:, None, None]
        centre = radius * direction / _BIN
        corner = np.rint(centre.real) + 1j * np.rint(centre.imag) - GRID // 2 * (1 + 1j)
        bins = corner + np.arange(GRID)[:, None] + 1j * np.arange(GRID)
        turned = (bins - centre) * _BIN / direction
        radial = turned.real / (first_width * growth)
        angular = turned.imag / (np.pi * radius / (2 * self.orientations))
        corners = np.stack([corner.real.ravel(), corner.imag.ravel()], 1).astype(np.int64)
        return corners, np.exp(-(radial**2 + angular**2) / 2)

    def section(self) -> bytes:
        corners, responses = self.windows()
        if corners[:, 1].max() > GRID // 2 or not 16 <= len(corners) <= 64:
            raise BadInput("a Gabor bank needs 16 to 64 filters with centres below pi / 2")
        # Undo the engine's emphasis of detail, and move each filter's peak into its gain.
        cosines = np.cos((corners[:, :, None] + np.arange(GRID)) * _BIN)
        responses = responses / (1 - 7 / 16 * (cosines[:, 0, :, None] + cosines[:, 1, None, :]))
        gains = np.ceil(responses.max((1, 2)) * self.gains() * 260)
        responses *= (self.gains() * 256 / gains)[:, None, None]
        left, sizes, right = np.linalg.svd(responses)
        factors = np.stack([left.swapaxes(1, 2), right], 2)[:, : self.terms]
        peaks = abs(factors).max(3, keepdims=True)
        share = np.sqrt(sizes[:, : self.terms, None, None] * peaks.prod(2, keepdims=True))
        design = np.array([self.lowest, self.highest, self.ratio]) * 65536
        return b"".join(
            [
                array([self.scales, self.orientations, *design], "<i4"),
                numbers(len(corners), self.terms),
                array(self.levels() * 2048, "<i2"),
                array(self.fade() * 32767, "<i2"),
                array(corners[:, 0] % CROP_SIDE, "<i2"),
                array(corners[:, 1], "<i2"),
                array(gains, "<i2"),
                array(np.clip(factors / peaks * share, -1, 1) * 32767, "<i2"),
            ]
        )
