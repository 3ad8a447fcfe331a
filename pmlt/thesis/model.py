"""A whole model of the thesis recipe in floating point."""

import io
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp

from pmlt import files
from pmlt.modelfile.front import Bank
from pmlt.thesis.clustering import Anchors, Clusters
from pmlt.thesis.features import Features, Maps
from pmlt.thesis.layout import Layout
from pmlt.thesis.mapping import Floats, Mapping


@dataclass(frozen=True, eq=False)
class Background:
    """What a score is held against (thesis chapter 8).

    G-norm has a mapping and one template, R-norm has only a mapping, and a cohort only templates.
    """

    mapping: Mapping | None = None
    templates: Maps | None = None

    def log_likelihoods(self, same_person: Mapping, probes: Maps, references: Maps) -> Floats:
        """Broadcasts to probes x references."""
        if self.templates is not None:
            each = (self.mapping or same_person).log_likelihoods(probes, self.templates)
            return np.asarray(logsumexp(each, 1, keepdims=True) - np.log(len(self.templates)))
        if self.mapping is not None:
            return self.mapping.log_likelihoods(probes, references)
        return np.zeros((1, 1))


@dataclass(frozen=True, eq=False)
class Search:
    anchors: Anchors
    shortlist: float  # the share of a gallery that is scored in full


@dataclass(frozen=True, eq=False)
class Model:
    shape: Floats  # where the five landmarks belong in the crop
    features: Features
    mapping: Mapping
    background: Background = Background()
    search: Search | None = None

    def scores(self, probes: Maps, references: Maps) -> Floats:
        """Probes x references: log-likelihood ratios in nats."""
        strangers = self.background.log_likelihoods(self.mapping, probes, references)
        return self.mapping.log_likelihoods(probes, references) - strangers

    def save(self, path: Path) -> None:
        """As an .npz file that needs no pickle."""
        features, search = self.features, self.search
        front = [asdict(features.layout), asdict(features.bank), features.energy_floor]
        arrays: dict[str, Any] = {"front": json.dumps(front), "gains": features.gains}
        mappings = {"same": self.mapping, "strangers": self.background.mapping}
        if search is not None:
            anchors, clusters = search.anchors, search.anchors.clusters
            mappings["anchored"] = None if clusters.mapping is self.mapping else clusters.mapping
            arrays |= {"centroids": clusters.centroids, "cluster_weights": clusters.weights}
            arrays |= {"anchor_gains": anchors.gains, "anchor_biases": anchors.biases}
            arrays["shortlist"] = search.shortlist
        for name, mapping in mappings.items():
            if mapping is not None:
                arrays |= {f"{name}.{part}": getattr(mapping, part) for part in _PARTS}
        if self.background.templates is not None:
            arrays["templates"] = self.background.templates
        buffer = io.BytesIO()
        np.savez(buffer, recipe="thesis", shape=self.shape, allow_pickle=False, **arrays)
        files.replace(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Model":
        with np.load(path) as file:
            saved = {name: array if array.ndim else array.item() for name, array in file.items()}
        lengths, design, floor = json.loads(saved["front"])
        layout = Layout(**lengths)

        def mapping(name: str) -> Mapping:
            return Mapping(layout, *(saved[f"{name}.{part}"] for part in _PARTS))

        strangers = mapping("strangers") if "strangers.weights" in saved else None
        same, search = mapping("same"), None
        if "centroids" in saved:
            anchored = mapping("anchored") if "anchored.weights" in saved else same
            clusters = Clusters(anchored, saved["centroids"], saved["cluster_weights"])
            anchors = Anchors(clusters, saved["anchor_gains"], saved["anchor_biases"])
            search = Search(anchors, saved["shortlist"])
        features = Features(layout, Bank(**design), floor, saved["gains"])
        background = Background(strangers, saved.get("templates"))
        return cls(saved["shape"], features, same, background, search)


_PARTS = [field.name for field in fields(Mapping)[1:]]
