"""pmlt train-locator"""

from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Json, Model, Option
from pmlt.cli._output import note_left_out, progress, result


def command(
    faces: Annotated[
        list[Path], Argument(metavar="FACES", help="Faces to learn from, best with landmarks.")
    ],
    backgrounds: Annotated[
        Path, Option("--backgrounds", metavar="FOLDER", help="Pictures without any face.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model to write.")],
    model: Model = None,
    steps: Annotated[int, Option("--steps", min=1, help="How long to train.")] = 40_000,
    seed: Annotated[int, Option("--seed", min=0, help="Makes a run repeatable.")] = 0,
    as_json: Json = False,
) -> None:
    """Give a model a new face locator and quality check. Its galleries stay valid."""
    from pmlt import files
    from pmlt.data.faces import read_faces
    from pmlt.engine import Engine
    from pmlt.errors import BadInput, StorageError
    from pmlt.training.locator.backgrounds import read_backgrounds
    from pmlt.training.people import split

    files.check_output(output, faces)
    try:
        from pmlt.training.locator import trainer
    except ModuleNotFoundError as error:
        raise BadInput(f"training needs {error.name}: pip install 'pmlt[train]'") from error

    base = Engine(model)
    pictures, unread = read_backgrounds(backgrounds)
    face_set = read_faces(*faces)
    people = split(face_set.rows)
    note_left_out([*unread, *face_set.left_out, *people.left_out])
    work = output.with_name(f"{output.name}.work")
    try:
        with progress() as report:
            settings = trainer.Settings(steps, seed)
            file = trainer.train(base, people, pictures, work, settings, report)
    except OSError as error:
        raise StorageError(f"{work}: {error.strerror}") from error
    files.replace(output, file)
    result(
        as_json,
        {"model": output, **Engine(file).info["locator"]},
        f"Wrote {output}. The checkpoints in {work} can be deleted.",
    )
