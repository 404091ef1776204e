"""Where tasks are attempted and graded: two copies of the project, and a store that holds the answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from olympus.core.check_output import ran_no_tests
from olympus.core.config import Config
from olympus.core.definitions import Definitions
from olympus.core.secrets import Secrets
from olympus.evaluation import diagnosis
from olympus.evaluation.tasks import EvalTask, is_test
from olympus.files import remove
from olympus.hosts.local import LocalHost
from olympus.runtime.checks.shell import Result, Shell
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.base import Copy
from olympus.workspace.copies.local import LocalCopies
from olympus.workspace.git import Git

HISTORY_DEPTH = 100
_FETCH = ("fetch", "--quiet", "--keep", "--no-tags", "--no-write-fetch-head")


class Grade(NamedTuple):
    """What a grader made of some work."""

    passed: bool
    output: str
    set_up: bool = True


class EvalWorkspace:
    """The copies in which tasks are attempted and graded."""

    def __init__(self, checkout: Checkout, config: Config, definitions: Definitions, secrets: Secrets) -> None:
        self._checkout, self._store, self._config = checkout, checkout.store, config
        self._paths, self._root = definitions.policy.paths, checkout.project.root
        host = LocalHost(checkout.project.state / "harnesses")
        self._copies = LocalCopies(checkout, host, self._paths, config.workspace, config.sandbox)
        self._shell = Shell(config, definitions, self._root, secrets)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._copies.close()

    async def flaw_of(self, task: EvalTask) -> tuple[str | None, str]:
        """Returns why a task is unusable, if it is.

        A grader must fail on the starting commit, and pass on the solution if one is known. With its output.
        """
        # First, since it brings the hidden tests into the store.
        solution = await self._tree_of(task.solution) if task.solution else None
        before = await self.grade(task, await self._tree_of(task.commit))
        if not before.set_up:
            return diagnosis.SETUP_FAILS, before.output
        if before.passed:
            return diagnosis.PASSES_ALREADY, before.output
        if solution and not (after := await self.grade(task, solution)).passed:
            return diagnosis.SOLUTION_FAILS, after.output
        return None, before.output

    @asynccontextmanager
    async def prepared(self, task: EvalTask) -> AsyncIterator[Copy]:
        """Lends a repository at the task's commit, which has no object that came later and no way to one."""
        # An arm is a run of its own, whose project is the copy.
        await self._copies.test_sandbox(["check"])
        async with self._copies.lend("work") as copy:
            await copy.reset(await self._tree_of(task.commit))
            await run_sync(self._give_past_only, Path(copy.path), task.commit)
            await self._set_up(copy)
            yield copy

    async def grade(self, task: EvalTask, work: str) -> Grade:
        """Runs the grader in a copy that no arm has seen, with every test as the task has it, whatever the work did to
        them.
        """
        changes = await run_sync(self._store.differences, await self._tree_of(task.commit), work)
        restored = {path: old for path, old, _ in changes if is_test(path, self._paths)}
        tree = await run_sync(self._store.edit, work, restored | dict(task.hidden))
        await self._copies.test_sandbox(["check"])
        async with self._copies.lend("check") as copy:
            await copy.reset(tree)
            if failure := await self._set_up(copy):
                return Grade(False, failure.output, set_up=False)
            result = await self._shell.run(copy, task.grader)
        return Grade(result.code == 0 and not ran_no_tests(result.output), result.output)

    async def patch(self, task: EvalTask, work: str) -> bytes:
        return await run_sync(self._store.patch, await self._tree_of(task.commit), work, "-p", "--binary")

    async def _set_up(self, copy: Copy) -> Result | None:
        for command in self._config.workspace.setup:
            if (result := await self._shell.run(copy, command)).code != 0:
                return result
        return None

    async def _tree_of(self, commit: str) -> str:
        def fetched() -> str:
            if not (tree := self._store.git.lookup("rev-parse", "-q", "--verify", f"{commit}^{{tree}}")):
                self._store.git.run(*_FETCH, "--depth=1", self._root, commit)
            return tree or self._store.git.line("rev-parse", f"{commit}^{{tree}}")

        return await run_sync(fetched)

    def _give_past_only(self, folder: Path, commit: str) -> None:
        remove(folder / ".git")
        git = Git.of_store(folder / ".git")
        git.run("init", "--quiet", "--template=", *(["--object-format=sha256"] * (len(commit) != 40)))
        git.run(*_FETCH, f"--depth={HISTORY_DEPTH}", self._root, commit)
        git.run("symbolic-ref", "HEAD", "refs/heads/main")
        git.run("reset", "--quiet", commit)
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_bytes((self._store.path / "info/exclude").read_bytes())
