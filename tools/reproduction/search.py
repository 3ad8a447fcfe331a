"""Chapter 7: the share of comparisons against rank 1, in one large gallery."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pmlt.thesis import clustering
from tools.reproduction.markdown import table
from tools.reproduction.workbench import System, Workbench, raw_scores

PEOPLE = 1000
_SHARES = (0.05, 0.1, 0.15, 0.3)
_PUBLISHED = 20  # clusters
_METRICS: dict[str, clustering.Metric] = {
    "L1": "l1",
    "L2": "l2",
    "cosine": "cosine",
    "divergence": "divergence",
}


class Searches:
    """Every probe of every set, in one gallery, under one system."""

    def __init__(self, bench: Workbench, system: System) -> None:
        self.bench, self.system = bench, system
        protocols = bench.sets.values()
        enrolled = [row for protocol in protocols for row in protocol.enrolled]
        pictures = Counter(row.person for row in bench.steady)
        singles = [row for row in bench.steady if pictures[row.person] == 1]
        enrolled += singles[: max(PEOPLE - len(enrolled), 0)]
        probes = tuple(row for protocol in protocols for row in protocol.probes)
        columns = {(row.source, row.person): column for column, row in enumerate(enrolled)}
        self.own = np.array([columns[row.source, row.person] for row in probes])
        self.sets = np.repeat(list(bench.sets), [len(protocol.probes) for protocol in protocols])
        self.sides = [bench.crops(rows, system.settings.crop) for rows in (probes, tuple(enrolled))]
        engine, faces = bench.faces(system, *self.sides)
        self.scores = raw_scores(engine, *faces)
        self.divergences = -engine.raw_scores(faces[0], faces[1], code_only=True).astype(float)

    def clusters(self, **changes: object) -> clustering.Clusters:
        search = self.bench.model(self.system.but(**changes)).search
        assert search is not None
        return search.anchors.clusters

    def right(self, compared: NDArray[np.bool_]) -> NDArray[np.bool_]:
        best = np.where(compared, self.scores, -np.inf).argmax(1)
        return np.asarray((best == self.own) & compared.any(1))

    def right_with(
        self, share: float, distances: NDArray[np.floating], clusters: clustering.Clusters
    ) -> NDArray[np.bool_]:
        count = round(share * self.scores.shape[1]) - len(clusters.weights)
        return self.right(clustering.nearest(distances, max(count, 1)))

    def by_set(self, label: str) -> Iterator[list[str]]:
        for name, right in (
            ("exhaustive", self.right(np.ones(self.scores.shape, bool))),
            ("15%", self.right_with(0.15, self.divergences, self.clusters())),
        ):
            parts = *(right[self.sets == each] for each in self.bench.sets), right
            yield [label, name, *(f"{100 * part.mean():.1f}" for part in parts)]


def section(bench: Workbench, base: System, anchors: int) -> Iterator[str]:
    unlit = Searches(bench, base.but(anchors=anchors))
    searches = Searches(bench, replace(unlit.system, lit=True))
    yield "## Search (7.5)"
    yield (
        f"All {len(searches.own):,} probes search one gallery of {searches.scores.shape[1]:,} "
        "people: those who are enrolled in any set, and training people with one picture, whom no "
        "training pair includes. A share of the comparisons counts those with the centroids. Cells "
        "are rank 1 %. The thesis had 95.7, and 95 with 15% of the comparisons."
    )
    yield table(
        ["trained on changes of light", "search", *bench.sets, "all"],
        [*searches.by_set("yes"), *unlit.by_set("no")],
    )

    published = {"search": "published", "anchors": min(anchors, _PUBLISHED)}
    mled, ml = searches.clusters(**published), searches.clusters(**published, centroids="ml")
    maps = list(map(bench.model(searches.system).features.rounded_maps, searches.sides))
    vectors = {
        "log-likelihoods": list(map(mled.log_likelihoods, maps)),
        "posteriors": [np.exp(mled.log_posteriors(side)) for side in maps],
    }
    orders = {
        f"{kind}, {name}": (clustering.anchor_distances(sides[0], sides[1], metric), mled)
        for kind, sides in vectors.items()
        for name, metric in _METRICS.items()
        if kind == "posteriors" or metric != "divergence"
    }
    orders["whitened posteriors, divergence"] = searches.divergences, searches.clusters()
    yield (
        "The rest of this section is trained on changes of light. The last row is the default, and "
        "the others have the published clusters. The thesis found the cosine best for "
        "log-likelihoods, posteriors better than those, and the divergence best by a little."
    )
    yield table(
        ["anchor vector", *(f"{share:.0%}" for share in _SHARES)],
        [
            [name, *(f"{100 * searches.right_with(share, *order).mean():.1f}" for share in _SHARES)]
            for name, order in orders.items()
        ],
    )
    yield (
        "Hard assignment compares the faces that share a cluster. A face is in its best cluster, "
        "and in any whose posterior reaches the threshold. At a penetration of 15%, the thesis had "
        "86% with ML centroids and 91% with MLED."
    )
    rows = []
    for name, clusters in ("ML", ml), ("MLED", mled):
        for threshold in 1, 1e-6:
            compared = clustering.sharing_a_cluster(*(clusters.assign(m, threshold) for m in maps))
            figures = *clustering.binning(compared, searches.own), searches.right(compared).mean()
            rows.append([name, f"{threshold:g}", *(f"{100 * figure:.1f}" for figure in figures)])
    yield table(["centroids", "threshold", "penetration %", "binning error %", "rank 1 %"], rows)
