"""pmlt train-locator"""

from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Json, Model, Option, Seed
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
    terms: Annotated[
        str, Option("--terms", metavar="TEXT", help="The locator's terms of use.")
    ] = "",
    steps: Annotated[
        int, Option("--steps", metavar="N", min=1, help="How long to train.")
    ] = 30_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Give a model a new face locator and quality check. Its galleries stay valid."""
    from pmlt import files
    from pmlt.data.faces import read_faces
    from pmlt.engine import Engine
    from pmlt.errors import BadInput
    from pmlt.modelfile.container import original_path

    try:
        from pmlt.training import finish, people, workshop
        from pmlt.training.locator import trainer
        from pmlt.training.locator.backgrounds import read_backgrounds
    except ModuleNotFoundError as error:
        raise BadInput(
            f"training a locator needs {error.name}: install pmlt with its 'train' extra"
        ) from error

    finish.check_output(output)
    base = Engine(model)
    pictures, unread = read_backgrounds(backgrounds)
    face_set = read_faces(*faces)
    with progress() as report:
        divided = people.split(face_set.rows, report)
        note_left_out([*unread, *face_set.left_out, *divided.left_out])
        settings = trainer.Settings(steps, seed)
        file = trainer.train(base, divided, pictures, output, settings, terms, report)
    files.replace(output, file)
    if model is not None and (original := original_path(model)).is_file():
        files.replace(original_path(output), original.read_bytes())
    workshop.clear(output)
    made = Engine(file).info["locator"]
    result(
        as_json,
        {"output": output, "bytes": len(file), **made},
        f"wrote {output}: its locator learned from {made['faces']:,} faces "
        f"and {made['backgrounds']:,} backgrounds",
    )
