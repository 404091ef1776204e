"""Frees copies, old runs and the git objects that only they needed."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from olympus.api.stored_run import StoredRun
from olympus.config.definitions import load_definitions
from olympus.core import events as ev
from olympus.core.config import WorkspaceConfig
from olympus.core.state import State
from olympus.files import remove
from olympus.fold import fold
from olympus.hosts.local import LocalHost
from olympus.journal import Journal, open_journal
from olympus.journal.control_files import ControlFiles
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.local import LocalCopies
from olympus.workspace.copies.private import salvaged_trees
from olympus.workspace.project import Project

_DAY = 86_400


@dataclass
class Freed:
    """What a garbage collection freed."""

    copies: int = 0
    runs: int = 0
    spared: list[str] = field(default_factory=list)
    """Old runs that were kept for their undelivered work."""


async def collect_garbage(project: Project, days: float, *, undelivered: bool) -> Freed:
    """Frees a project's copies and old runs. What a live run uses is left alone."""
    freed, checkout = Freed(), Checkout(project, ())
    if not checkout.store.path.exists():
        return freed
    # First, so that what a killed run left in a copy is saved, and counts as its work below.
    paths, host = load_definitions().policy.paths, LocalHost(project.state / "harnesses")
    freed.copies = await LocalCopies(checkout, host, paths, WorkspaceConfig()).discard_unused()
    async with open_journal(project.journal) as journal:
        # A run takes its lock before its snapshot, so none can begin unseen while this is held.
        with checkout.exclusive(), ExitStack() as locks:
            taken = {folder.name: ControlFiles(folder).try_lock() for folder in project.state.glob("runs/*/")}
            live = {run for run, lock in taken.items() if not lock or not locks.enter_context(lock)}
            needed = await _forget_old(journal, project, live, time.time() - days * _DAY, undelivered, freed)
            if not live:
                checkout.keep_only(needed)
                if not needed:
                    remove(project.state / "harnesses")
        await journal.shrink()
    return freed


async def _forget_old(
    journal: Journal, project: Project, live: set[str], before: float, undelivered: bool, freed: Freed
) -> set[str]:
    """Returns the trees that the remaining runs need."""
    needed: set[str] = set()
    for run in (row.id for row in await journal.runs() if row.id not in live):
        entries, salvage = await journal.read(run), salvaged_trees(project, run)
        if entries[-1].at < before:
            if undelivered or not _has_undelivered_work(fold(run, entries), salvage):
                await StoredRun(project, journal, run).forget()
                freed.runs += 1
                continue
            freed.spared.append(run)
        needed |= ev.trees_in(entries) | salvage
    return needed


def _has_undelivered_work(state: State, salvage: set[str]) -> bool:
    if (state.settings.in_place or state.finished) and not state.delivery.undone:
        return False
    started = [(task.start, task.end) for task in state.tasks.values() if task.writes and task.start]
    bases = {start.base for start, _ in started}
    return any(end and end.changed for _, end in started) or bool(salvage - bases)
