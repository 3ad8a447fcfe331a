"""A trained student as sections of a model file."""

import numpy as np
import torch

from pmlt.modelfile.container import numbers
from pmlt.modelfile.front import crop_section
from pmlt.modelfile.terminal import POSITIONS, MatcherSection
from pmlt.training.terminal.canvas import CROP_SHAPE
from pmlt.training.terminal.network import BANK, LOCAL
from pmlt.training.terminal.student import Student


@torch.no_grad()
def matcher(student: Student) -> MatcherSection:
    learned = student.matcher
    return MatcherSection(
        code_weight=1,
        map_weight=float(student.log_map_scale.exp()) / 2,
        relevance=6,
        gains=learned.log_gains.exp().numpy(),
        offsets=learned.offsets.detach().numpy(),
        strangers=np.zeros(POSITIONS),
        shifts=learned.log_shifts.log_softmax(0).numpy(),
        steps=learned.steps().numpy(),
    )


def sections(student: Student, matcher: MatcherSection) -> dict[str, bytes]:
    graph = student.graph
    return {
        "CROP": crop_section(CROP_SHAPE),
        "GABR": BANK.section(),
        "NETW": numbers(1, round(LOCAL / graph.output_unit(1) ** 2)) + graph.export(),
        "MTCH": matcher.section(),
    }
