"""The command line. Each module here with no leading underscore is a command.

A module has a function `command`, which fails by raising a `pmlt.Error`. A command that decides on
a face returns whether it was accepted; the others return None.
"""

from pmlt.cli._main import main

__all__ = ["main"]
