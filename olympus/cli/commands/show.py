"""`runs`, `show` and `watch`."""

import json
import sys
from argparse import Namespace

from olympus.api.stored_run import StoredRun, open_run, open_runs
from olympus.cli.terminal import print_event, print_outcome, showing_progress
from olympus.core.errors import OlympusError, UsageError
from olympus.core.text import one_line, printable
from olympus.files import write_atomically


async def runs(arguments: Namespace) -> int:
    async with open_runs(arguments.directory) as stored:
        rows = await stored.journal.runs()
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
    if arguments.open and arguments.form not in (None, "html"):
        raise UsageError(f"--open shows the page, so it cannot go with --{arguments.form}.")
    async with open_run(arguments.run, arguments.directory) as run:
        if arguments.open:
            await _open_page(run)
        elif arguments.form == "markdown":
            from olympus.views.markdown import audit

            sys.stdout.buffer.write(f"{audit(await run.report())}\n".encode())
        elif arguments.form == "html":
            sys.stdout.buffer.write((await run.page()).encode())
        else:
            print_outcome(await run.outcome(), as_json=arguments.form == "json")
    return 0


async def watch(arguments: Namespace) -> int:
    async with open_run(arguments.run, arguments.directory) as run:
        if arguments.events:
            await run.follow(print_event)
        else:
            async with showing_progress(since=0) as progress:
                await run.follow(progress.listen)
        outcome = await run.outcome()
    print_outcome(outcome, as_json=arguments.json, as_event=arguments.events)
    return outcome.exit_code


async def _open_page(run: StoredRun) -> None:
    import webbrowser

    path = run.folder / "page.html"
    write_atomically(path, (await run.page()).encode())
    print(printable(str(path)), flush=True)
    if not webbrowser.open(path.as_uri()):
        raise OlympusError("No browser was found. Open that file yourself, or name a browser in BROWSER.")
