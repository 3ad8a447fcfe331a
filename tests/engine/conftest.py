import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


@pytest.fixture(scope="session")
def texture():
    """`texture(seed)` is a 128 x 128 picture with detail at every scale, as a face has."""

    def make(seed):
        noise = np.random.default_rng(seed).normal(size=(4, 128, 128))
        field = sum(gaussian_filter(layer, 2**k) * 2**k for k, layer in enumerate(noise))
        return (90 * np.exp(0.4 * field / field.std())).clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture(scope="session")
def landmarks():
    return np.array([[42, 45], [86, 45], [64, 70], [46, 96], [82, 96]], float)
