"""Pushes a finished run's branch and opens its pull request. Each step can be repeated without harm."""

import anyio

from olympus.api.stored_run import StoredRun
from olympus.core import events as ev
from olympus.core.errors import OlympusError
from olympus.core.state import State
from olympus.core.text import encodable
from olympus.forge.github import GitHub
from olympus.forge.remotes import is_pushed, push
from olympus.journal.recorder import Recorder
from olympus.views.markdown import audit


async def publish(run: StoredRun, recorder: Recorder, stop: anyio.Event | None) -> None:
    """Publishes what the run has yet to publish, and records how that went. The caller holds the run's lock."""
    async with anyio.create_task_group() as group:

        async def give_up_when_stopped() -> None:
            await (stop or anyio.Event()).wait()
            group.cancel_scope.cancel()

        group.start_soon(give_up_when_stopped)
        try:
            published = ev.Published(url=await _publish(run, recorder.state))
        except OlympusError as error:
            published = ev.Published(problem=encodable(str(error)))
        await recorder.record(published)
        group.cancel_scope.cancel()


async def _publish(run: StoredRun, state: State) -> str | None:
    destination, branch, commit = state.settings.destination, state.settings.branch, state.unpublished
    assert destination and branch and commit
    head, repository = f"{destination.head_owner}:{branch}", destination.repository
    github = GitHub(repository, run.project.root) if repository and destination.head_owner else None
    if github and state.settings.extends:
        await github.refuse_closed(head)
    if not await is_pushed(run.project, destination.remote, branch, commit):
        await push(run.project, destination.remote, branch, commit)
    if not github:
        return None
    title = run.project.git.line("rev-list", "--max-count=1", "--no-commit-header", "--format=%s", commit)
    closes = f"Closes #{destination.issue}.\n\n" if destination.issue else ""
    body = closes + audit(await run.report())
    return await github.publish(run.id, head, commit, destination.base, title, body)
