"""Completes a recipe's sections into a model file."""

import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pmlt import files
from pmlt.device import selftest
from pmlt.engine import DEFAULT_MODEL, Engine
from pmlt.errors import BadInput
from pmlt.modelfile.calibration import placeholder_section
from pmlt.modelfile.container import is_model, pack, unpack
from pmlt.training.calibration import calibrate
from pmlt.training.people import People

LOCATOR_SECTIONS = ("LOCR", "QUAL")


def check_output(path: Path) -> None:
    """Refuses now what could only fail, or destroy something else, after hours of training."""
    files.check_output(path)
    if not os.access(path.parent, os.W_OK):
        raise BadInput(f"{path.parent} cannot be written to")
    if path.exists() and not is_model(path):
        raise BadInput(f"{path} exists and is not a model, so it will not be replaced")


def uncalibrated(sections: Mapping[str, bytes]) -> Engine:
    """An engine for raw scores alone."""
    return Engine(pack({**sections, "CALB": placeholder_section()}))


def info_section(info: Mapping[str, object]) -> bytes:
    return json.dumps(info, sort_keys=True).encode()


def describe(name: str, recipe: str, terms: str, people: People, settings: Any) -> dict[str, Any]:
    """What a model says of itself. It names no person and no folder."""
    chosen = {
        k: v.name if isinstance(v, Path) else v for k, v in dataclasses.asdict(settings).items()
    }
    training = {
        "pictures": len(people.fit),
        "people": len({row.person for row in people.fit}),
        "calibration_people": len({row.person for row in people.calibration}),
        "settings": chosen,
    }
    return {"name": name, "recipe": recipe, "terms": terms or "None stated.", "training": training}


def finish(
    sections: Mapping[str, bytes],
    info: Mapping[str, object],
    people: People,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    parent: Path | None = None,
) -> bytes:
    """Adds the description, the calibration, a locator and the self-test.

    The locator is that of `parent`, the model that was adapted, or else the default model's.
    What is borrowed brings its terms along.
    """
    lender = Engine(parent or DEFAULT_MODEL)
    complete = {tag: data for tag, data in unpack(lender.file).items() if tag in LOCATOR_SECTIONS}
    inherited = {"locator_terms": lender.info.get("locator_terms") or lender.info.get("terms")}
    if parent is not None:
        own = str(info["terms"]).rstrip(". ")
        inherited["terms"] = f"{own}. Adapted from a model with these: {lender.info.get('terms')}"
    complete |= {**sections, "INFO": info_section({**info, **inherited})}
    complete["CALB"] = calibrate(
        uncalibrated(complete), people.calibration, 0, progress, at_door=parent is not None
    )
    return selftest.renew(pack(complete))
