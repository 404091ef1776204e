"""Finds what a tree changes, and which of its edits could weaken a test."""

from anyio.to_thread import run_sync

from olympus.core import events as ev
from olympus.core.text import encodable
from olympus.gates import weakened_tests
from olympus.gates.check_scripts import scripts_run_by
from olympus.runtime.run import Run
from olympus.workspace.store import Blob


async def inspect(run: Run, tree: str) -> None:
    """Records how a tree differs from the user's tree, as the completion gate needs to know."""
    state = run.state
    event = await run_sync(_inspection, run, state.base, tree)
    if event != state.verification.inspections.get(tree):
        await run.record(event)


def _inspection(run: Run, base: str, tree: str) -> ev.Inspected:
    store, paths = run.checkout.store, run.definitions.policy.paths
    differences = store.differences(base, tree)

    def text(blob: Blob | None) -> str | None:
        return store.read(blob).decode(errors="replace") if blob else None

    scripts = scripts_run_by(
        run.state.checks, lambda path: store.git.lookup("cat-file", "blob", f"{base}:{path}") or ""
    )
    edited = (
        encodable(path)
        for path, old, new in differences
        if weakened_tests.is_relevant(path, scripts, paths)
        and weakened_tests.is_weakened(path, text(old), text(new), scripts, paths)
    )
    return ev.Inspected(
        tree=tree, changed=tuple(encodable(change.path) for change in differences), edited_tests=tuple(edited)
    )
