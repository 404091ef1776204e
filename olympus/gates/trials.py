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
    if after.due or after.only_cached:
        yield Trial(tree)
    if found.compares and before.due:
        yield Trial(state.old)
    if before.tests and not before.tests.complete and (unseen := (found.broken & after.failed) - before.ran):
        yield from once(before, state.old, unseen)
    if after.tests and after.tests.failed and not found.broken:
        yield from once(after, tree, found.unreached)
    # In whole, since a test that the change breaks by way of another test would pass alone.
    most = 3 if (found.broken & after.failed) - after.failed_twice else 2
    if found.standing in ("fails", "failed before") and len(after.whole) < most and not after.obstacle:
        yield Trial(tree)
    if found.compares and before.only_cached and (found.standing in ("fails", "unusable") or found.gone):
        yield Trial(state.old)
    yield from _confirmations(found, state.old)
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
        yield from _controls(found, tree)
        if old_tests.due and old_tests.failed & found.after.failed_alone:
            yield Trial(new_code)
        yield from repeats(old_tests, new_code, old_tests.flaky & found.fixed & found.after.failed_alone)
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


def _confirmations(found: Comparison, old: str) -> Iterator[Trial]:
    """Yields the runs that confirm the old tree's part in a test that is gone, or in a kept failure to load."""
    before = found.before
    tests = found.gone if len(before.whole) == 1 else set()
    files = before.unloaded & found.after.unloaded if before.only_cached else set()
    if (tests or files) and not before.times_asked(tests, files):
        yield Trial(old, Selection(tests=tuple(sorted(tests)), files=tuple(sorted(files))))
    elif tests & before.absent or files - before.unloaded_alone:
        yield Trial(old)


def _controls(found: Comparison, tree: str) -> Iterator[Trial]:
    """Yields runs on the change of the tests that failed on a mixed tree, since they may fail whenever run alone."""
    assert found.inspection
    after, common, suspects = found.after, found.before.ran & found.after.ran, set[str]()
    for mixed in (found.new_tests, found.old_tests):
        if mixed.due and not common <= mixed.ran:
            suspects |= (mixed.failed - found.old_tests.passed) & after.passed
    if suspects and not after.times_asked(suspects):
        yield Trial(tree, Selection(tests=tuple(sorted(suspects))))
    # They may need no more than the other tests of their files, which the mixed trees ran too.
    elif (failed := suspects & after.failed_alone) and not after.times_asked(failed, found.inspection.test_files):
        yield Trial(tree, Selection(tests=tuple(sorted(failed)), files=found.inspection.test_files))
