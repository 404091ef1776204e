"""Runs checks and measurements, one at a time, in a copy that no worker has touched."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio

from olympus.core import events as ev
from olympus.core.check_output import measured_value, ran_no_tests
from olympus.core.records import Check
from olympus.core.text import encodable, listing
from olympus.hosts.base import again_if_cut
from olympus.runtime.checks.setup import set_up
from olympus.runtime.checks.shell import Result, run_shell
from olympus.runtime.run import Run
from olympus.workspace.copies.base import Copy

_BASELINE_GRACE = 1.0


class Checker:
    """Runs a run's checks and measurements, one at a time."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._turn = anyio.Lock(fast_acquire=True)
        self._background = anyio.CancelScope()

    async def take_baselines(self) -> None:
        """Runs the known checks on the starting tree while models work, and gives way to any other run of them."""
        state = self._run.state
        while True:
            # Configured checks guard changes, so a mere question does not pay for them.
            writing = any(task.writes for task in state.tasks.batch)
            wanted = self._without_baseline([check for check in state.checks if writing or check.by == "user"])
            if wanted and state.phase in ("deciding", "working") and not self._turn.locked():
                async with self._turn:
                    with anyio.CancelScope() as self._background:
                        await self._check(wanted, state.start, baseline=True)
            else:
                await self._run.recorder.next_change()

    async def baselines(self, checks: Sequence[Check]) -> None:
        if self._can_show(self._run.state.start) and (missing := self._without_baseline(checks)):
            async with self._urgently():
                await self._check(self._without_baseline(missing), self._run.state.start, baseline=True)

    async def check(self, checks: Sequence[Check], tree: str) -> None:
        """Runs checks on a tree. A pass is not repeated; a failure is, since it may have been chance."""
        state = self._run.state

        def due() -> list[Check]:
            unproven = [check for check in checks if state.verification.verdict(check.command, tree) != "pass"]
            # A check may build on an earlier one, so those before it run again too.
            return list(checks[: checks.index(unproven[-1]) + 1]) if unproven else []

        if due():
            async with self._urgently():
                await self._check(due(), tree, baseline=False)

    async def measure(self, tree: str) -> None:
        run, measure = self._run, self._run.state.verification.measure
        if measure and self._can_show(tree) and run.state.verification.value(tree) is None:
            async with self._urgently(), self._copy_at(tree) as (copy, failure):
                result = failure or await run_shell(run, copy, measure.command)
                value = measured_value(result.output) if result.code == 0 else None
                await run.record(ev.Measured(command=measure.command, tree=tree, value=value, output=result.output))

    def _can_show(self, tree: str) -> bool:
        return self._run.placement.check_copies.private or tree == self._run.state.candidate

    def _without_baseline(self, checks: Sequence[Check]) -> list[Check]:
        state = self._run.state
        return [check for check in checks if not state.verification.result(check.command, state.start)]

    @asynccontextmanager
    async def _urgently(self) -> AsyncIterator[None]:
        # A quick baseline is worth a moment; a slow one must not hold up the result.
        self._background.deadline = min(self._background.deadline, anyio.current_time() + _BASELINE_GRACE)
        async with self._turn:
            yield

    @asynccontextmanager
    async def _copy_at(self, tree: str) -> AsyncIterator[tuple[Copy, Result | None]]:
        async with self._run.placement.check_copies.lend("check") as copy:
            await copy.reset(tree)
            yield copy, await set_up(self._run, copy, tree)

    async def _check(self, checks: Sequence[Check], tree: str, *, baseline: bool) -> None:
        # Each attempt starts from a reset copy, and one that was cut off has no verdict.
        if checks:
            await again_if_cut(self._check_once, checks, tree, baseline=baseline)

    async def _check_once(self, checks: Sequence[Check], tree: str, *, baseline: bool) -> None:
        run = self._run
        async with self._copy_at(tree) as (copy, failure):
            for index, check in enumerate(checks):
                if index:
                    # Build products stay for the next check. An edit that a check made to the project does not.
                    await copy.reset(tree, keep_ignored=True)
                began = anyio.current_time()
                result = failure or await run_shell(run, copy, check.command, check.cwd)
                problem = await self._problem(copy, result)
                await run.record(
                    ev.CheckRan(
                        command=check.command,
                        tree=tree,
                        verdict="fail" if problem else "pass",
                        output="\n".join(filter(None, (result.output.strip(), problem))),
                        seconds=round(anyio.current_time() - began, 3),
                        baseline=baseline,
                    )
                )

    async def _problem(self, copy: Copy, result: Result) -> str | None:
        if result.code == 0:
            return "[It ran no tests, which is not a pass.]" if ran_no_tests(result.output) else None
        left_out = await copy.left_out()
        hint = f" Ignored files that the copy lacks (see workspace.include): {listing(left_out)}." if left_out else ""
        return encodable(f"[{'It did not end' if result.code is None else f'Exit status {result.code}'}.{hint}]")
