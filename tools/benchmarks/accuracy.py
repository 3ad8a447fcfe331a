"""Error rates with supplied landmarks, beside the peers'; and what each part of the score adds."""

import argparse
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import pmlt
from pmlt.data.faces import Row
from pmlt.evaluation import ScoreTable, plots
from pmlt.modelfile.container import pack, unpack
from pmlt.modelfile.terminal import MatcherSection
from tools.benchmarks import spoil
from tools.benchmarks.peers import Lbph, Rival, face_rows

Scores = NDArray[np.floating]
System = Callable[[Sequence[spoil.Probe], Sequence[spoil.Probe]], Scores]

SETS = ("orl", "london", "yaleb", "lfw")


def extract(engine: pmlt.Engine, pictures: Sequence[spoil.Probe]) -> list[pmlt.Face]:
    return [engine.extract(*picture, check_quality=False) for picture in pictures]


def ours(engine: pmlt.Engine, code_only: bool = False) -> System:
    """Scores as a gallery of the set's enrolled people does, before the calibration."""

    def scores(probes: Sequence[spoil.Probe], enrolled: Sequence[spoil.Probe]) -> Scores:
        site = extract(engine, enrolled)
        return engine.raw_scores(extract(engine, probes), site, site, code_only).astype(float)

    return scores


def peers(engine: pmlt.Engine) -> dict[str, System]:
    rival = Rival("openvino")

    def embed(pictures: Sequence[spoil.Probe]) -> Scores:
        return np.array([rival.embed(*picture) for picture in pictures])

    def lbph(probes: Sequence[spoil.Probe], enrolled: Sequence[spoil.Probe]) -> Scores:
        crops = [[face.crop for face in extract(engine, side)] for side in (probes, enrolled)]
        return Lbph(crops[1]).scores(crops[0])

    return {"the rival": lambda probes, enrolled: embed(probes) @ embed(enrolled).T, "LBPH": lbph}


def parts(engine: pmlt.Engine) -> dict[str, System]:
    """The same model with parts of its matcher switched off."""
    sections = unpack(engine.file)
    elastic = MatcherSection.read(sections["MTCH"])._replace(code_weight=0)
    rigid = elastic._replace(shifts=np.where(np.arange(9) == 4, 0, -32))
    maps = [pmlt.Engine(pack({**sections, "MTCH": m.section()})) for m in (rigid, elastic)]
    systems = [ours(engine, code_only=True), *map(ours, maps), ours(engine)]
    return dict(zip(["code alone", "rigid map", "elastic map", "fused"], systems, strict=True))


def measure(system: System, name: str, change: Callable[[Row], spoil.Probe]) -> ScoreTable:
    enrolled, probes = face_rows(name, "enroll"), face_rows(name, "probe")
    people = [row.person for row in enrolled]
    scores = system(list(map(change, probes)), list(map(spoil.clean, enrolled)))
    return ScoreTable(scores, [people.index(row.person) for row in probes])


def rates(table: ScoreTable) -> str:
    return (
        f"{100 * table.rank1():.1f} / {100 * table.eer():.2f} / {100 * table.fnmr_at_fmr(1e-3):.1f}"
    )


def print_table(title: str, columns: Sequence[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def draw(tables: dict[str, list[ScoreTable]], path: str) -> None:
    figure = Figure(figsize=(12, 3.3), layout="constrained")
    for n, axes in enumerate(figure.subplots(1, len(SETS))):
        plots.det(axes, [row[n] for row in tables.values()])
        axes.set_title(SETS[n])
        axes.tick_params(labelsize=8)
        axes.tick_params("x", rotation=60)
        axes.grid(alpha=0.3)
    figure.legend(axes.lines[: len(tables)], tables, loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--plot", metavar="PNG", help="draw the DET curves")
    parser.add_argument("--spoiled", nargs="*", default=["orl", "lfw"], choices=SETS)
    options = parser.parse_args()
    engine = pmlt.Engine(options.model)
    others = {} if options.no_peers else peers(engine)
    print("rank 1 % / equal error % / false non-match % at a false-match rate of 0.1%")
    systems = {"pmlt": ours(engine), **others}
    tables = {n: [measure(s, name, spoil.clean) for name in SETS] for n, s in systems.items()}
    print_table("system", SETS, {name: list(map(rates, row)) for name, row in tables.items()})
    if options.plot:
        draw(tables, options.plot)
    others.pop("LBPH", None)
    for name in options.spoiled:
        rows = {
            label: [rates(measure(system, name, change)) for change in spoil.CONDITIONS.values()]
            for label, system in {**parts(engine), **others}.items()
        }
        print_table(name, list(spoil.CONDITIONS), rows)


if __name__ == "__main__":
    main()
