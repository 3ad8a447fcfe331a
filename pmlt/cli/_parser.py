"""Turns a function's annotated parameters into a command's arguments.

It stands on argparse because a door runs `verify` as a process: importing Typer would take longer
than all the rest of it.
"""

import argparse
import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from pmlt.errors import BadInput

# Marks the words after "--", which argparse loses when options and arguments mix. No real
# argument can hold it.
_LITERAL = "\0"


class Argument:
    """`Annotated[T, Argument(...)]`. T is text, a path, a number, a Literal, an Enum or a list."""

    flags: tuple[str, ...] = ()

    def __init__(
        self,
        *,
        help: str,
        metavar: str | None = None,
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        self.help, self.metavar, self.min, self.max = help, metavar, min, max


class Option(Argument):
    """A named argument. A bool is a switch, and a list may be given several times."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        super().__init__(**settings)
        self.flags = flags


class HelpShown(Exception):
    """The command was not run."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message.replace(_LITERAL, '')}. See '{self.prog} --help'")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise HelpShown


def parse(name: str, command: Callable[..., object], words: Sequence[str]) -> dict[str, Any]:
    """The keyword arguments for `command`."""
    parser = _Parser(
        prog=f"pmlt {name}",
        description=inspect.getdoc(command),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parameters = inspect.signature(command, eval_str=True).parameters
    for parameter in parameters.values():
        _add(parser, parameter)
    if "--" in words:
        split = words.index("--")
        words = [*words[:split], *(_LITERAL + word for word in words[split + 1 :])]
    given = vars(parser.parse_intermixed_args(words))
    return {key: value for key, value in given.items() if value is not None and value != []}


def _add(parser: argparse.ArgumentParser, parameter: inspect.Parameter) -> None:
    kind, spec = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    several = get_origin(kind) is list
    kind = get_args(kind)[0] if several else kind
    default = parameter.default
    required = default is parameter.empty

    settings: dict[str, Any] = {"help": spec.help.replace("%", "%%"), "default": None}
    if kind is bool:
        settings["action"] = argparse.BooleanOptionalAction if default else "store_true"
    else:
        choices = _choices(kind)
        settings["type"] = partial(_convert, kind, choices, spec)
        settings["metavar"] = spec.metavar or "|".join(choices) or parameter.name.upper()
        if not required and default not in (None, ""):
            settings["help"] += f" Default: {getattr(default, 'value', default)}."
    if isinstance(spec, Option):
        if several:
            settings["action"] = "append"
        flags = spec.flags or ["--" + parameter.name.replace("_", "-")]
        parser.add_argument(*flags, dest=parameter.name, required=required, **settings)
    elif required:
        parser.add_argument(parameter.name, nargs="+" if several else None, **settings)
    elif several:
        settings["default"] = []
        parser.add_argument(parameter.name, nargs="*", **settings)
    else:
        parser.add_argument(parameter.name, nargs="?", **settings)


def _choices(kind: Any) -> dict[str, object]:
    if get_origin(kind) is Literal:
        return {str(value): value for value in get_args(kind)}
    return {str(member.value): member for member in kind} if issubclass(kind, Enum) else {}


def _convert(kind: Any, choices: Mapping[str, object], spec: Argument, word: str) -> object:
    word = word.removeprefix(_LITERAL)
    if choices:
        if word not in choices:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(choices)}")
        return choices[word]
    if kind is Path and not word:  # A script's unset variable must not mean this folder.
        raise argparse.ArgumentTypeError("the path is empty")
    try:
        value = kind(word)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{word!r} is not {wanted}") from None
    if spec.min is not None and not value >= spec.min:
        raise argparse.ArgumentTypeError(f"{word} must be at least {spec.min:g}")
    if spec.max is not None and not value <= spec.max:
        raise argparse.ArgumentTypeError(f"{word} must be at most {spec.max:g}")
    return value
