"""Decides which run of a check is needed next, so that every claim has its evidence and nothing runs in vain."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olympus.core.records import Check
from olympus.core.state import State
from olympus.core.suites import Selection
from olympus.gates.evidence import Comparison
from olympus.gates.observations import Observation, observe


class Trial(NamedTuple):
    """One run of a check: on which tree, and of which tests if not of all."""

    tree: str
    only: Selection | None = None


def of_the_old_tree(state: State, check: Check) -> Iterator[Trial]:
    """Yields what can be found out before there is a change."""
    before = observe(state, check, state.old)
    if before.due:
        yield Trial(state.old)
    yield from repeats(before, state.old, before.failed | before.flaky)


def for_the_verdict(state: State, check: Check, tree: str) -> Iterator[Trial]:
    """Yields the runs that decide whether a check holds on a tree, the most urgent first."""
    found = Comparison(state, check, tree)
    before, after = found.before, found.after
    # The project's test command is not run on the change if it does not work without it.
    if found.compares and check.by == "project" and before.due:
        yield Trial(state.old)
    if check.by == "project" and before.obstacle:
        return
    if after.due:
        yield Trial(tree)
    if found.compares and before.due:
        yield Trial(state.old)
    if before.tests and not before.tests.complete and (unseen := (found.broken & after.failed) - before.ran):
        yield from once(before, state.old, unseen)
    # In whole, since a test that the change breaks by way of another test would pass alone.
    if found.standing in ("fails", "failed before") and len(after.whole) == 1 and not after.obstacle:
        yield Trial(tree)
    if found.compares and before.only_cached and (found.standing in ("fails", "unusable") or found.gone):
        yield Trial(state.old)
    if found.standing == "failed before" and len(before.whole) == 1 and not before.obstacle:
        yield Trial(state.old)
    yield from repeats(before, state.old, before.failed | before.flaky)


def for_the_proof(state: State, check: Check, tree: str) -> Iterator[Trial]:
    """Yields the runs on the two mixed trees, which tell what the code did from what the tests did."""
    found = Comparison(state, check, tree)
    inspection, new_tests, old_tests = found.inspection, found.new_tests, found.old_tests
    if not (found.compares and inspection and inspection.new_tests_on_old_code and inspection.old_tests_on_new_code):
        return
    old_code, new_code = inspection.new_tests_on_old_code, inspection.old_tests_on_new_code
    if found.by_test and found.standing in ("passes", "old failures", "failed before"):
        yield from once(new_tests, old_code, found.after.passed - found.before.passed, inspection.test_files)
        yield from repeats(new_tests, old_code, new_tests.failed & found.after.passed)
        yield from once(old_tests, new_code, found.fixed, found.edited_test_files)
        yield from repeats(old_tests, new_code, old_tests.failed & found.after.passed)
    elif found.standing == "passes":
        if new_tests.due or (new_tests.fails and len(new_tests.whole) == 1 and found.tests_the_old_code):
            yield Trial(old_code)
        if found.before.fails and found.edited_test_files and old_tests.due:
            yield Trial(new_code)


def once(observed: Observation, tree: str, tests: set[str], files: Iterable[str] = ()) -> Iterator[Trial]:
    """Yields a run of these tests, unless one has covered them."""
    covered = not observed.due and (not observed.tests or observed.tests.complete)
    if (tests or files) and not covered and (observed.outdated or not observed.times_asked(tests, files)):
        yield Trial(tree, Selection(tests=tuple(sorted(tests)), files=tuple(files)))


def repeats(observed: Observation, tree: str, failures: set[str]) -> Iterator[Trial]:
    """Yields the run that repeats failures which were seen once: of those tests, and of all if that leaves doubt."""
    if not (doubtful := failures - observed.failed_twice) or len(observed.whole) > 1:
        return
    # On a mixed tree, the first sight of a failure was a partial run too.
    if observed.times_asked(doubtful) < 2 - len(observed.whole) and not doubtful & observed.flaky:
        yield Trial(tree, Selection(tests=tuple(sorted(doubtful))))
    elif observed.whole:
        yield Trial(tree)
