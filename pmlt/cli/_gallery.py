"""What the commands on galleries share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pmlt.cli._options import Argument, Option
from pmlt.cli._output import note, result
from pmlt.errors import Error, StorageError

if TYPE_CHECKING:
    from pmlt.gallery import Decision, Gallery, Summary, Transfer

GalleryFile = Annotated[Path, Argument(metavar="GALLERY", help="A gallery file.")]
PersonKey = Annotated[str, Argument(metavar="PERSON", help="The person's key.")]
Key = Annotated[
    Path | None, Option("--key", metavar="KEY", help="The key file of an encrypted gallery.")
]
ExportKey = Annotated[
    Path | None,
    Option("--export-key", metavar="KEY", help="The export's key, if not the gallery's own."),
]
GalleryModel = Annotated[
    Path | None,
    Option("--model", metavar="MODEL", help="A model in place of the one in the gallery."),
]

_ADVICE = {
    "secret_needed": "Give the key file: --key for a gallery, --export-key for an export",
    "not_sealed": "To encrypt it, see 'pmlt migrate --new-key' or 'pmlt export --export-key'",
    "other_model": "See 'pmlt migrate --help'",
    "store_damaged": "Keep a copy of the file, and see 'pmlt repair --help'",
    "read_only": "It is a flash image, or you may not write to the file",
}


@contextmanager
def advising() -> Iterator[None]:
    """Adds to a gallery's refusal what to do about it."""
    try:
        yield
    except Error as error:
        if error.reason in _ADVICE:
            error.args = (f"{error}. {_ADVICE[error.reason]}",)
        raise


@contextmanager
def suggesting(gallery: "Gallery", person: str) -> Iterator[None]:
    """A removal that fails on a capital letter would leave the door open."""
    try:
        yield
    except Error as error:
        if error.reason == "unknown_person" and gallery.was_removed(person):
            error.args = (f"{person} was removed earlier",)
        elif error.reason == "unknown_person":
            from difflib import get_close_matches

            typed, keys = person.casefold(), {key.casefold(): key for key in gallery.people}
            if close := get_close_matches(typed, keys) or [key for key in keys if typed in key][:3]:
                error.args = (f"{error}. Similar: {', '.join(repr(keys[key]) for key in close)}",)
        raise


def note_damage(gallery: "Gallery") -> None:
    if damage := damage_text(gallery.summary()):
        note(f"{gallery.path} has {damage}. See 'pmlt repair --help'")


def count(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def report_decision(decision: "Decision", as_json: bool, refused: str) -> bool:
    """Prints it, and gives the command's answer. `refused` is the word for a plain no."""
    if decision.reason == "record_damaged":
        raise StorageError(decision.message, decision.reason)
    if decision.damaged:
        note(f"{count(decision.damaged, 'damaged picture')} could not be compared")
    fields = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in {**asdict(decision), "margin": decision.margin}.items()
    }
    line = f"accepted: {decision.person}" if decision else f"{refused}: {decision.message}"
    if math.isfinite(decision.score):
        extrapolated = ", extrapolated" if decision.extrapolated else ""
        line += (
            f" (score {decision.score:.2f}, threshold {decision.threshold:.2f}{extrapolated},"
            f" quality {decision.quality})"
        )
    result(as_json, fields, line)
    return decision.accepted


def summary_rows(summary: "Summary") -> list[tuple[str, str]]:
    """For a table."""
    site = "frozen, from" if summary.frozen else "adapts, to"
    kept = "short codes only" if summary.codes_only else "short codes and maps"
    return [
        ("people", f"{summary.people:,}, with {count(summary.pictures, 'picture')}"),
        ("removed", f"{summary.removed:,}"),
        ("digest", summary.digest),
        ("keeps", kept + (", and crops" if summary.keeps_crops else "")),
        ("encrypted", "yes" if summary.encrypted else "no"),
        ("background", f"{site} {count(summary.site_people, 'person', 'people')}"),
        ("damage", damage_text(summary) or "none found"),
    ]


def damage_text(summary: "Summary") -> str:
    found = [(summary.damaged, "damaged record"), (summary.unreadable, "unreadable record")]
    return " and ".join(count(number, what) for number, what in found if number)


def transfer_text(done: "Transfer") -> str:
    site = ", and the background" if done.site else ""
    return f"{count(done.people, 'person', 'people')} and {count(done.removals, 'removal')}{site}"
