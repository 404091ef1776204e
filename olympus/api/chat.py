"""Successive goals in one conversation with Kael. Each is a run of its own, with its own limits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from olympus.api import driving
from olympus.api.stored_run import ProjectRuns, open_runs
from olympus.core.errors import UsageError
from olympus.core.records import EarlierGoal
from olympus.hosts.local import refuse_nesting
from olympus.runtime.sessions.warm import WarmHarnesses, keep_warm
from olympus.views.outcome import Outcome


class Chat:
    """One conversation with Kael over several runs."""

    def __init__(self, runs: ProjectRuns, warm: WarmHarnesses) -> None:
        self.project, self._runs, self._warm = runs.project, runs, warm
        self._last: str | None = None
        self._last_with_kael: str | None = None

    async def run(self, request: driving.Request, hooks: driving.Hooks) -> Outcome:
        outcome = await driving.start(replace(request, earlier=await self._earlier()), hooks, self._warm)
        return await self._remember(outcome)

    async def resume(self, hooks: driving.Hooks, answer: str | None) -> Outcome:
        if not self._last:
            raise UsageError("This chat has no goal yet. For a run from outside it, use `olympus resume`.")
        outcome = await driving.resume(self._last, hooks, directory=self.project.start, answer=answer, warm=self._warm)
        return await self._remember(outcome)

    async def _remember(self, outcome: Outcome) -> Outcome:
        self._last = outcome.run
        if (await self._runs.get(outcome.run).state()).kael.opened:
            self._last_with_kael = outcome.run
        return outcome

    async def _earlier(self) -> EarlierGoal | None:
        """Returns how the last goal ended.

        Read only now, since the user may have applied or undone that run meanwhile.
        """
        if not (run := self._last_with_kael):
            return None
        opened, outcome = (await self._runs.get(run).state()).kael.opened, await self._runs.get(run).outcome()
        assert opened
        told = outcome.model_dump(include={"run", "status", "summary", "delivered", "branch"})
        return EarlierGoal(**told, session=opened.session, route=opened.route)


@asynccontextmanager
async def open_chat(directory: Path | str) -> AsyncIterator[Chat]:
    refuse_nesting()
    async with open_runs(directory) as runs, keep_warm(runs.project) as warm:
        yield Chat(runs, warm)
