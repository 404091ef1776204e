"""The command with which another program starts Olympus."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from olympus.cli.run_flags import add_run_flags

# By its full path, since a host's PATH is seldom the shell's. With -P, no project can stand in for Olympus.
PROGRAM = (sys.executable, "-P", "-m", "olympus")


def run_flags(arguments: Namespace) -> Iterator[str]:
    """Spells out again the flags of `olympus run` that the user gave."""
    add_run_flags(parser := ArgumentParser(add_help=False))
    for action in parser._actions:
        if (given := getattr(arguments, action.dest)) == action.default:
            continue
        flag = action.option_strings[-1 if given is False else 0]
        if action.nargs == 0:
            yield flag
            continue
        for value in map(str, given if isinstance(given, list) else [given]):
            yield from [f"{flag}={value}"] if value.startswith("-") else [flag, value]
