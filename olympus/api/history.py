"""Reads a project's past runs."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from olympus.config.files import state_home
from olympus.core.fold import fold
from olympus.core.state import State
from olympus.hosts.local import write_atomically
from olympus.journal import Journal, open_journal
from olympus.views.outcome import Outcome, outcome
from olympus.workspace.project import Project, find_project


@dataclass(frozen=True)
class History:
    project: Project
    journal: Journal

    async def state(self, run: str) -> State:
        return fold(run, await self.journal.read(run))

    async def outcome(self, run: str) -> Outcome:
        """Also brings the run's trace file up to date."""
        trace = self.project.run_folder(run) / "trace.jsonl"
        if trace.exists() and (cached := await self.journal.cached_outcome(run)):
            with suppress(ValidationError):  # Another version of Olympus cached it.
                return Outcome.model_validate_json(cached)
        from olympus.views.otlp import as_otlp
        from olympus.views.spans import family_of, trace_id

        entries = await self.journal.read(run)
        family = family_of(run, entries)
        result = outcome(family.state, str(trace))
        # Both can be made again, so a full disk must not hide the outcome.
        with suppress(OSError, sqlite3.OperationalError):
            write_atomically(trace, as_otlp(trace_id(run), family.finish()))
            await self.journal.cache_outcome(run, entries[-1].seq, result.model_dump_json())
        return result


@asynccontextmanager
async def open_history(directory: Path | str = ".") -> AsyncIterator[History]:
    project = find_project(Path(directory), state_home())
    project.prepare()
    async with open_journal(project.journal) as journal:
        yield History(project, journal)
