"""Trains and measures many systems, doing the work that they share only once."""

import hashlib
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import pmlt
from pmlt import native, parallel
from pmlt.data.faces import Row, read_faces
from pmlt.errors import BadInput
from pmlt.evaluation import ScoreTable
from pmlt.modelfile.front import CROP_SIDE, crop_section
from pmlt.modelfile.thesis import sections
from pmlt.thesis.bic import Bic
from pmlt.thesis.mapping import Mapping
from pmlt.thesis.model import Model
from pmlt.training import people
from pmlt.training.finish import uncalibrated
from pmlt.training.thesis import Settings, baum_welch
from pmlt.training.thesis.corpus import Corpus, gather
from pmlt.training.thesis.stages import Stages
from tools.benchmarks import spoil

Crops = NDArray[np.uint8]
Change = Callable[[Row], spoil.Probe]


class Protocol(NamedTuple):
    enrolled: tuple[Row, ...]
    probes: tuple[Row, ...]

    def owners(self) -> list[int]:
        columns = {row.person: column for column, row in enumerate(self.enrolled)}
        return [columns[row.person] for row in self.probes]


@dataclass(frozen=True)
class System:
    settings: Settings
    lit: bool = False  # The people with a change of light are trained on too.
    side: int = CROP_SIDE  # Every crop is first reduced to this many pixels.
    bic: Literal["none", "r", "g"] | None = None  # BIC on its features, with this normalisation

    def but(self, **changes: Any) -> "System":
        return replace(self, settings=replace(self.settings, **changes))


@dataclass(frozen=True)
class Jitter:
    """Gaussian noise on each landmark, in pixels of a crop whose eyes are 64 apart (5.7.5)."""

    deviation: float

    def __call__(self, row: Row) -> spoil.Probe:
        picture, points = spoil.clean(row)
        random = np.random.default_rng(zlib.crc32(f"{row.person}/{row.path.name}".encode()))
        pixel = np.linalg.norm(points[1] - points[0]) / 64
        return picture, points + random.normal(0, self.deviation * pixel, points.shape)


