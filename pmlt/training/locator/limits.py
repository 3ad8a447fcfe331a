"""Chooses what the locator and the quality check accept, on people and scenes held out."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from pmlt import native
from pmlt.engine import Engine
from pmlt.modelfile.locator import Limits, Mixture, locator_section, quality_section
from pmlt.training.locator import refiner
from pmlt.training.locator.material import Material, Picture

Floats = NDArray[np.float64]

_LEAST_PROPOSAL, _LEAST_FIRST_LOOK = -2.0, -2.0  # logits
_LEAST_LAST_LOOK = 1.0, 4.0  # A few backgrounds cannot justify a logit outside this range.
_FALSE_FACES = 0.003  # for each picture without a face
_COMPONENTS = 8
_LEAST_DEVIATION = 3.0


def _views(
    rng: np.random.Generator, backgrounds: Sequence[Picture], count: int
) -> Iterator[Picture]:
    """Parts of the backgrounds, mirrored and turned, to make more of a few."""
    for number in range(count):
        picture = backgrounds[number % len(backgrounds)]
        sides = np.ceil(np.array(picture.shape) * rng.uniform(0.5, 1)).astype(int)
        top, left = rng.integers(0, picture.shape - sides + 1)
        part = picture[top : top + sides[0], left : left + sides[1]][:, :: rng.choice([1, -1])]
        yield np.rot90(part, rng.choice([0, 0, 0, 1, 2, 3]))


def locator(
    networks: tuple[bytes, bytes],
    backgrounds: Sequence[Picture],
    engine_with: Callable[[bytes], Engine],
    rng: np.random.Generator,
) -> bytes:
    """The section LOCR, just strict enough for `backgrounds`."""
    engine = engine_with(locator_section(*networks, (_LEAST_PROPOSAL, _LEAST_FIRST_LOOK, 0)))
    confidences = [
        max((face.confidence for face in engine.locate(view)), default=0)
        for view in _views(rng, backgrounds, min(60 * len(backgrounds), 3000))
    ]
    logit = (np.quantile(confidences, 1 - _FALSE_FACES) + 1) * 0.16 - 8
    last = float(np.clip(logit, *_LEAST_LAST_LOOK))
    return locator_section(*networks, (_LEAST_PROPOSAL, _LEAST_FIRST_LOOK, last))


def _features(network: bytes, material: Material, rng: np.random.Generator, spoil: bool) -> Floats:
    """Of faces aligned about as well as landmarks ever are."""
    batches = []
    for _ in range(min(32, 1 + len(material.faces) // 16)):
        faces, placing = material.draw_faces(rng, 256), refiner.misalign(rng, np.full(256, 0.4))
        if spoil:
            patches = refiner.show(material, rng, faces, placing).activations
        else:
            patches = native.core().even_light(refiner.plain(material, faces, placing)[0])
        batches.append(native.core().run_network(network, patches[..., None])[1].reshape(256, -1))
    return np.concatenate(batches).astype(np.float64)


def fit_mixture(features: Floats, rng: np.random.Generator) -> Mixture:
    """By expectation-maximisation, from a random division."""
    shares = rng.dirichlet(np.ones(_COMPONENTS), len(features))
    for _ in range(40):
        counts = shares.sum(0)[:, None] + 1e-6
        means = shares.T @ features / counts
        variances = shares.T @ features**2 / counts - means**2
        deviations = np.sqrt(variances.clip(_LEAST_DEVIATION**2))
        offsets = np.log(counts[:, 0] / len(features)) - np.log(
            deviations * np.sqrt(2 * np.pi)
        ).sum(1)
        mixture = Mixture(offsets, means, deviations)
        shares = softmax(mixture.log_densities(features), 1)
    return mixture


def quality(network: bytes, fit: Material, held: Material, rng: np.random.Generator) -> bytes:
    """The section QUAL. Only the background model's limits depend on the data."""
    background = fit_mixture(_features(network, fit, rng, spoil=True), rng)
    spoiled, plain = (
        background.log_densities(_features(network, held, rng, spoil)).max(1)
        for spoil in (True, False)
    )
    least = float(min(np.quantile(spoiled, 0.001), np.quantile(plain, 0.001)))
    good = max(float(np.quantile(plain, 0.005)), least + 1)
    recognition = Limits(14, 12, 250, 4.0, 45, 55, least)
    enrolment = Limits(22, 35, 235, 2.5, 35, 65, good)
    return quality_section(recognition, enrolment, background)
