"""Compares a check on the old code with the same check on the new, test by test where its results can be read."""

import posixpath
import re
from functools import cached_property
from typing import Literal

from olympus.core.check_output import absences, ran_no_tests
from olympus.core.records import Check
from olympus.core.state import State
from olympus.gates.observations import Observation, observe

Standing = Literal["not run", "unusable", "passes", "old failures", "failed before", "fails"]
"""`old failures` fails only by tests that failed before or are flaky. `failed before` fails as a whole on both trees,
and nothing tells whether for the same reason. `unusable` is a project's test command that does not work here."""


class Comparison:
    """One check on the old tree, on a new one, and on the two mixes of them."""

    def __init__(self, state: State, check: Check, tree: str) -> None:
        self.check, self.tree, self.inspection = check, tree, state.verification.inspections.get(tree)
        self.after = observe(state, check, tree, settled_by=1)
        # A reproduction has to pass whatever it did before, and an answer has no other tree to compare with.
        self.compares = check.by != "vera" and tree != state.old
        self.before = observe(state, check, state.old) if self.compares else Observation(())
        if self.compares and check.by == "project" and not self.before.last:
            # What could not run on the starting tree is not tried again after each of the user's edits.
            started = observe(state, check, state.start)
            self.before = started if started.obstacle else self.before
        mixes = self.inspection if self.compares else None
        self.new_tests = observe(state, check, mixes.new_tests_on_old_code if mixes else None)
        """The change's tests on the old code."""
        self.old_tests = observe(state, check, mixes.old_tests_on_new_code if mixes else None)
        """The old tests on the change's code."""

    @property
    def by_test(self) -> bool:
        """Whether single tests decide, and not the exit status."""
        return self.compares and self.after.tests is not None

    @cached_property
    def fixed(self) -> set[str]:
        return self.before.failed & self.after.passed

    @cached_property
    def broken(self) -> set[str]:
        """The tests that fail now and did not before, and the files whose tests can no longer be loaded."""
        before, after = self.before, self.after
        return (after.failed - before.failed - before.flaky) | (after.unloaded - before.unloaded)

    @cached_property
    def still_failing(self) -> set[str]:
        return (self.before.failed & self.after.failed) | (self.before.unloaded & self.after.unloaded)

    @cached_property
    def flaky(self) -> set[str]:
        return self.after.flaky | (self.before.flaky & self.after.ran)

    @cached_property
    def gone(self) -> set[str]:
        """The tests that ran before, and are now missing or skipped, and not merely beyond an early stop."""
        if not (tests := self.after.tests):
            return set()
        missing, skipped, unloaded = self._missing, set(tests.skipped), self.after.unloaded
        if not tests.complete:
            return missing & (skipped | self.after.absent)
        if self.broken:
            # In `one && other`, a new failure keeps the other runner from starting.
            reached = {_place(test) for test in self.after.ran} | set(
                self.inspection.changed if self.inspection else ()
            )
            missing = {test for test in missing if test in skipped or _place(test) in reached}
        return {test for test in missing if _place(test) not in unloaded}

    @property
    def unreached(self) -> set[str]:
        """The tests that ran before, and that the runner stopped short of."""
        return self._missing - self.gone

    @cached_property
    def _missing(self) -> set[str]:
        return self.before.ran - self.after.ran - self.before.unsteady

    @property
    def fell_silent(self) -> bool:
        """Whether the tests stopped reporting, with no failure that would explain it."""
        after = self.after
        if after.tests:
            return not (after.tests.complete or after.tests.failed or after.tests.unloaded)
        return bool(after.last and self.before.ran)

    @property
    def hides_a_new_failure(self) -> bool:
        """Whether a command that exited with 0 in spite of its failing tests no longer does, as in `pytest; lint`."""
        before, after = self.before.last, self.after.last
        return bool(before and after and _has_failing_tests(self.before) and before.code == 0 and after.code)

    @property
    def got_better(self) -> bool:
        return bool(self.fixed or self.proof or self.before.unloaded - self.after.unloaded)

    @cached_property
    def standing(self) -> Standing:
        before, after, optional = self.before, self.after, self.check.by == "project"
        # Where a kept result let the change be tested first, what failed there must not be forgotten.
        if optional and before.obstacle and not _has_failing_tests(after):
            return "unusable"
        if not after.last:
            return "not run"
        if after.obstacle or not self.by_test:
            if self.fell_silent and not (after.obstacle and after.obstacle == before.obstacle):
                return "fails"
            same = before.fails and before.obstacle == after.obstacle
            return "passes" if not after.fails else "failed before" if same else "fails"
        if not (before.passed or after.passed or after.flaky) and (before.failed or before.unloaded or not self.broken):
            # No test passes on either tree, so the tests did not really run.
            return "unusable" if optional else "failed before" if before.fails else "fails"
        if self.broken or self.unreached or self.fell_silent:
            return "fails"
        if _has_failing_tests(after):
            return "fails" if self.hides_a_new_failure else "old failures"
        if not after.fails:
            return "passes"
        return "failed before" if before.fails and before.tests and not _has_failing_tests(before) else "fails"

    @cached_property
    def proof(self) -> set[str]:
        """The tests, or else the whole check, that fail on the old code and pass on the new."""
        if self.standing in ("not run", "unusable", "fails"):
            return set()
        if self.by_test:
            old_ones = self.before.failed_twice & self.old_tests.passed
            new_ones = self.new_tests.failed_twice - self.after.failed_alone
            if new_ones and self._misses_a_new_file(self.new_tests.runs[-1].output):
                new_ones = set()
            return self.after.passed & (new_ones | old_ones)
        tells = self.standing == "passes" and not self.after.wavers and self.new_tests.always_fails
        return {self.check.command} if tells and self.tests_the_old_code else set()

    @property
    def tests_the_old_code(self) -> bool:
        """Whether the check as a whole got as far as the old code, and did not just miss a file that is new."""
        if not (run := self.new_tests.last) or run.obstacle or ran_no_tests(run.output):
            return False
        named = re.findall(r"[\w.-]+", self.check.command)
        return self._new_files.isdisjoint(named) and not self._misses_a_new_file(run.output)

    def _misses_a_new_file(self, output: str) -> bool:
        lines = absences(output)
        missed = set(re.findall(r"[\w-]+", lines))
        return any(name in lines or name.partition(".")[0] in missed for name in self._new_files)

    @cached_property
    def _new_files(self) -> set[str]:
        """The names of the files that the change adds, and that the old code lacks even with the new tests."""
        added = set(self.inspection.added).difference(self.inspection.test_files) if self.inspection else ()
        return set(map(posixpath.basename, added))

    @cached_property
    def passes_by_its_tests(self) -> set[str]:
        """The tests, or else the whole check, that pass only because tests or their set-up changed."""
        if not (self.inspection and self.inspection.test_files and self.compares):
            return set()
        if self.by_test:
            return (self.after.passed & self.old_tests.failed) | (self.fixed - self.old_tests.passed)
        passes_anyway = self.old_tests.last and not self.old_tests.fails
        mended = self.before.fails and self.standing == "passes" and self.edited_test_files
        return {self.check.command} if mended and not passes_anyway else set()

    @property
    def edited_test_files(self) -> list[str]:
        """The changed test files that the old tree has too."""
        return sorted(set(self.inspection.test_files).difference(self.inspection.added)) if self.inspection else []


def _has_failing_tests(observed: Observation) -> bool:
    return bool(observed.tests and (observed.tests.failed or observed.tests.unloaded))


def _place(test: str) -> str:
    """Returns the file or package that a test's id starts with."""
    return test.partition("::")[0]
