"""Gives a model a new locator and quality check."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pmlt import parallel
from pmlt.data.faces import Row
from pmlt.data.pictures import read_grey
from pmlt.device import selftest
from pmlt.engine import Engine
from pmlt.modelfile.container import pack, unpack
from pmlt.training.finish import info_section
from pmlt.training.locator import limits
from pmlt.training.locator.backgrounds import HELD_OUT_ONE_IN
from pmlt.training.locator.fitting import fit
from pmlt.training.locator.material import Material, Picture, Portrait
from pmlt.training.locator.proposer import Proposer
from pmlt.training.locator.refiner import Refiner
from pmlt.training.people import People
from pmlt.training.workshop import workshop

Progress = Callable[[str, int, int], None]

_MOST_VIEWS = 40_000
_STRETCH = 0.07  # the deviation of a person's log height, for more shapes of face than were given


@dataclass(frozen=True)
class Settings:
    steps: int  # of the refiner; the proposer takes a third as many
    seed: int


def _portrait(stretch: float, row: Row) -> Portrait:
    assert row.landmarks is not None
    portrait = Portrait.trimmed(read_grey(row.path), row.landmarks, row.person)
    own = np.random.default_rng(zlib.crc32(row.person.encode("utf-8", "surrogateescape")))
    return portrait.stretched(np.exp(stretch * np.clip(own.normal(), -2, 2)))


def _portraits(rows: Sequence[Row], stretch: float = 0) -> list[Portrait]:
    return list(parallel.map(partial(_portrait, stretch), rows, batch=32))


def _networks(
    material: Material, output: Path, settings: Settings, progress: Progress
) -> tuple[bytes, bytes]:
    steps, seed = settings.steps, settings.seed
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    checksums = np.array([zlib.crc32(picture.tobytes()) for picture in material.pictures])
    plan = repr(settings).encode(), material.points.tobytes(), checksums.tobytes()
    with workshop(output, *plan) as folder:
        proposer = Proposer(material)
        fit(proposer, steps // 3, seed, folder / "proposer.pt", partial(progress, "proposer"))
        views = min(steps, _MOST_VIEWS)
        others = proposer.mistakes(rng, views) + material.draw_near_misses(rng, 2 * views)
        refiner = Refiner(material, others)
        fit(refiner, steps, seed, folder / "refiner.pt", partial(progress, "refiner"))
    return proposer.graph.export(), refiner.graph.export()


def train(
    base: Engine,
    people: People,
    backgrounds: Sequence[Picture],
    output: Path,
    settings: Settings,
    terms: str = "",
    progress: Progress = lambda stage, done, total: None,
) -> bytes:
    """The model of `base` with new sections. Its templates and thresholds stay as they are.

    Checkpoints go beside `output`, and an interrupted run goes on from them.
    """
    held_backgrounds = backgrounds[::HELD_OUT_ONE_IN]
    seen_backgrounds = [picture for n, picture in enumerate(backgrounds) if n % HELD_OUT_ONE_IN]
    portraits = _portraits(people.fit, _STRETCH)
    networks = _networks(Material(portraits, seen_backgrounds), output, settings, progress)

    rng = np.random.default_rng(settings.seed)
    sections = {tag: data for tag, data in unpack(base.file).items() if tag != "QUAL"}
    sections["LOCR"] = limits.locator(
        networks, held_backgrounds, lambda trial: Engine(pack({**sections, "LOCR": trial})), rng
    )
    # Training moved the landmarks. Supplied ones will be as rough as those given.
    seen = Material(portraits, seen_backgrounds)
    held = Material(_portraits(people.calibration), held_backgrounds)
    sections["QUAL"] = limits.quality(networks[1], seen, held, rng)
    made = {"faces": len(people.fit), "backgrounds": len(backgrounds), **asdict(settings)}
    about = {"locator": made, "locator_terms": terms or "None stated."}
    sections["INFO"] = info_section({**base.info, **about})
    return selftest.renew(pack(sections))
