import dataclasses
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

from pmlt.cli._options import Argument, Json, Landmarks, Option, Scheduler, Seed
from pmlt.cli._output import note, note_left_out, progress, result
from pmlt.errors import BadInput


def read_settings(kind: type, assignments: list[str], **given: object) -> Any:
    """Each NAME=VALUE is read as the type of that setting's default."""
    defaults = {field.name: field.default for field in dataclasses.fields(kind)}
    plain = {
        name: type(value)
        for name, value in defaults.items()
        if isinstance(value, int | float | str)
    }
    values = {name: value for name, value in given.items() if value is not None}
    if not values.keys() <= defaults.keys():
        raise BadInput("--teacher and --from belong to the terminal recipe")
    truth = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name not in plain:
            raise BadInput(f"there is no setting {name!r}. This recipe has {', '.join(plain)}")
        try:
            values[name] = truth[text.lower()] if plain[name] is bool else plain[name](text)
        except (KeyError, ValueError) as error:
            raise BadInput(
                f"{name} takes a value such as {defaults[name]}, not {text!r}"
            ) from error
    return kind(**values)


def command(
    faces: Annotated[
        list[Path],
        Argument(metavar="FACES", help="Each a faces.csv, or a folder with a subfolder a person."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    recipe: Annotated[
        Literal["terminal", "thesis"],
        Option("--recipe", help="Learned layers, or the published method."),
    ] = "terminal",
    teacher: Annotated[
        Path | None,
        Option("--teacher", metavar="ONNX", help="A larger face embedder to learn from."),
    ] = None,
    start: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="A terminal model to adapt, or 'default'."),
    ] = None,
    terms: Annotated[
        str, Option("--terms", metavar="TEXT", help="The terms of use, which the model carries.")
    ] = "",
    name: Annotated[
        str, Option("--name", metavar="TEXT", help="The model's name. The default is the file's.")
    ] = "",
    seed: Seed = 0,
    sets: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting of the recipe.")
    ] = None,
    landmarks: Landmarks = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train a model, calibrate it on people it has not seen, and export it."""
    from pmlt import files, parallel
    from pmlt.data.faces import read_faces
    from pmlt.engine import DEFAULT_MODEL
    from pmlt.training import finish, people, workshop

    try:
        trainer = import_module(f"pmlt.training.{recipe}")
    except ModuleNotFoundError as error:
        raise BadInput(
            f"this recipe needs {error.name}: install pmlt with its 'train' extra"
        ) from error
    if start == Path("default"):
        start = DEFAULT_MODEL
    settings = read_settings(trainer.Settings, sets or [], seed=seed, teacher=teacher, start=start)
    finish.check_output(output)
    pictures = read_faces(*faces, landmarks=landmarks)
    with parallel.cluster(scheduler), progress() as report:
        divided = people.split(pictures.rows, report)
        note_left_out([*pictures.left_out, *divided.left_out])
        sections = trainer.train(divided, output, settings, report)
        info = finish.describe(name or output.stem, recipe, terms, divided, settings)
        model = finish.finish(sections, info, divided, report, start)
    files.replace(output, model)
    workshop.clear(output)
    training = info["training"]
    if training["calibration_people"] < people.ENOUGH_TO_CALIBRATE:
        note(
            "so few people calibrated it that its thresholds are very strict, and may reject most "
            f"owners. Give {people.ENOUGH_TO_CALIBRATE} or more people the role 'calibrate'"
        )
    result(
        as_json,
        {"output": output, "bytes": len(model), **info},
        f"wrote {output}: {len(model) / 1024:.0f} KiB, fitted on {training['people']:,} people "
        f"and calibrated on {training['calibration_people']:,} others",
    )
