"""`runs`, `show` and `watch`."""

import json
import sys
from argparse import Namespace

from olympus.api.history import History, open_history
from olympus.cli.terminal import print_event, print_outcome, showing_progress
from olympus.core.errors import OlympusError, UsageError
from olympus.core.text import one_line, printable
from olympus.files import write_atomically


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
    if arguments.open and arguments.form not in (None, "html"):
        raise UsageError(f"--open shows the page, so it cannot go with --{arguments.form}.")
    async with open_history(arguments.directory) as history:
        run = await history.journal.find(arguments.run)
        if arguments.open:
            await _open_page(history, run)
        elif arguments.form == "markdown":
            from olympus.views.markdown import audit

            sys.stdout.buffer.write(f"{audit(await history.run_report(run))}\n".encode())
        elif arguments.form == "html":
            sys.stdout.buffer.write(await _page(history, run))
        else:
            latest = run == await history.journal.find(None)
            print_outcome(await history.outcome(run), as_json=arguments.form == "json", latest=latest)
    return 0


async def watch(arguments: Namespace) -> int:
    async with open_history(arguments.directory) as history:
        run = await history.journal.find(arguments.run)
        if arguments.events:
            await history.follow(run, print_event)
        else:
            async with showing_progress(since=0) as progress:
                await history.follow(run, progress.listen)
        outcome, latest = await history.outcome(run), run == await history.journal.find(None)
    print_outcome(outcome, as_json=arguments.json, as_event=arguments.events, latest=latest)
    return outcome.exit_code


async def _page(history: History, run: str) -> bytes:
    from olympus.views.html.page import page

    run_report = await history.run_report(run)
    return page(run_report, history.patcher(run_report.state)).encode()


async def _open_page(history: History, run: str) -> None:
    import webbrowser

    path = history.project.run_folder(run) / "page.html"
    write_atomically(path, await _page(history, run))
    print(printable(str(path)), flush=True)
    if not webbrowser.open(path.as_uri()):
        raise OlympusError("No browser was found. Open that file yourself, or name a browser in BROWSER.")
