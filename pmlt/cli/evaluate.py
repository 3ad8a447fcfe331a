from pathlib import Path
from typing import Annotated

from pmlt.cli import _output as output
from pmlt.cli._options import Faces, Far, Json, Landmarks, Option, Scheduler, SmallestFace
from pmlt.engine import DEFAULT_FAR, Engine
from pmlt.errors import BadInput


def command(
    faces: Faces,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", metavar="MODEL", help="A model file, or 'default'. Repeat it to compare."
        ),
    ] = None,
    scores: Annotated[Path | None, Option(metavar="CSV", help="Write every score.")] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a page with curves and tables.")
    ] = None,
    worst: Annotated[
        int,
        Option(metavar="N", min=0, max=500, help="Show the N worst pairs of faces in the report."),
    ] = 0,
    far: Far = DEFAULT_FAR,
    fmr: Annotated[
        list[float] | None,
        Option(metavar="RATE", min=0, max=1, help="Another false-match rate to give figures at."),
    ] = None,
    rank: Annotated[list[int] | None, Option(metavar="N", min=1, help="Another rank.")] = None,
    false_accept_cost: Annotated[
        float, Option(metavar="COST", min=0, max=1e12, help="Counted in false rejections.")
    ] = 1000,
    impostor_share: Annotated[
        float, Option(metavar="SHARE", min=0, max=1, help="Of all attempts, for the decision cost.")
    ] = 0.01,
    landmarks: Landmarks = None,
    smallest_face: SmallestFace = None,
    locate: Annotated[bool, Option(help="Ignore the table's landmarks.")] = False,
    check_quality: Annotated[bool, Option(help="Check it with supplied landmarks too.")] = False,
    codes_only: Annotated[bool, Option(help="Use a gallery that keeps short codes only.")] = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure error rates on a set of faces."""
    from pmlt import files, parallel
    from pmlt.data.faces import table_of
    from pmlt.evaluation import Costs, Settings, evaluate, export, summary

    if worst and report is None:
        raise BadInput("--worst shows faces in the report, so it needs --report")
    if locate and landmarks is not None:
        raise BadInput("--locate ignores landmarks, so it takes no --landmarks")
    usual = Settings()
    settings = Settings(
        far,
        tuple(sorted({*usual.fmrs, *(fmr or ())}, reverse=True)),
        tuple(sorted({*usual.ranks, *(rank or ())})),
        Costs(false_accept_cost, impostor_share),
        locate,
        check_quality,
        codes_only,
        smallest_face,
    )
    engines: dict[str, Engine] = {}
    for number, name in enumerate(models or ["default"], 1):
        label = f"{name} ({number})" if name in engines else name
        engines[label] = Engine(None if name == "default" else name)
    score_paths = _numbered(scores, len(engines)) if scores else []
    in_use = [*filter(None, [table_of(faces), landmarks]), *map(Path, engines)]
    outputs = list(filter(None, [*score_paths, report]))
    for path in outputs:
        files.check_result(path, in_use)
        in_use.append(path)

    with parallel.cluster(scheduler), output.progress() as progress:
        evaluation = evaluate(faces, engines, settings, progress, landmarks=landmarks)
    measured = [*evaluation.protocol.references, *evaluation.protocol.probes]
    for path in filter(Path.is_file, outputs):
        files.check_output(path, (row.path for row in measured if row.path.name == path.name))
    output.note_left_out(evaluation.left_out)
    lines = summary.sentences(evaluation)
    shown = summary.tables(evaluation)
    for table in shown:
        lines += ["", table.title, *output.table(table.rows)]
    output.result(as_json, summary.as_json(evaluation), *lines, *summary.footnotes(shown))

    for path, result in zip(score_paths, evaluation.results, strict=False):
        with files.replacing(path) as file:
            file.writelines(export.score_lines(evaluation.protocol, result.trials.table))
        output.note(f"wrote {path}")
    if report:
        from pmlt.evaluation.report import render

        files.replace(report, render(evaluation, worst).encode(errors="backslashreplace"))
        output.note(f"wrote {report}")


def _numbered(path: Path, count: int) -> list[Path]:
    """scores.csv, scores-2.csv and so on."""
    return [path, *(path.with_stem(f"{path.stem}-{n}") for n in range(2, count + 1))]
