"""Reads the reports of Olympus's own hooks in Python and Node: one JSON array to a line."""

import json

from olympus.runners.tally import Tally


def read(report: bytes, tally: Tally) -> None:
    """A line is a word and the parts of an id. A report that lacks the line `["complete"]` was cut short."""
    running: dict[tuple[str, ...], None] = {}
    complete = False
    for line in report.split(b"\n")[:-1]:
        word, *parts = json.loads(line.decode(errors="replace"))
        if word == "started":
            running[tuple(parts)] = None
        elif word == "unloaded":
            tally.add_unloaded(parts[0])
        elif word == "complete":
            complete = True
        else:
            running.pop(tuple(parts), None)
            tally.add(word, *parts)
    for test in running:
        tally.add("failed", *test)  # It took the runner down with it.
    tally.complete &= complete
