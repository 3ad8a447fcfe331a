"""From aligned crops to maps of Gabor features (thesis 5.6)."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pmlt import native, parallel
from pmlt.modelfile.front import MAGNITUDE_ONE, Bank
from pmlt.thesis.layout import Layout

# Faces x side x side x channels, from 0 to 255, in uint8 or float32.
Maps: TypeAlias = NDArray[Any]

GAIN_ONE = 1 << 10
_BATCH = 32


def float_magnitudes(bank: Bank, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Crops x filters x 32 x 32, from the float reference."""
    corners, responses = bank.windows()
    responses *= bank.gains()[:, None, None]
    magnitudes = native.host().gabor_magnitudes(
        crops, bank.levels(), bank.fade(), corners, responses
    )
    return np.asarray(magnitudes)


@dataclass(frozen=True, eq=False)
class Features:
    """With an energy floor, a feature is the root of a magnitude's share of its cell's sum.
    Without one it is the magnitude, as published."""

    layout: Layout
    bank: Bank
    energy_floor: int  # in the engine's magnitudes
    gains: NDArray[np.float64]  # for each channel, in steps of 1 / GAIN_ONE

    @classmethod
    def fit(
        cls, layout: Layout, bank: Bank, energy_floor: int, crops: NDArray[np.uint8]
    ) -> "Features":
        """Chooses gains at which one value in a thousand is clipped."""
        plain = cls(layout, bank, energy_floor, np.ones(layout.channels))
        values = plain._from_magnitudes(native.core().gabor_magnitudes(bank.section(), crops))
        highest = np.quantile(values.reshape(-1, layout.channels), 0.999, axis=0)
        gains = (255 / np.maximum(highest, 1e-3)) ** (2 if energy_floor else 1)
        return replace(plain, gains=np.clip(np.rint(gains * GAIN_ONE), 1, 65535) / GAIN_ONE)

    def maps(self, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
        """In floating point throughout."""
        return self._in_batches(self._float_maps, crops, np.float32)

    def rounded_maps(self, crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """From the engine's Gabor bank, in a quarter of the memory."""
        return self._in_batches(self._rounded_maps, crops, np.uint8)

    def _in_batches(self, function: Any, crops: NDArray[np.uint8], dtype: type) -> Maps:
        layout = self.layout
        maps: Maps = np.empty((len(crops), layout.side, layout.side, layout.channels), dtype)
        starts = range(0, len(crops), _BATCH)
        batches = parallel.map(function, (crops[start : start + _BATCH] for start in starts))
        for start, batch in zip(starts, batches, strict=True):
            maps[start : start + _BATCH] = batch
        return maps

    def _float_maps(self, crops: NDArray[np.uint8]) -> Maps:
        values = self._from_magnitudes(float_magnitudes(self.bank, crops) * MAGNITUDE_ONE)
        return np.asarray(np.minimum(values, 255))

    def _rounded_maps(self, crops: NDArray[np.uint8]) -> Maps:
        values = self._from_magnitudes(native.core().gabor_magnitudes(self.bank.section(), crops))
        return np.asarray(np.rint(np.minimum(values, 255)), np.uint8)

    def _from_magnitudes(self, magnitudes: NDArray[Any]) -> Maps:
        window = self.layout.window
        values = magnitudes[:, :, window, window].astype(np.float32)
        energy = values.sum(1, keepdims=True) + self.energy_floor
        values *= self.gains.astype(np.float32)[:, None, None]
        if self.energy_floor:
            values = np.sqrt(values * (65536 / energy))
        return values.transpose(0, 2, 3, 1)
