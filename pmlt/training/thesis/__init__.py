"""Trains the thesis recipe: the published method, by EM and with no teacher."""

from pathlib import Path

from pmlt.modelfile.container import original_path
from pmlt.modelfile.thesis import sections
from pmlt.training.people import People
from pmlt.training.thesis.corpus import Progress, gather
from pmlt.training.thesis.settings import Settings
from pmlt.training.thesis.stages import Stages

__all__ = ["Settings", "train"]


def train(people: People, output: Path, settings: Settings, progress: Progress) -> dict[str, bytes]:
    """The recipe's sections. Leaves the float original beside `output`."""
    model = Stages.begin(gather(people.fit, settings, progress), settings, progress).model()
    exported = sections(model)
    model.save(original_path(output))
    return exported
