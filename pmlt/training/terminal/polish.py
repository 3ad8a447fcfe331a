"""The closed-form steps around gradient descent."""

import torch
from torch import Tensor

from pmlt.modelfile.terminal import MatcherSection
from pmlt.training.terminal.lessons import Lessons
from pmlt.training.terminal.matcher import SIDE, unit
from pmlt.training.terminal.network import CODE
from pmlt.training.terminal.student import MAP_SHARE, Student

_BATCHES = 8


def sample(student: Student, lessons: Lessons) -> Tensor:
    """Features that set the ranges of the int8 tensors."""
    return torch.cat([lessons.batch(step, student.device).features for step in range(4)])


@torch.no_grad()
def settle(student: Student, lessons: Lessons) -> None:
    """Measures the batch statistics afresh. The running ones trail behind the weights."""
    student.train()
    for step in range(2 * _BATCHES):
        for layer in student.graph.convolutions().values():
            assert layer.norm is not None
            layer.norm.momentum = 1 / (step + 1)
        student.graph(lessons.batch(step, student.device).features)
    student.eval()


@torch.no_grad()
def aim(student: Student, lessons: Lessons) -> None:
    """Points the training-only heads at what the network already gives, so that the steps that
    follow refine it and do not drag it elsewhere."""
    batches = [lessons.batch(step, student.device) for step in range(_BATCHES)]
    codes = torch.cat([student.split(student.graph(batch.features))[0] for batch in batches])
    if len(student.centres):
        people = torch.cat([batch.people for batch in batches]).repeat_interleave(2)
        student.centres.mul_(0.01).index_add_(0, people, unit(codes))
    targets = [batch.targets for batch in batches if batch.targets is not None]
    if targets:
        known = torch.cat([codes, torch.ones_like(codes[:, :1])], 1)
        square = known.T @ known
        ridge = torch.eye(CODE + 1, device=student.device) * square.trace() * 1e-5
        student.to_teacher.copy_(torch.linalg.solve(square + ridge, known.T @ torch.cat(targets)))


@torch.no_grad()
def matcher(student: Student, lessons: Lessons) -> MatcherSection:
    """The learned matcher, with what strangers score at each position as its background."""
    maps = student.split(student.graph(sample(student, lessons)))[1]
    learned = student.matcher
    dots = (maps * maps.roll(2, 0))[:, 2::2, 2::2].sum(3).view(-1, SIDE * SIDE, 1)
    values = [
        learned.log_gains.exp(),
        learned.offsets,
        learned.evidence(dots).mean((0, 2)),
        learned.log_shifts.log_softmax(0),
        learned.steps(),
    ]
    weight = float(student.log_map_scale.exp()) * MAP_SHARE
    return MatcherSection(1, weight, 6, *(value.detach().cpu().numpy() for value in values))
