"""Finds what a tree changes: which files, which tests, and the trees that mix its tests with the old code."""

import hashlib
import re
from functools import cache

from anyio.to_thread import run_sync

from olympus.core import events as ev
from olympus.core.text import encodable
from olympus.gates import weakened_tests
from olympus.gates.check_scripts import is_chained, scripts_run_by
from olympus.runtime.run import Run
from olympus.workspace.store import Blob, Store

# What a merge elsewhere in a file changes in a patch: the ids of its versions, and the places of its hunks.
_PLACES = re.compile(rb"^(?:index |@@ ).*\n", re.M)
_OWN_MARKERS = "^(<{7} current|>{7} yours)"


async def inspect(run: Run, tree: str) -> None:
    """Records how a tree differs from the old one, as the completion gate needs to know."""
    event = await run_sync(_inspection, run, run.state.old, tree)
    if event != run.state.verification.inspections.get(tree):
        await run.record(event)


def _inspection(run: Run, base: str, tree: str) -> ev.Inspected:
    store, paths = run.checkout.store, run.definitions.policy.paths
    differences = store.differences(base, tree)
    # A reproduction is self-contained, so a file that it runs is the program under test.
    checks = [check for check in run.state.checks if check.by != "vera"]
    read = cache(lambda path: store.git.lookup("cat-file", "blob", f"{base}:{path}") or "")
    scripts = scripts_run_by(checks, read)
    relevant = [change for change in differences if weakened_tests.is_relevant(change.path, scripts, paths)]
    contents = store.read_all(blob for _, *sides in relevant for blob in sides if blob)
    edited = []
    new_tests: dict[str, Blob | None] = {}
    old_tests: dict[str, Blob | None] = {}
    for path, old, new in relevant:
        before, after = (contents[blob].decode(errors="surrogateescape") if blob else None for blob in (old, new))
        if weakened_tests.is_weakened(path, before, after, scripts, paths):
            edited.append(path)
        if weakened_tests.holds_tests(path, before, after, scripts, paths):
            new_tests[path], old_tests[path] = new, old
        elif new and (mixed := weakened_tests.mixes(path, before, after)):
            new_tests[path], old_tests[path] = (
                store.add(new.mode, text.encode(errors="surrogateescape")) for text in mixed
            )
    patch = store.patch(base, tree, "-p", "--binary") if differences else b""
    return ev.Inspected(
        tree=tree,
        changed=tuple(encodable(change.path) for change in differences),
        edited_tests=tuple(map(encodable, edited)),
        added=tuple(encodable(change.path) for change in differences if not change.old),
        test_files=tuple(map(encodable, new_tests)),
        new_tests_on_old_code=store.edit(base, new_tests),
        old_tests_on_new_code=store.edit(tree, old_tests),
        chained=tuple(check.command for check in checks if is_chained(check, read)),
        conflicts=_with_markers(store, base, tree) if re.search(rb"^\+(<{7}|>{7}) ", patch, re.M) else (),
        patch=hashlib.sha256(_PLACES.sub(b"", patch)).hexdigest(),
    )


def _with_markers(store: Store, base: str, tree: str) -> tuple[str, ...]:
    """Returns the files to which the change adds the markers that `Store.merge` writes."""
    found = store.git.names("diff-tree", "-r", "--name-only", "--diff-filter=AM", f"-G{_OWN_MARKERS}", base, tree)
    return tuple(map(encodable, found))
