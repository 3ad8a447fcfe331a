"""Between a student and the sections of a model file."""

import numpy as np
import torch

from pmlt.errors import BadInput
from pmlt.modelfile.container import numbers, unpack
from pmlt.modelfile.front import crop_section
from pmlt.modelfile.terminal import MatcherSection
from pmlt.training.terminal.canvas import CROP_SHAPE
from pmlt.training.terminal.network import BANK, LOCAL
from pmlt.training.terminal.student import MAP_SHARE, Student


def _front() -> dict[str, bytes]:
    return {"CROP": crop_section(CROP_SHAPE), "GABR": BANK.section()}


def sections(student: Student, matcher: MatcherSection) -> dict[str, bytes]:
    floors = numbers(1, max(1, round(LOCAL / student.graph.output_unit(1) ** 2)))
    return {**_front(), "NETW": floors + student.graph.export(), "MTCH": matcher.section()}


@torch.no_grad()
def restore(student: Student, file: bytes) -> None:
    """Makes a fresh student compute what the model does, so that training can go on from it."""
    saved = unpack(file)
    if "NETW" not in saved:
        raise BadInput("only a terminal model can be adapted, and this one is a thesis model")
    front = _front()
    # The bank's design, in its first 28 bytes, is exact; its filters vary with the SVD library.
    if saved["CROP"] != front["CROP"] or saved["GABR"][:28] != front["GABR"][:28]:
        raise BadInput("the model to adapt has another crop or Gabor bank than this release trains")
    local_floor = np.frombuffer(saved["NETW"], "<i4", 2)[1]
    try:
        student.graph.restore(saved["NETW"][8:], [1 / 16, (LOCAL / local_floor) ** 0.5])
    except ValueError as error:
        raise BadInput("the model to adapt has other layers than this release trains") from error
    matcher, learned = MatcherSection.read(saved["MTCH"]), student.matcher
    learned.log_gains.copy_(torch.from_numpy(matcher.gains).clamp(min=0.01).log())
    learned.offsets.copy_(torch.from_numpy(matcher.offsets))
    learned.log_shifts.copy_(torch.from_numpy(matcher.shifts))
    learned.log_steps.copy_(torch.from_numpy(matcher.steps))
    student.log_map_scale.fill_(np.log(max(matcher.map_weight, 0.01) / MAP_SHARE))