class Workbench:
    """`faces` has a folder for each set. `kept` keeps the trained models for another run."""

    def __init__(self, faces: Path, kept: Path | None = None) -> None:
        self.sets: dict[str, Protocol] = {}
        self.steady: list[Row] = []
        self.lit: list[Row] = []
        self.seconds: dict[System, float] = {}  # of processor time for one comparison
        self._kept = kept
        self._grown: dict[System, Mapping] = {}
        for table in sorted(faces.glob("*/faces.csv")):
            rows = read_faces(table).rows
            if any(row.landmarks is None for row in rows):
                raise BadInput(f"{table} needs landmarks in every row")
            enrolled = {row.person: row for row in rows if row.role == "enroll"}
            probes = tuple(row for row in rows if row.role == "probe" and row.person in enrolled)
            if probes:
                self.sets[table.parent.name] = Protocol(tuple(enrolled.values()), probes)
            train = [row for row in rows if row.role == "train"]
            several = len({row.condition for row in train}) > 1
            (self.lit if several else self.steady).extend(train)
        if not self.sets or not self.steady or not self.lit:
            raise BadInput(
                f"{faces} needs folders with a faces.csv each: one with enroll and probe rows, one "
                "with train rows, and one with train rows in several conditions of light"
            )
        for name in "crops", "corpus", "stages", "mapping", "model", "bic", "table":
            setattr(self, name, cache(getattr(self, name)))

    @cached_property
    def fit(self) -> list[Row]:
        """As `pmlt train` divides them."""
        return people.split(self.steady + self.lit).fit

    def crops(self, rows: tuple[Row, ...], crop: Any, change: Change = spoil.clean) -> Crops:
        section = crop_section(Settings(crop=crop).shape())
        return np.array(list(parallel.map(partial(_align, section, change), rows, batch=32)))

    def corpus(self, settings: Settings, lit: bool) -> Corpus:
        steady = set(self.steady)
        return gather([row for row in self.fit if lit or row in steady], settings)

    def stages(self, system: System) -> Stages:
        """Systems with the same features share their maps."""
        settings = system.settings
        front = Settings(**{name: getattr(settings, name) for name in _FRONT})
        if system != (shared := System(front, system.lit, system.side)):
            return replace(self.stages(shared), settings=settings)
        drawn = Settings(**{name: getattr(settings, name) for name in _FRONT[:4]})
        corpus = self.corpus(drawn, system.lit)
        return Stages.begin(replace(corpus, crops=_reduced(corpus.crops, system.side)), settings)

    def mapping(self, system: System) -> Mapping:
        """What `Stages.mapping` gives. A larger mixture passes through the smaller ones."""
        system = system.but(norm="g", anchors=0, **_SEARCH)
        settings, stages = system.settings, self.stages(system)
        if settings.lighting:
            if settings.light_training == "mixed":
                return stages.add_light(self.mapping(system.but(lighting=False)))
            return stages.mapping()
        if system not in self._grown:
            examples = baum_welch.Examples(stages.maps, stages.maps, stages.corpus.pairs)
            for mapping in baum_welch.grow(examples, settings):
                self._grown[system.but(gaussians=mapping.weights.shape[1])] = mapping
        return self._grown[system]

    def model(self, system: System) -> Model:
        name = hashlib.sha256(repr(system).encode()).hexdigest()[:16]
        path = self._kept and self._kept / f"{name}.npz"
        if path and path.exists():
            return Model.load(path)
        print(".", end="", file=sys.stderr, flush=True)
        if system.settings.anchors:
            search = self.stages(system).search(self.mapping(system))
            model = replace(self.model(system.but(anchors=0, **_SEARCH)), search=search)
        else:
            stages, mapping = self.stages(system), self.mapping(system)
            model = Model(
                system.settings.shape(), stages.features, mapping, stages.background(mapping)
            )
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            model.save(path)
        return model

    def bic(self, system: System) -> Bic:
        stages = self.stages(system)
        corpus = stages.corpus
        count = min(50, len(corpus.pairs) // 8)
        return Bic.fit(stages.maps, corpus.pairs, corpus.strangers(0), (count, count, count))

    def table(self, system: System, name: str, change: Change = spoil.clean) -> ScoreTable:
        """From the integer engine. BIC has only floats."""
        sides = self._sides(system, name, change)
        if system.bic is not None:
            plain = replace(system, bic=None)
            probes, enrolled = map(self.stages(plain).features.rounded_maps, sides)
            scores = self.bic(plain).scores(probes, enrolled, system.bic)
        else:
            engine, faces = self.faces(system, *sides)
            start = time.process_time()
            scores = raw_scores(engine, *faces)
            spent = (time.process_time() - start) / scores.size
            self.seconds[system] = min(spent, self.seconds.get(system, spent))
        return ScoreTable(scores, self.sets[name].owners())

    def float_table(self, system: System, name: str) -> ScoreTable:
        model = self.model(system)
        sides = map(model.features.maps, self._sides(system, name, spoil.clean))
        return ScoreTable(model.scores(*sides), self.sets[name].owners())

    def faces(self, system: System, *sides: Crops) -> tuple[pmlt.Engine, list[list[pmlt.Face]]]:
        model = self.model(system)
        engine = uncalibrated(sections(model))
        extract = partial(engine.extract, landmarks=model.shape, check_quality=False)
        return engine, [list(parallel.map(extract, crops, batch=32)) for crops in sides]

    def _sides(self, system: System, name: str, change: Change) -> list[Crops]:
        protocol, crop = self.sets[name], system.settings.crop
        probes = self.crops(protocol.probes, crop, change)
        enrolled = self.crops(protocol.enrolled, crop, spoil.clean)
        return [_reduced(crops, system.side) for crops in (probes, enrolled)]


# The settings that decide the corpus, then those that decide its features.
_FRONT = (
    *("seed", "pairs", "light_pairs", "crop"),
    *("features", "log", "scales", "orientations", "lowest", "highest"),
    *("across", "spacing", "radius", "reach"),
)
_SEARCH = {"search": "whitened", "centroids": "mled"}


def raw_scores(
    engine: pmlt.Engine, probes: list[pmlt.Face], references: list[pmlt.Face]
) -> NDArray[np.float64]:
    rows = parallel.map(partial(engine.raw_scores, references=references), probes, batch=16)
    return np.concatenate(list(rows), dtype=np.float64)


def _align(section: bytes, change: Change, row: Row) -> Crops:
    return np.asarray(native.core().align(section, *change(row)))


def _reduced(crops: Crops, side: int) -> Crops:
    if side == CROP_SIDE:
        return crops
    smaller = (Image.fromarray(crop).resize((side, side)) for crop in crops)
    return np.array([small.resize((CROP_SIDE, CROP_SIDE)) for small in smaller])
