"""`runs` and `show`."""

import json
from argparse import Namespace

from olympus.api.history import open_history
from olympus.core.text import one_line, printable
from olympus.views.brief import brief
from olympus.views.outcome import Outcome


def print_outcome(outcome: Outcome, *, as_json: bool) -> None:
    # As ASCII, so that no character in it can act on a terminal.
    print(json.dumps(outcome.model_dump(mode="json")) if as_json else brief(outcome))


async def runs(arguments: Namespace) -> int:
    async with open_history(arguments.directory) as history:
        rows = await history.journal.runs()
    if arguments.json:
        listed = [
            {"run": r.id, "started_at": r.started_at, "status": r.status or "unfinished", "goal": r.goal} for r in rows
        ]
        print(json.dumps(listed))
    else:
        lines = (f"{row.id}  {row.status or 'unfinished':<11}  {printable(one_line(row.goal, 43))}" for row in rows)
        print("\n".join(lines) or "This project has no runs yet.")
    return 0


async def show(arguments: Namespace) -> int:
    async with open_history(arguments.directory) as history:
        print_outcome(await history.outcome(await history.journal.find(arguments.run)), as_json=arguments.json)
    return 0
