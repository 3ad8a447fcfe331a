"""The stages of training the thesis recipe, each of which can be run by itself."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pmlt.thesis import clustering
from pmlt.thesis.features import Features, Maps
from pmlt.thesis.mapping import Mapping, Pairs
from pmlt.thesis.model import Background, Model, Search
from pmlt.training.thesis import baum_welch
from pmlt.training.thesis.corpus import Corpus, Progress
from pmlt.training.thesis.settings import Settings

_ENERGY_FLOOR = 1024  # Keeps the noise of a plain patch small.
_GAIN_FACES = 256
_CENTROID_ITERATIONS = 3
_FACES_AN_ANCHOR = 10
_MOST_CLUSTERED = 1500


@dataclass(frozen=True, eq=False)
class Stages:
    corpus: Corpus
    settings: Settings
    features: Features
    maps: Maps
    progress: Progress

    @classmethod
    def begin(
        cls, corpus: Corpus, settings: Settings, progress: Progress = lambda *_: None
    ) -> "Stages":
        floor = _ENERGY_FLOOR if settings.features == "normalised" else 0
        some = corpus.crops[:: -(-len(corpus.crops) // _GAIN_FACES)]
        features = Features.fit(settings.layout(), settings.bank(), floor, some)
        return cls(corpus, settings, features, features.rounded_maps(corpus.crops), progress)

    def model(self) -> Model:
        """Runs every stage."""
        mapping = self.mapping()
        background, search = self.background(mapping), self.search(mapping)
        return Model(self.settings.shape(), self.features, mapping, background, search)

    def mapping(self) -> Mapping:
        """As published (6.5.3), the T-SSM's mixtures never see a change of light."""
        settings = self.settings
        apart = settings.lighting and settings.light_training == "published"
        pairs = self.corpus.steady if apart else self.corpus.pairs
        mapping = self._fit("matcher", self.maps, pairs, settings)
        return self.add_light(mapping) if settings.lighting else mapping

    def add_light(self, mapping: Mapping) -> Mapping:
        pairs = self.corpus.lit if len(self.corpus.lit) else self.corpus.steady
        tick = self._ticker("training the lighting", self.settings.light_iterations)
        examples = baum_welch.Examples(self.maps, self.maps, pairs)
        return baum_welch.fit_light(mapping, examples, self.settings, tick)

    def background(self, mapping: Mapping) -> Background:
        """8.4.1. A mapping for strangers takes out the light just as `mapping` does."""
        settings, maps = self.settings, self.maps
        if settings.norm == "none":
            return Background()
        if settings.norm == "cohort":
            first = np.unique(self.corpus.people, return_index=True)[1]
            chosen = np.random.default_rng(settings.seed).permutation(first)[: settings.cohort]
            return Background(templates=maps[chosen])
        free = replace(settings, least_slope=0.0)  # A stranger's template may well say nothing.
        if settings.norm == "r":
            centroid = None
            strangers = self._fit("background", maps, self.corpus.strangers(settings.seed), free)
        else:
            centroid = maps.mean(0, keepdims=True, dtype=np.float32)
            for _ in range(_CENTROID_ITERATIONS):
                everyone = np.ones((len(maps), 1))
                centroid = np.rint(clustering.move_centroids(mapping, maps, centroid, everyone))
            pairs = np.stack([np.arange(len(maps)), np.zeros(len(maps), int)], 1)
            strangers = self._fit("background", centroid, pairs, free)
        lighting = {name: getattr(mapping, name) for name in ("light_rounds", "light_passes")}
        return Background(replace(strangers, light=mapping.light, **lighting), centroid)

    def search(self, mapping: Mapping) -> Search | None:
        settings = self.settings
        faces = self.maps[:: -(-len(self.maps) // _MOST_CLUSTERED)]
        count = min(settings.anchors, len(faces) // _FACES_AN_ANCHOR)
        if count < 2:
            return None
        self.progress("clustering", 0, 1)
        if settings.search == "whitened":
            # A mixture explains much of a face without the centroid, which blurs the anchors.
            plain = replace(settings, gaussians=1, mean="additive")
            examples = baum_welch.Examples(self.maps, self.maps, self.corpus.pairs)
            mapping = baum_welch.fit(examples, plain)
        clusters = clustering.cluster(
            mapping, faces, count, centroids=settings.centroids, eigenvectors=settings.eigenvectors
        )
        clusters = replace(clusters, centroids=np.rint(clusters.centroids))  # as they are stored
        if settings.search == "whitened":
            anchors = clustering.Anchors.whitened(clusters, self.maps, self.corpus.pairs)
        else:
            anchors = clustering.Anchors.sharpened(clusters, settings.sharpness)
        self.progress("clustering", 1, 1)
        return Search(anchors, settings.shortlist)

    def _fit(self, name: str, references: Maps, pairs: Pairs, settings: Settings) -> Mapping:
        tick = self._ticker(f"training the {name}", baum_welch.iterations(settings))
        return baum_welch.fit(baum_welch.Examples(self.maps, references, pairs), settings, tick)

    def _ticker(self, stage: str, total: int) -> Callable[[], object]:
        done = itertools.count(1)
        return lambda: self.progress(stage, next(done), total)
