"""Builds POSIX shell text in which every value stays a value."""

import re
from functools import cache
from importlib.resources import files
from shlex import quote


@cache
def shipped(package: str, name: str) -> str:
    """Returns a shell script of the package, without comments and indentation, since the far shell reads it a byte at a
    time.
    """
    return re.sub(r"(?m)^ *(#.*\n)?", "", (files(package) / name).read_text(encoding="utf-8"))


def assignments(**values: str) -> str:
    return "".join(f"{name}={quote(value)}\n" for name, value in values.items())


def at_home(path: str) -> str:
    """Returns a quoted word for a path that may start with `~/`, or be relative to the home folder."""
    return quote(path) if path.startswith("/") else '"$HOME"/' + quote(path.removeprefix("~").lstrip("/"))


def as_one_line(script: str) -> str:
    return "newline=$(printf '\\n.'); newline=${newline%.}; eval " + quote(script).replace("\n", "'\"$newline\"'")
