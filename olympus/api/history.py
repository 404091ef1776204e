"""Reads a project's past runs."""

import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from pydantic import ValidationError

from olympus.config.files import state_home
from olympus.core.events import Entry, ToolEnded, ToolStarted, UsageReported
from olympus.core.secrets import Secrets
from olympus.core.state import State
from olympus.core.text import encodable
from olympus.files import try_lock, write_atomically
from olympus.fold import fold
from olympus.journal import Journal, open_journal
from olympus.views.outcome import FileStat, Outcome, change_of, outcome
from olympus.workspace.git import GitError
from olympus.workspace.project import Project, find_project
from olympus.workspace.store import Store

if TYPE_CHECKING:
    from olympus.views.run_report import RunReport

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class History:
    project: Project
    journal: Journal

    async def state(self, run: str) -> State:
        return fold(run, await self.journal.read(run))

    async def outline(self, run: str) -> State:
        """The state but for what was spent, which takes the bulk of a long run's events."""
        return fold(run, await self.journal.read(run, without=(ToolStarted, ToolEnded, UsageReported)))

    async def outcome(self, run: str) -> Outcome:
        """Also brings the run's trace file up to date."""
        trace = self.project.run_folder(run) / "trace.jsonl"
        if trace.exists() and (cached := await self.journal.cached_outcome(run)):
            with suppress(ValidationError):  # Another version of Olympus cached it.
                return Outcome.model_validate_json(cached)
        from olympus.views.traces.otlp import as_otlp
        from olympus.views.traces.spans import build_spans

        entries = await self.journal.read(run)
        builder = build_spans(run, entries)
        result = outcome(builder.state, str(trace), await anyio.to_thread.run_sync(self._stat, builder.state))
        # Both can be made again, so a full disk must not hide the outcome.
        with suppress(OSError, sqlite3.OperationalError):
            write_atomically(trace, as_otlp(builder.trace()))
            await self.journal.cache_outcome(run, entries[-1].seq, result.model_dump_json())
        return result

    async def run_report(self, run: str) -> "RunReport":
        from olympus.views.run_report import run_report

        return run_report(await self.outcome(run), await self.journal.read(run))

    async def follow(self, run: str, listen: Callable[[str, Entry], None]) -> None:
        """Tells every entry, past and future, until no process drives the run."""
        seq, lock = 0, self.project.run_folder(run) / "lock"
        while True:
            # Before the read, so that the last entries of a run that just ended are not missed.
            free = try_lock(lock) if lock.exists() else nullcontext()
            with free or nullcontext():
                entries = await self.journal.read(run, seq)
            for entry in entries:
                listen(run, entry)
            if free:
                return
            seq += len(entries)
            await anyio.sleep(_POLL_SECONDS)

    def patcher(self, state: State) -> Callable[[str, str], str]:
        """Files are not in the journal, so their secrets are hidden here."""
        secrets = Secrets(os.environ, (state.settings.config.gateway.api_key_env,))

        def patch(before: str, after: str) -> str:
            try:
                return secrets.hide(self._store.patch(before, after).decode(errors="replace"))
            except GitError:
                return "The files of this run are no longer stored."

        return patch

    @property
    def _store(self) -> Store:
        return Store(self.project.state / "store.git")

    def _stat(self, state: State) -> list[FileStat]:
        """Empty where the trees are no longer stored."""
        stat = []
        with suppress(GitError):
            for before, after in change_of(state):
                for row in self._store.git.names("diff-tree", "-r", "--no-renames", "--numstat", before, after):
                    *counts, path = row.split("\t", 2)
                    added, removed = (None if count == "-" else int(count) for count in counts)
                    stat.append(FileStat(path=encodable(path), added=added, removed=removed))
        return stat


@asynccontextmanager
async def open_history(directory: Path | str = ".") -> AsyncIterator[History]:
    project = find_project(Path(directory), state_home())
    project.prepare()
    async with open_journal(project.journal) as journal:
        yield History(project, journal)
