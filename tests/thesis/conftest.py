from dataclasses import replace
from functools import cache

import drawn
import numpy as np
import pytest

from pmlt.modelfile.thesis import sections
from pmlt.training.finish import uncalibrated
from pmlt.training.thesis import Settings
from pmlt.training.thesis.corpus import Corpus
from pmlt.training.thesis.stages import Stages

QUICK = Settings(
    gaussians=2, first_iterations=2, iterations=1, least_deviation=4.0, anchors=0, prune=0.002
)
VARIANTS = {
    "default": {"gaussians": 16, "anchors": 4, "prune": 0.04},
    "published": {"features": "published", "mean": "additive", "crop": "published", "log": False}
    | {"search": "published", "anchors": 4, "centroids": "ml"},
    "rigid": {"radius": 0, "gaussians": 1, "norm": "none"},
    "shared": {"mixtures": "face", "tying": "face", "transitions": "parametric", "gaussians": 11},
    "relational": {"norm": "r", "transitions": "separable", "tying": "none", "passes": 4},
    "cohort": {"norm": "cohort", "cohort": 3, "across": 10, "spacing": 3, "radius": 1},
    "lighting": {"lighting": True, "light_iterations": 1, "scales": 3, "across": 6, "reach": 1}
    | {"light_rounds": 3, "light_passes": 10},
}


@pytest.fixture(scope="session")
def corpus():
    crops = np.array([drawn.picture(n // 4, n) for n in range(96)])
    pairs = np.array([(a, b) for a in range(96) for b in range(96) if a != b and a // 4 == b // 4])
    return Corpus(crops, np.arange(96) // 4, pairs, pairs[:0])


@pytest.fixture(scope="session")
def trained(corpus):
    """`trained(name)` is a small float model of that variant, and its export's engine."""

    @cache
    def train(name):
        model = Stages.begin(corpus, replace(QUICK, **VARIANTS[name])).model()
        return model, uncalibrated(sections(model))

    return train


@pytest.fixture(params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture(scope="session")
def variants():
    return list(VARIANTS)
