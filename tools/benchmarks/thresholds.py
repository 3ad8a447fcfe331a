"""Do the thresholds mean what they say? Strangers and owners try random galleries."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

import pmlt
from tools.benchmarks.accuracy import SETS, print_table
from tools.benchmarks.peers import face_rows

SIZES = ("1", "5", "20", "half")
REQUESTS = [("verify", 1e-3), ("verify", 1e-4), ("identify", 1e-2), ("identify", 1e-3)]


@dataclass
class Tally:
    """Attempts and acceptances for each pair of a visitor and an enrolled person."""

    people: int
    tried: NDArray[np.float64] = field(init=False)
    accepted: NDArray[np.float64] = field(init=False)

    def __post_init__(self) -> None:
        self.tried, self.accepted = np.zeros((2, self.people, self.people))

    def strangers(self, weights: NDArray[np.float64] | None = None) -> float:
        pairs = 1 - np.eye(self.people)
        if weights is not None:
            pairs *= np.outer(weights, weights)
        return float((self.accepted * pairs).sum() / (self.tried * pairs).sum())

    def lowest(self) -> float:
        """The lower end of a 95% interval that resamples people."""
        draws = np.random.default_rng(0).multinomial(
            self.people, [1 / self.people] * self.people, 400
        )
        return float(np.quantile([self.strangers(weights) for weights in draws], 0.025))

    def owners(self) -> float:
        return float(self.accepted.trace() / self.tried.trace())


class Crowd:
    """One set's people, with the quality check off and the supplied landmarks."""

    def __init__(self, engine: pmlt.Engine, name: str, more: Sequence[int] = ()) -> None:
        """`more` numbers those of each person's probes that are enrolled too."""
        rows = face_rows(name, "enroll") + face_rows(name, "probe")
        faces = defaultdict(list)
        for row in rows:
            faces[row.person].append(engine.extract(row.path, row.landmarks, check_quality=False))
        self.engine = engine
        self.enrolled = [[own[n] for n in (0, *more)] for own in faces.values()]
        tried = [[f for n, f in enumerate(own) if n and n not in more] for own in faces.values()]
        self.probes = [face for own in tried for face in own]
        self.visitors = np.repeat(np.arange(len(faces)), list(map(len, tried)))

    def try_galleries(
        self, size: str, rounds: int, codes_only: bool
    ) -> dict[tuple[str, float], Tally]:
        """Each round shuffles the people and deals them into galleries."""
        people = len(self.enrolled)
        count = people // 2 if size == "half" else int(size)
        tallies = {request: Tally(people) for request in REQUESTS}
        rng = np.random.default_rng(count)
        for _ in range(1 if count == 1 else rounds):
            for members in rng.permutation(people)[: people // count * count].reshape(-1, count):
                self._try_gallery(np.sort(members), tallies, codes_only)
        return tallies

    def _try_gallery(
        self, members: NDArray[np.int64], tallies: dict[tuple[str, float], Tally], codes_only: bool
    ) -> None:
        gallery = pmlt.Gallery.in_memory(self.engine, codes_only=codes_only)
        for person in members:
            gallery.enroll(f"{person:06}", self.enrolled[person], force=True)
        scores = gallery.scores(self.probes)
        own = self.visitors[:, None] == members
        counted = own | ~own.any(1, keepdims=True)  # An enrolled person is no stranger.
        cells = (self.visitors[:, None], members)
        for (kind, far), tally in tallies.items():
            if kind == "verify":
                accepted = scores >= gallery.threshold(far, person=gallery.people[0]).score
                tried = counted * 1.0
            else:
                accepted = np.zeros_like(own)
                # A search cannot accept where scoring everyone finds nobody.
                for probe in np.flatnonzero(
                    scores.max(1) >= gallery.threshold(far, search=True).score
                ):
                    if decision := gallery.identify(self.probes[probe], far):
                        accepted[probe] = members == int(decision.person)
                tried = np.where(own, 1, counted / len(members))
            np.add.at(tally.tried, cells, tried)
            np.add.at(tally.accepted, cells, accepted & counted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--codes-only", action="store_true")
    options = parser.parse_args()
    engine = pmlt.Engine(options.model)
    crowds = {name: Crowd(engine, name) for name in SETS}
    results = {
        (name, size): crowd.try_galleries(size, options.rounds, options.codes_only)
        for name, crowd in crowds.items()
        for size in SIZES
    }
    print("Strangers let in, as a multiple of the requested rate (lower end of the 95% interval)")
    rows = {}
    for request in REQUESTS:
        for size in SIZES:
            tallies, far = [results[name, size][request] for name in SETS], request[1]
            cells = [f"{t.strangers() / far:.2f} ({t.lowest() / far:.2f})" for t in tallies]
            accepted = sum(t.accepted.sum() - t.accepted.trace() for t in tallies)
            tried = sum(t.tried.sum() - t.tried.trace() for t in tallies)
            pooled = f"{accepted / tried / far:.2f}: {accepted:,.0f} of {tried:,.0f}"
            rows[f"{request[0]} at {far:.2%}, {size} enrolled"] = [*cells, pooled]
    print_table("request", [*SETS, "pooled"], rows)

    print(f"\nOwners accepted, % with {' / '.join(SIZES)} of the people enrolled")
    rows = {
        f"{kind} at {far:.2%}": [
            " / ".join(f"{100 * results[name, size][kind, far].owners():.1f}" for size in SIZES)
            for name in SETS
        ]
        for kind, far in REQUESTS
    }
    print_table("request", SETS, rows)

    def with_more(choices: Sequence[Sequence[int]]) -> str:
        shares = [
            [c.try_galleries(size, 2, options.codes_only)[REQUESTS[1]].owners() for size in SIZES]
            for c in (Crowd(engine, "orl", more) for more in choices)
        ]
        return " / ".join(f"{100 * share:.1f}" for share in np.mean(shares, 0))

    rows = {
        "the first three": [with_more([(1, 2)])],
        "the first and any two others": [with_more(list(combinations(range(1, 10), 2)))],
    }
    print_table("three pictures enrolled", ["orl, verify at 0.01%"], rows)


if __name__ == "__main__":
    main()
