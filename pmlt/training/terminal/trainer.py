"""The terminal recipe from pictures to sections: variants, float training, polish, rounding."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pmlt import parallel
from pmlt.data.faces import Row
from pmlt.data.pictures import read_grey
from pmlt.engine import Engine
from pmlt.errors import BadInput, StorageError
from pmlt.training.layers import best_device
from pmlt.training.people import People
from pmlt.training.terminal import canvas, corpus, export, lighting, original, polish
from pmlt.training.terminal.course import Phase, follow
from pmlt.training.terminal.degrade import Door
from pmlt.training.terminal.lessons import Lessons
from pmlt.training.terminal.student import Student
from pmlt.training.terminal.teacher import Teacher
from pmlt.training.terminal.variants import Variants
from pmlt.training.workshop import workshop

Progress = Callable[[str, int, int], None]
Sources = tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.int64]]

MOST_PICTURES = 200_000  # Their canvases and mirror images take 14 GB of memory.
_SPARED = 0.5


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    teacher: Path | None = None  # an ONNX face embedder
    start: Path | None = None  # a terminal model to adapt
    classify: bool = False  # also classify the labelled people; always on without a teacher
    variants: int = 0  # pictures to make; 0 for 32 of each real one, at most 400,000
    steps: int = 0  # 0 for ten passes over the variants, or three when adapting
    pairs: int = 64  # twins in each step
    lights: int = 600  # modelled fields of light

    def __post_init__(self) -> None:
        if min(self.seed, self.variants, self.steps) < 0 or self.pairs < 4 or self.lights < 1:
            raise BadInput("seed, variants and steps start at 0, pairs at 4, and lights at 1")

    def sized_for(self, pictures: int) -> "Settings":
        variants = self.variants or min(max(32 * pictures, 16_384), 400_000)
        passes = 10 if self.start is None else 3
        return replace(
            self, variants=variants, steps=self.steps or passes * variants // (2 * self.pairs) + 1
        )


def _placed(row: Row) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    assert row.landmarks is not None
    return canvas.place(read_grey(row.path), row.landmarks)


def _sources(rows: list[Row], progress: Progress) -> Sources:
    if len(rows) > MOST_PICTURES:
        raise BadInput(f"the terminal recipe takes {MOST_PICTURES:,} pictures, not {len(rows):,}")
    canvases = np.empty((len(rows), canvas.SIDE, canvas.SIDE), np.uint8)
    landmarks = np.empty((len(rows), 5, 2))
    for n, placed in enumerate(parallel.map(_placed, rows, batch=64)):
        canvases[n], landmarks[n] = placed
        progress("aligning faces", n + 1, len(rows))
    return canvases, landmarks, np.unique([row.person for row in rows], return_inverse=True)[1]


def _cameras(rows: list[Row]) -> NDArray[np.int64]:
    """For each person, in the order of their names, a number for the set that they come from."""
    sets = {row.person: str(row.source) for row in rows}
    return np.unique([sets[person] for person in sorted(sets)], return_inverse=True)[1]


def _corpus(
    folder: Path, sources: Sources, settings: Settings, progress: Progress
) -> corpus.Corpus:
    shards = -(-settings.variants // (2 * corpus.SHARD_PAIRS))
    if missing := corpus.missing(folder, shards):
        needed = len(missing) * corpus.SHARD_BYTES
        if needed > shutil.disk_usage(folder).free:
            raise StorageError(
                f"{folder} needs {needed / 1e9:.1f} GB. Free some, or lower variants"
            )
        canvases, _, people = sources
        samples = torch.from_numpy(canvases[np.unique(people, return_index=True)[1][:16]])
        teacher = None if settings.teacher is None else Teacher(settings.teacher, samples)
        variants = Variants(*sources)
        for done, shard in enumerate(missing, shards - len(missing) + 1):
            corpus.write_shard(folder, shard, settings.seed, variants, teacher)
            progress("making variants", done, shards)
    return corpus.Corpus(folder, shards)


def _read(path: Path | None) -> bytes:
    try:
        return b"" if path is None else path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error


def train(people: People, output: Path, settings: Settings, progress: Progress) -> dict[str, bytes]:
    """Leaves the float original beside `output`, and its work in `output`.work."""
    settings = settings.sized_for(len(people.fit))
    start = None if settings.start is None else Engine(settings.start).file
    teacher = _read(settings.teacher)
    sources = _sources(people.fit, progress)
    torch.manual_seed(settings.seed)
    torch.set_flush_denormal(True)
    classified = settings.classify or settings.teacher is None
    student = Student(int(sources[2].max()) + 1 if classified else 0)
    if start is not None:
        export.restore(student, start)
    student.to(best_device())

    plan = repr(replace(settings, teacher=None, start=None)).encode()
    with workshop(
        output, plan, teacher, start or b"", *(part.tobytes() for part in sources)
    ) as folder:
        variants = _corpus(folder, sources, settings, progress)
        rng = np.random.default_rng(settings.seed)
        door = Door(rng, [lighting.modelled(rng, settings.lights), lighting.observed(*sources)])
        lessons = Lessons(variants, _cameras(people.fit), door, settings.seed, settings.pairs)

        def run(name: str, phase: Phase) -> None:
            def report(done: int, loss: float) -> None:
                progress(name, done, len(phase.steps))

            follow(student, lessons, phase, folder / f"{name}.pt", report)

        steps = settings.steps
        if start is None:
            run("learning", Phase(range(steps), 5e-3, elastic_from=steps * 85 // 100))
            # Hard lessons generalise, but most faces at a door are easy, so it ends on a mix.
            lessons.spared = _SPARED
            eased = range(steps, steps + steps // 12 + 1)
            run("easing", Phase(eased, 6e-4, elastic_from=0))
            polish.settle(student, lessons)
            student.graph.quantise(polish.sample(student, lessons))
            last = Phase(range(eased.stop, eased.stop + steps // 100 + 1), 5e-5, elastic_from=0)
        else:
            lessons.spared = _SPARED
            polish.aim(student, lessons)
            last = Phase(range(steps), 2e-4, elastic_from=0)
        run("rounding", last)
        matcher = polish.matcher(student, lessons)
    student.cpu()
    original.save(output, student, matcher)
    return export.sections(student, matcher)
