"""One phase of gradient descent, which can be interrupted at any moment."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from pmlt.training.layers import Optimiser, autocast
from pmlt.training.terminal.lessons import Lessons
from pmlt.training.terminal.student import Student

_SAVE_EVERY = 200


@dataclass(frozen=True)
class Phase:
    steps: range
    rate: float
    elastic_from: int  # The turbo passes are slow, and only matter once the maps are good.


def follow(
    student: Student,
    lessons: Lessons,
    phase: Phase,
    checkpoint: Path,
    report: Callable[[int, float], None],
) -> None:
    """Carries on from `checkpoint` if it exists. Reports each step of the phase and its loss."""
    device = student.device
    optimiser = Optimiser(student, phase.rate)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device)
        student.load_state_dict(saved["student"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["done"]
    student.train()
    for step in phase.steps[done:]:
        batch = lessons.batch(step, device)
        with autocast(device):
            outputs = student.graph(batch.features)
        codes, maps = student.split(outputs)
        loss = student.pair_loss(codes, maps, batch.people, batch.worth, step >= phase.elastic_from)
        if batch.targets is not None:
            loss = loss + student.identity_loss(codes, maps, batch.targets)
        if len(student.centres):
            loss = loss + student.label_loss(codes, batch.people.repeat_interleave(2))
        optimiser.step(loss, done / len(phase.steps))
        done += 1
        report(done, loss.item())
        if done % _SAVE_EVERY == 0 or done == len(phase.steps):
            state = {
                "student": student.state_dict(),
                "optimiser": optimiser.state_dict(),
                "done": done,
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
    student.eval()
