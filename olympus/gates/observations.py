"""What one check has shown on one tree, over all its runs there."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from olympus.core import events as ev
from olympus.core.records import Check
from olympus.core.state import State
from olympus.core.suites import SuiteResult


class Observation:
    """The runs of one check on one tree. A test that both passed and failed is only `flaky`."""

    def __init__(self, runs: Sequence[ev.CheckRan], *, outdated: bool = False) -> None:
        self.runs, self.whole = runs, [run for run in runs if not run.only]
        self.last = self.whole[-1] if self.whole else None
        """The latest run of the whole check."""
        self.due = outdated or not self.whole
        """Whether the whole check has yet to run. An outdated result still stands until then."""
        self.outdated = outdated
        self.tests: SuiteResult | None = self.last.tests if self.last else None

    @property
    def fails(self) -> bool:
        return bool(self.last and self.last.verdict == "fail")

    @property
    def obstacle(self) -> str | None:
        return self.last.obstacle if self.last else None

    @property
    def always_fails(self) -> bool:
        """Whether the whole check has run at least twice, and failed each time."""
        return len(self.whole) > 1 and all(run.verdict == "fail" for run in self.whole)

    @property
    def wavers(self) -> bool:
        """Whether the whole check has both passed and failed."""
        return len({run.verdict for run in self.whole}) > 1

    @property
    def only_cached(self) -> bool:
        return all(run.cached for run in self.whole)

    @cached_property
    def passed(self) -> set[str]:
        return self._counts[0].keys() - self._counts[1].keys()

    @cached_property
    def failed(self) -> set[str]:
        return self._counts[1].keys() - self._counts[0].keys()

    @cached_property
    def flaky(self) -> set[str]:
        return self._counts[0].keys() & self._counts[1].keys()

    @cached_property
    def failed_twice(self) -> set[str]:
        return {test for test in self.failed if self._counts[1][test] > 1}

    @cached_property
    def ran(self) -> set[str]:
        return self._counts[0].keys() | self._counts[1].keys()

    @property
    def unloaded(self) -> set[str]:
        return set(self.tests.unloaded if self.tests else ())

    def times_asked(self, tests: Iterable[str], files: Iterable[str] = ()) -> int:
        """Returns how many partial runs were asked for all of these."""
        tests, files = set(tests), set(files)
        return sum(tests <= set(run.only.tests) and files <= set(run.only.files) for run in self.runs if run.only)

    @cached_property
    def _counts(self) -> tuple[Counter[str], Counter[str]]:
        """How often each test passed, and failed. A test can act otherwise alone, so two whole runs overrule that."""
        passes, failures = Counter[str](), Counter[str]()
        for tests in (run.tests for run in self.whole if run.tests):
            passes.update(tests.passed)
            failures.update(tests.failed)
        for tests in (run.tests for run in self.runs if run.only and run.tests):
            for counts, names in ((passes, tests.passed), (failures, tests.failed)):
                counts.update(name for name in names if name not in self._settled)
        return passes, failures

    @cached_property
    def _settled(self) -> set[str]:
        seen = Counter(name for run in self.whole if run.tests for name in (*run.tests.passed, *run.tests.failed))
        return {name for name, count in seen.items() if count > 1}


def observe(state: State, check: Check, tree: str | None) -> Observation:
    """Returns what is known of a check on a tree."""
    key = (*check.key, tree or "")
    runs = state.verification.results.get(key, [])
    if not (current := runs[state.verification.outdated.get(key, 0) :]):
        return Observation(runs, outdated=bool(runs))
    # What an earlier run found is dropped as soon as this one finds otherwise.
    own = next((run for run in current if not run.cached and not run.only), None)
    return Observation([run for run in current if not (run.cached and own and _gist(run) != _gist(own))])


def _gist(run: ev.CheckRan) -> tuple[object, ...]:
    return run.verdict, run.tests and (set(run.tests.passed), set(run.tests.failed))
