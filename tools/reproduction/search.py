"""Chapter 7: the share of comparisons against rank 1, in one large gallery."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pmlt.thesis import clustering
from tools.reproduction.markdown import table
from tools.reproduction.workbench import System, Workbench, raw_scores

PEOPLE = 1000
_SHARES = (0.05, 0.1, 0.15, 0.3)
_PUBLISHED = 20  # clusters


def section(bench: Workbench, base: System, anchors: int) -> Iterator[str]:
    protocols = bench.sets.values()
    enrolled = [row for protocol in protocols for row in protocol.enrolled]
    real = len(enrolled)
    pictures = Counter(row.person for row in bench.steady)
    enrolled += [row for row in bench.steady if pictures[row.person] == 1][: max(PEOPLE - real, 0)]
    probes = tuple(row for protocol in protocols for row in protocol.probes)
    columns = {(row.source, row.person): column for column, row in enumerate(enrolled)}
    own = np.array([columns[row.source, row.person] for row in probes])
    sets = np.repeat(list(bench.sets), [len(protocol.probes) for protocol in protocols])
    sides = [bench.crops(rows, base.settings.crop) for rows in (probes, tuple(enrolled))]

    default = base.but(anchors=anchors)
    engine, faces = bench.faces(default, *sides)
    scores = raw_scores(engine, *faces)
    maps = [bench.model(base).features.rounded_maps(crops) for crops in sides]

    def right(compared: NDArray[np.bool_]) -> NDArray[np.bool_]:
        best = np.where(compared, scores, -np.inf).argmax(1)
        return np.asarray((best == own) & compared.any(1))

    def search(system: System) -> clustering.Anchors:
        found = bench.model(system).search
        assert found is not None
        return found.anchors

    def nearest(distances: NDArray[np.floating], share: float, count: int) -> NDArray[np.bool_]:
        return clustering.nearest(distances, max(round(share * len(enrolled)) - count, 1))

    published = default.but(search="published", anchors=min(anchors, _PUBLISHED))
    mled, ml = search(published).clusters, search(published.but(centroids="ml")).clusters
    logs = [mled.log_likelihoods(side) for side in maps]
    posteriors = [np.exp(mled.log_posteriors(side)) for side in maps]
    count, ours = len(mled.weights), len(search(default).clusters.weights)
    codes = -engine.raw_scores(faces[0], faces[1], code_only=True).astype(float)
    orders = {
        "log-likelihoods, L2": (clustering.anchor_distances(*logs, "l2"), count),
        "log-likelihoods, cosine": (clustering.anchor_distances(*logs, "cosine"), count),
        **{
            f"posteriors, {name}": (clustering.anchor_distances(*posteriors, metric), count)
            for name, metric in (
                ("L1", "l1"),
                ("L2", "l2"),
                ("cosine", "cosine"),
                ("divergence", "divergence"),
            )
        },
        "whitened posteriors, divergence (the default)": (codes, ours),
    }
    everyone = right(np.ones(scores.shape, bool))

    yield "## Search (7.5)"
    yield (
        f"One gallery of {len(enrolled):,} people: the {real} who are enrolled in any set, and "
        "training people with one picture, whom no training pair includes. "
        f"An exhaustive search names {everyone.mean():.1%} of the {len(probes):,} probes. "
        "The thesis had 95.7%, and 95% with 15% of the comparisons. Each cell is rank 1 % with "
        f"that share of the comparisons, counting those with the {count} centroids "
        f"({ours} in the last row)."
    )
    yield table(
        ["anchor vector", *(f"{share:.0%}" for share in _SHARES)],
        [
            [name, *(f"{100 * right(nearest(d, share, n)).mean():.1f}" for share in _SHARES)]
            for name, (d, n) in orders.items()
        ],
    )
    yield "The default on each set, as rank 1 %:"
    yield table(
        ["search", *bench.sets],
        [
            [name, *(f"{100 * found[sets == each].mean():.1f}" for each in bench.sets)]
            for name, found in (
                ("exhaustive", everyone),
                ("15%", right(nearest(codes, 0.15, ours))),
            )
        ],
    )
    yield (
        "Hard assignment compares the faces that share a cluster. A face is in its best cluster, "
        "and in any whose posterior reaches the threshold. At 15%, the thesis had 86% with ML "
        "centroids and 91% with MLED."
    )
    rows = []
    for name, clusters in ("ML", ml), ("MLED", mled):
        for threshold in 1, 1e-6:
            compared = clustering.sharing_a_cluster(*(clusters.assign(m, threshold) for m in maps))
            figures = *clustering.binning(compared, own), right(compared).mean()
            rows.append([name, f"{threshold:g}", *(f"{100 * figure:.1f}" for figure in figures)])
    yield table(["centroids", "threshold", "penetration %", "binning error %", "rank 1 %"], rows)
