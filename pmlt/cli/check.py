from pathlib import Path
from typing import Annotated

from pmlt.cli._options import Argument, Faces, Far, Json, Landmarks, Option
from pmlt.cli._output import note, note_left_out, progress, result, table
from pmlt.engine import DEFAULT_FAR, DEFAULT_MODEL, Engine


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="An exported model, or 'default'.")],
    faces: Faces,
    device: Annotated[
        str | None,
        Option("--device", metavar="CORE", help="Also run it on this emulated processor."),
    ] = None,
    landmarks: Landmarks = None,
    far: Far = DEFAULT_FAR,
    as_json: Json = False,
) -> bool:
    """Compare an exported model with its float original. Exits with 1 past a tolerance."""
    from pmlt import check
    from pmlt.data.faces import read_faces
    from pmlt.evaluation.protocol import FITTING
    from pmlt.modelfile.container import original_path

    if model == Path("default") and not model.exists():
        model = DEFAULT_MODEL
    engine = Engine(model)
    path = original_path(model)
    original = check.load_original(engine, path) if device is None or path.exists() else None
    pictures = read_faces(faces, landmarks=landmarks, without=FITTING)
    note_left_out(pictures.left_out)
    fields: dict[str, object] = {}
    lines, failures = [], []
    with progress() as report:
        if device is not None:
            from pmlt.device.check import run

            emulated = run(engine, pictures.rows, device, report)
            fields["device"] = emulated._asdict() | {"identical": emulated.identical}
            lines = emulated.lines()
            failures += [] if emulated.identical else ["device"]
        if original is None:
            note(f"there is no float original at {path}, so only the device was checked")
        else:
            found, left_out = check.run(engine, original, pictures.rows, far, report)
            note_left_out(left_out)
            fields |= found._asdict()
            lines += table(found.rows())
            failures += found.failures()
    verdict = f"FAILED: {', '.join(failures)}" if failures else "passed"
    result(as_json, {"passed": not failures, "failures": failures, **fields}, *lines, verdict)
    return not failures
