"""Loads the compiled modules that suit this processor."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pmlt.errors import BadInput, Error


def _load(part: str) -> Any:
    supported = import_module("pmlt._cpu").SUPPORTED.split() if find_spec("pmlt._cpu") else []
    built = [cpu for cpu in supported if find_spec(f"pmlt._{part}_{cpu}")]
    if not built:
        raise Error("pmlt's C++ is not built: run 'pip install .' or tools/setup", "not_built")
    cpu = os.environ.get("PMLT_CPU") or built[0]
    if cpu not in built:
        raise BadInput(f"PMLT_CPU is {cpu}, but this installation can run {', '.join(built)}")
    return import_module(f"pmlt._{part}_{cpu}")


@cache
def core() -> Any:
    """The integer engine: the same code that runs at the door."""
    return _load("engine")


@cache
def host() -> Any:
    """The float reference and the training statistics."""
    return _load("host")
