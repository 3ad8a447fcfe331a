"""Which pictures are enrolled and which are probes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmlt.data.faces import Row
from pmlt.errors import BadInput
from pmlt.evaluation.metrics import Indices

FITTING = ("train", "calibrate")


@dataclass(frozen=True)
class Protocol:
    description: str
    references: list[Row]
    probes: list[Row]
    people: list[str]  # the enrolled, and after them the strangers
    enrolled: int

    def numbers(self, rows: Sequence[Row]) -> Indices:
        """Each row's place in `people`."""
        places = {person: place for place, person in enumerate(self.people)}
        return np.array([places[row.person] for row in rows], np.intp)

    def conditions(self) -> dict[str, Indices]:
        """The probes of each condition."""
        groups: dict[str, list[int]] = {}
        for place, row in enumerate(self.probes):
            groups.setdefault(row.condition, []).append(place)
        if list(groups) == [""]:
            return {}
        return {name: np.array(groups[name], np.intp) for name in sorted(groups)}


def choose(rows: Sequence[Row], enrollable: Sequence[bool]) -> Protocol:
    """Follows the roles. Where there are none, it enrols a person's first enrollable picture."""
    references = [row for row in rows if row.role == "enroll"]
    given = {row.person for row in references}
    free = [place for place, row in enumerate(rows) if row.role not in ("enroll", "probe")]
    chosen: dict[str, Row] = {}
    for place in sorted(free, key=lambda place: not enrollable[place]):
        if rows[place].person not in given:
            chosen.setdefault(rows[place].person, rows[place])
    references += chosen.values()
    probes = [row for row in rows if row.role != "enroll" and chosen.get(row.person) is not row]

    enrolled = sorted({row.person for row in references})
    strangers = sorted({row.person for row in probes}.difference(enrolled))
    if not set(enrolled).intersection(row.person for row in probes):
        raise BadInput("an evaluation needs a person with a picture to enrol and another to try")
    if len(enrolled) + len(strangers) < 2:
        raise BadInput("an evaluation needs at least two people")

    if not free:
        description = "The table's roles say what is enrolled and what is a probe."
    else:
        opening = "No roles are given" if len(free) == len(rows) else "Where no role is given"
        if rows[0].role in FITTING:
            opening = "These rows are for fitting, and flatter a model that was fitted on them"
        description = (
            f"{opening}: each person's first good picture is enrolled, and the others are probes."
        )
    if strangers:
        description += f" The strangers are the {len(strangers)} people who are not enrolled."
    else:
        description += " For strangers, each half of the people is tried at a gallery of the other."
    return Protocol(description, references, probes, enrolled + strangers, len(enrolled))
