"""One task, from its copy to its reconciled result."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from anyio.to_thread import run_sync

from olympus.adapters.base import HarnessError
from olympus.core import events as ev
from olympus.core.replies import Unusable, parse
from olympus.core.report import Report
from olympus.core.state import Task
from olympus.core.text import clip
from olympus.prompts import worker as prompts
from olympus.runtime.checks.inspection import inspect
from olympus.runtime.checks.setup import set_up
from olympus.runtime.reconcile import reconcile
from olympus.runtime.run import Run
from olympus.runtime.sessions.conversation import Conversation, Situation, halt_for
from olympus.runtime.sessions.turn import Stalled
from olympus.workspace.copies.base import Copy


async def perform(run: Run, task: Task) -> None:
    role = run.definitions.roles[task.spec.role]
    async with _workplace(run, task) as place:
        conversation = Conversation(run, role, task, place)
        ending = await _converse(run, task, conversation)
        # Its commands must have ended before its files are read.
        await conversation.close()
        await reconcile(run, task, place, ending)


@asynccontextmanager
async def _workplace(run: Run, task: Task) -> AsyncIterator[Copy]:
    state, access = run.state, run.definitions.roles[task.spec.role].access
    if access in ("none", "read") and run.in_private_copies:
        tree, view = state.candidate, run.placement.view(task.spec.role)
        await view.show(tree)
        if not task.start:
            await run.record(ev.TaskStarted(task=task.id, base=tree, tree=tree))
        yield view.copy
        return
    earlier = task if task.start else task.last_started
    name = earlier.start.copy_name if earlier and earlier.start else None
    async with run.placement.copies(task.spec.role).lend("work", name) as copy:
        start = task.start or await _starting_point(run, task, copy)
        left = await run.placement.local.salvaged(state.id, task.id) if task.start and task.writes else None
        await copy.reset(left or start.tree, keep_ignored=copy.name == name)
        await set_up(run, copy, start.tree)
        with copy.claimed(state.id, task.id) if task.writes else nullcontext():
            if not task.start:
                await run.record(start)
            yield copy


async def _starting_point(run: Run, task: Task, copy: Copy) -> ev.TaskStarted:
    earlier, unmerged = task.last_started, None
    if earlier and earlier.writes and not (earlier.merged or earlier.dropped) and earlier.start and earlier.end:
        unmerged = (earlier.start.base, earlier.end.tree) if earlier.end.tree else None
    base, tree = await copy.starting_trees(run.state.candidate, unmerged)
    return ev.TaskStarted(task=task.id, base=base, tree=tree, copy_name=copy.name)


async def _converse(run: Run, task: Task, conversation: Conversation) -> ev.TaskEnded:
    """Returns how the task ended by the worker's account, which `reconcile` holds against the facts."""
    try:
        report = await _obtain_report(run, task, conversation)
    except Stalled as stall:
        return ev.TaskEnded(task=task.id, status="interrupted", denial=stall.denial)
    except Unusable as error:
        return ev.TaskEnded(task=task.id, status="failed", problem=f"It gave no valid report. {error}")
    except HarnessError as error:
        # Kael can do nothing about the user's account, but can about a model that he chose.
        chosen = task.spec.model or task.spec.category
        if error.kind in ("auth", "rate_limit", "quota") or (error.kind == "unknown_model" and not chosen):
            raise halt_for(error) from None
        return ev.TaskEnded(
            task=task.id,
            status="failed",
            problem=f"{error.kind}: {clip(run.recorder.secrets.hide(str(error)), 2000)}",
        )
    return ev.TaskEnded(task=task.id, status=report.status, report=report)


async def _obtain_report(run: Run, task: Task, conversation: Conversation) -> Report:
    already_asked = bool(task.turn and task.turn.asks_for_report)
    diff = await _change_to_review(run, task) if "review" in task.duties else ""

    def assignment(situation: Situation) -> str:
        text = prompts.assignment(run.state, task, run.definitions, fresh=situation.fresh, diff=diff)
        return prompts.interrupted(task, text) if situation.interrupted else text

    reply = await conversation.recall()
    if reply is None:
        reply, already_asked = await conversation.ask(assignment), False
    try:
        return parse(run.recorder.secrets.hide(reply), Report)
    except Unusable as error:
        if already_asked:
            raise
        request = prompts.report_request(task, str(error))
    reply = await conversation.ask(
        lambda now: assignment(Situation(True, True)) if now.fresh else request, asks_for_report=True
    )
    return parse(run.recorder.secrets.hide(reply), Report)


async def _change_to_review(run: Run, task: Task) -> str:
    assert task.start
    await inspect(run, run.state.candidate)
    patch = await run_sync(run.checkout.store.patch, run.state.base, task.start.tree)
    return patch.decode(errors="replace")
