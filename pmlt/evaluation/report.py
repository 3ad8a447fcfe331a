"""An evaluation as one self-contained HTML page."""

import base64
import io
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
import numpy as np
from PIL import Image

from pmlt.data.faces import Row
from pmlt.errors import Error
from pmlt.evaluation import plots, summary
from pmlt.evaluation.export import picture_name
from pmlt.evaluation.run import Evaluation, Result


class _Face(NamedTuple):
    person: str
    picture: str
    source: str


class _Pair(NamedTuple):
    score: float
    faces: list[_Face]


def render(evaluation: Evaluation, worst: int = 0) -> str:
    """The page shows faces only if `worst` asks for that many pairs of each kind."""
    results = evaluation.results
    drawn = plots.draw(
        [result.name for result in results],
        [result.trials.table for result in results],
        [result.trials.threshold.score for result in results],
    )
    charts = []
    for title, figure in drawn:
        svg = io.BytesIO()
        with matplotlib.rc_context({"svg.hashsalt": "pmlt"}):
            figure.savefig(svg, format="svg", metadata={"Date": None})
        charts.append((title, _data_address("image/svg+xml", svg)))
    tables = summary.tables(evaluation)
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text("utf-8"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return str(
        template.render(
            evaluation=evaluation,
            sentences=summary.sentences(evaluation),
            tables=tables,
            footnotes=summary.footnotes,
            charts=charts,
            refused=[(r, summary.refused(evaluation, r)) for r in results if r.refusals],
            worst=[(r, _worst(evaluation, r, worst)) for r in results] if worst else [],
        )
    )


def _data_address(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _worst(evaluation: Evaluation, result: Result, count: int) -> dict[str, list[_Pair]]:
    protocol, table = evaluation.protocol, result.trials.table
    references = {row.person: row for row in reversed(protocol.references)}
    closest = np.zeros(len(table.every), np.intp)
    highest = np.zeros(len(table.every))
    for rows, block in table.impostors(table.every):
        closest[rows] = np.fmax(block, -np.inf).argmax(1)
        highest[rows] = block[np.arange(len(rows)), closest[rows]]

    def pair(row: int, column: int) -> _Pair:
        shown = (protocol.probes[row], references[protocol.people[column]])
        return _Pair(
            float(table.scores[row, column]), [_face(evaluation, result, each) for each in shown]
        )

    def first(scores: np.ndarray) -> list[int]:
        return [int(row) for row in np.argsort(scores)[:count] if not np.isnan(scores[row])]

    return {
        "Owners with the lowest scores": [pair(r, table.people[r]) for r in first(table.genuine)],
        "Impostors with the highest scores": [pair(r, closest[r]) for r in first(-highest)],
    }


def _face(evaluation: Evaluation, result: Result, row: Row) -> _Face:
    try:
        crop = result.engine.extract(
            row.path,
            row.landmarks,
            check_quality=False,
            smallest_face=evaluation.settings.smallest_face,
        ).crop
    except Error:  # It may be the one unusable picture of a person who has others.
        crop = np.full((1, 1), 128, np.uint8)
    png = io.BytesIO()
    Image.fromarray(crop).save(png, "PNG")
    return _Face(row.person, picture_name(row), _data_address("image/png", png))
