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
from pmlt.errors import BadInput
from pmlt.modelfile.container import pack, unpack
from pmlt.training.finish import info_section
from pmlt.training.locator import limits
from pmlt.training.locator.fitting import fit
from pmlt.training.locator.material import Material, Picture, Portrait
from pmlt.training.locator.proposer import Proposer
from pmlt.training.locator.refiner import Refiner
from pmlt.training.people import People

_HELD_OUT_ONE_IN = 8
_MOST_VIEWS = 40_000


@dataclass(frozen=True)
class Settings:
    steps: int = 40_000  # of the refiner; the proposer takes a third as many
    seed: int = 0


def _portrait(row: Row) -> Portrait:
    assert row.landmarks is not None
    return Portrait.trimmed(read_grey(row.path), row.landmarks, row.person)


def _fingerprint(material: Material, settings: Settings) -> str:
    """A checkpoint serves only the run that wrote it."""
    checksum = zlib.crc32(repr(settings).encode() + material.points.tobytes())
    for picture in material.pictures:
        checksum = zlib.crc32(picture.tobytes(), checksum)
    return f"{checksum:08x}"


def train(
    base: Engine,
    people: People,
    backgrounds: Sequence[Picture],
    work: Path,
    settings: Settings,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> bytes:
    """The model of `base` with new sections. Its templates and thresholds stay as they are.

    Checkpoints go in the folder `work`, and an interrupted run goes on from them.
    """
    if len(backgrounds) < _HELD_OUT_ONE_IN:
        raise BadInput(
            f"a locator needs at least {_HELD_OUT_ONE_IN} pictures without a face, "
            f"but there are {len(backgrounds)}",
            "too_little_data",
        )
    held_backgrounds = backgrounds[::_HELD_OUT_ONE_IN]
    material = Material(
        list(parallel.map(_portrait, people.fit, batch=32)),
        [picture for n, picture in enumerate(backgrounds) if n % _HELD_OUT_ONE_IN],
    )
    work.mkdir(exist_ok=True)
    run, steps, seed = _fingerprint(material, settings), settings.steps, settings.seed
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)

    proposer = Proposer(material)
    fit(proposer, steps // 3, seed, work / f"proposer-{run}.pt", partial(progress, "proposer"))
    views = min(steps, _MOST_VIEWS)
    others = proposer.mistakes(rng, views) + material.draw_near_misses(rng, 2 * views)
    refiner = Refiner(material, others)
    fit(refiner, steps, seed, work / f"refiner-{run}.pt", partial(progress, "refiner"))
    networks = proposer.graph.export(), refiner.graph.export()

    sections = {tag: data for tag, data in unpack(base.file).items() if tag != "QUAL"}
    sections["LOCR"] = limits.locator(
        networks, held_backgrounds, lambda trial: Engine(pack({**sections, "LOCR": trial})), rng
    )
    held = Material(list(parallel.map(_portrait, people.calibration, batch=32)), held_backgrounds)
    sections["QUAL"] = limits.quality(networks[1], material, held, rng)
    made = {"faces": len(people.fit), "backgrounds": len(backgrounds), **asdict(settings)}
    sections["INFO"] = info_section({**base.info, "locator": made})
    return selftest.renew(pack(sections))
