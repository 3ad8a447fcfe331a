"""Completes a recipe's sections into a model file."""

import json
from collections.abc import Callable, Mapping

from pmlt.device import selftest
from pmlt.engine import DEFAULT_MODEL, Engine
from pmlt.modelfile.calibration import placeholder_section
from pmlt.modelfile.container import pack, unpack
from pmlt.training.calibration import calibrate
from pmlt.training.people import People

LOCATOR_SECTIONS = ("LOCR", "QUAL")


def uncalibrated(sections: Mapping[str, bytes]) -> Engine:
    """An engine for raw scores alone."""
    return Engine(pack({**sections, "CALB": placeholder_section()}))


def info_section(info: Mapping[str, object]) -> bytes:
    return json.dumps(info, sort_keys=True).encode()


def finish(
    sections: Mapping[str, bytes],
    info: Mapping[str, object],
    people: People,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> bytes:
    """Adds the description, the calibration, the self-test and, unless `sections` has its own,
    the default locator."""
    default = unpack(DEFAULT_MODEL.read_bytes())
    borrowed = {tag: default[tag] for tag in LOCATOR_SECTIONS if tag in default}
    complete = {**borrowed, **sections, "INFO": info_section(info)}
    complete["CALB"] = calibrate(uncalibrated(complete), people.calibration, 0, progress)
    return selftest.renew(pack(complete))
