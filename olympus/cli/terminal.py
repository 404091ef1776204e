"""The user's side of a run: progress, questions and signals."""

import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from olympus.api.driving import Hooks
from olympus.core import events as ev
from olympus.core.records import Question
from olympus.core.text import printable
from olympus.views.progress import progress_line


@asynccontextmanager
async def terminal_hooks() -> AsyncIterator[Hooks]:
    stop = anyio.Event()

    async def stop_on_signal(signals: AsyncIterator[signal.Signals]) -> None:
        async for _ in signals:
            stop.set()

    # Under nohup the user has asked for the run to outlive the terminal.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
        async with anyio.create_task_group() as group:
            group.start_soon(stop_on_signal, signals)
            interactive = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
            yield Hooks([_show_progress], _ask if interactive else None, stop)
            group.cancel_scope.cancel()


def tell(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # A terminal that has gone is no reason to fail.
        print(text, end=end, file=sys.stderr, flush=True)


def _show_progress(run: str, entry: ev.Entry) -> None:
    if line := progress_line(run, entry.event):
        tell(line)


async def _ask(question: Question) -> ev.Answered | None:
    tell(f"\n{printable(question.text)}")
    while True:
        tell("Approve? [yes/no] " if question.approves else "> ", end="")
        await anyio.wait_readable(sys.stdin.fileno())
        if not (typed := os.read(sys.stdin.fileno(), 65536)):
            return None
        line = typed.decode(errors="replace").strip()
        if line and not question.approves:
            return ev.Answered(text=line)
        if line.lower() in ("y", "yes", "n", "no"):
            return ev.Answered(approved=line.lower().startswith("y"))
