"""Text from issues, comments and logs, made into data that a goal can hold."""

import re

from olympus.core.text import clip, printable

# Code is matched first, so that a comment inside it, which GitHub does show, is kept.
_CODE_OR_HIDDEN = re.compile(r"((`+)(?s:.+?)\2)|<!--(?s:.*?)(?:-->|\Z)")
_COLOUR_OR_TIME = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.M)
_LONGEST_TEXT, _LONGEST_LOG = 30_000, 6_000


def quoted(text: str) -> str:
    """Fences a text, so that none of it is read as a command, a template or a modifier of the goal."""
    inert = printable(clip(text.strip(), _LONGEST_TEXT))
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", inert)))
    return f"{fence}\n{inert}\n{fence}"


def visible(markdown: str | None) -> str:
    """Drops HTML comments, which the person who vouched for a text never saw."""
    return _CODE_OR_HIDDEN.sub(lambda found: found[1] or "", markdown or "")


def failing_part(log: str) -> str:
    """Returns the end of a job's log up to its last error. What follows that is the runner's clean-up."""
    plain = _COLOUR_OR_TIME.sub("", log)
    before, error, after = plain.rpartition("##[error]")
    return (before + error + after.partition("\n")[0] if error else plain)[-_LONGEST_LOG:]
