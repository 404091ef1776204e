"""Reads what the user typed: the goal, its modifiers, its template, or a maintenance task."""

import re
from collections.abc import Collection
from typing import Literal, cast, get_args

from olympus.core.errors import UsageError
from olympus.core.schema import Schema

LONGEST_GOAL = 500_000
_SLUG_LENGTH = 33

Modifier = Literal["long-mode", "fast-mode", "surgical-mode"]

_COMMAND = re.compile(r"/([\w-]+)(?:\s+|$)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")


class Goal(Schema):
    """The user's goal, with its modifiers and template."""

    text: str
    """Word for word, as typed."""
    modifiers: tuple[Modifier, ...] = ()
    template: str | None = None
    maintenance: bool = False


def read_goal(typed: str, templates: Collection[str], *, may_maintain: bool) -> Goal:
    """Parses what the user typed. `may_maintain` is true only for the user's own command line or chat line."""
    if len(typed) > LONGEST_GOAL:
        raise UsageError(f"The goal is over {LONGEST_GOAL:,} characters. Put the detail in a file and name it.")
    if re.search("[\0\ud800-\udfff]", typed):
        raise UsageError("The goal is not UTF-8 text. Save it as UTF-8 and pass it again.")
    command = _COMMAND.match(typed)
    word, rest = (command[1], typed[command.end() :]) if command else (None, typed)
    if word == "maintain" and may_maintain:
        if not rest.strip():
            raise UsageError('The task is empty. Say what to do: olympus maintain "tag this commit v1.2"')
        return Goal(text=rest, maintenance=True)
    template = word if word in templates else None
    body, modifiers = _split_modifiers(rest if template else typed)
    if body.startswith("FAST:"):
        body, modifiers = body.removeprefix("FAST:"), modifiers | {"fast-mode"}
    if not body.strip():
        raise UsageError('The goal is empty. Say what you want: olympus run "fix the failing cart test"')
    return Goal(text=typed, modifiers=tuple(sorted(modifiers)), template=template)


def slug(goal: str) -> str:
    """Returns a goal's first words, each followed by a hyphen, to start the name of a branch."""
    words = "".join(f"{word}-" for word in re.findall(r"[a-z0-9]+", goal[:200].lower()))
    return words[: words.rfind("-", 0, _SLUG_LENGTH) + 1]


def _split_modifiers(text: str) -> tuple[str, set[Modifier]]:
    lines = text.split("\n")
    found: set[Modifier] = set()
    while lines and lines[-1].rstrip() in ("", *get_args(Modifier)):
        if word := lines.pop().rstrip():
            found.add(cast(Modifier, word))
    return (text, set()) if _ends_inside_fence(lines) else ("\n".join(lines), found)


def _ends_inside_fence(lines: list[str]) -> bool:
    opened = ""
    for fence in filter(None, map(_FENCE.match, lines)):
        if not opened and "`" not in fence[2]:
            opened = fence[1]
        elif opened and fence[1].startswith(opened) and not fence[2].strip():
            opened = ""
    return bool(opened)
