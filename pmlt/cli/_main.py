"""Finds a command, runs it, and turns its outcome into an exit status."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from pmlt.cli._output import note, say, table
from pmlt.cli._parser import HelpShown, parse
from pmlt.errors import BadInput, Error, Refused, StorageError

_DECIDING = frozenset({"compare", "identify", "verify"})
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and gives its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = _run(words)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would try the pipe again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return StorageError.exit_status
    except Exception as error:
        if os.environ.get("PMLT_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        return _fail(_as_refusal(error), words)


def _run(words: list[str]) -> int:
    if words == ["--version"]:
        from importlib.metadata import version

        say(f"pmlt {version('pmlt')}")
        return 0
    if words in ([], ["--help"], ["-h"], ["help"]):
        (say if words else note)(*_overview())
        return 0 if words else BadInput.exit_status
    name = words[0]
    command = _command(name)
    try:
        outcome = command(**parse(name, command, words[1:]))
    except HelpShown:  # A script may have passed "--help" on as a name.
        return BadInput.exit_status if name in _DECIDING else 0
    done = outcome is None and name not in _DECIDING
    return 0 if done or outcome is True else Refused.exit_status


def _modules() -> dict[str, str]:
    """A trailing underscore lets a keyword such as `import` name a command."""
    stems = sorted(path.stem for path in Path(__file__).parent.iterdir() if path.suffix == ".py")
    return {stem.rstrip("_").replace("_", "-"): stem for stem in stems if stem[0].isalpha()}


def _command(name: str) -> Callable[..., object]:
    modules = _modules()
    if name not in modules:
        raise BadInput(f"there is no command {name!r}. The commands are {', '.join(modules)}")
    command: Callable[..., object] = import_module(f"pmlt.cli.{modules[name]}").command
    return command


def _overview() -> list[str]:
    summaries = {name: (_command(name).__doc__ or "").partition("\n")[0] for name in _modules()}
    return [
        "usage: pmlt COMMAND ...",
        "",
        "Face recognition for door terminals. 'pmlt COMMAND --help' says more.",
        "",
        *table((f"  {name}", summary) for name, summary in summaries.items()),
        "",
        "Exit status: 0 done or accepted; 1 rejected or unknown; 2 bad call or unreadable input;",
        "3 no usable face; 4 storage or internal error.",
    ]


def _as_refusal(error: Exception) -> Error:
    if isinstance(error, Error):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return StorageError(f"{where}{error.strerror or error}")
    return Error(f"internal error: {error!r}. Set PMLT_DEBUG=1 to see where")


def _fail(error: Error, words: list[str]) -> int:
    note(f"pmlt: {error}")
    if "--json" in words[: words.index("--") if "--" in words else None]:
        outcome = {"accepted": False} if words[0] in _DECIDING else {}
        print(json.dumps({**outcome, "reason": error.reason, "error": str(error)}))
    return error.exit_status
