"""What a run of a test suite showed, test by test, and how to ask for a part of a suite."""

from olympus.core.schema import Schema


class SuiteResult(Schema):
    """The tests that one command reported. A test has the same id on every tree and in every selection."""

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    """Those that ran and failed. A test that is reported twice is here if it failed once."""
    skipped: tuple[str, ...] = ()
    """Those that were skipped, or marked as expected to fail."""
    unloaded: tuple[str, ...] = ()
    """Files or packages that could not be imported or compiled, so that their tests never ran."""
    complete: bool = True
    """False where a runner stopped early: at a first failure, at an error in loading, or by a crash."""


class Selection(Schema):
    """The tests that a run must include. A runner that cannot select them runs more, and never fewer."""

    tests: tuple[str, ...] = ()
    """Ids. Those that the tree does not have are passed over."""
    files: tuple[str, ...] = ()
    """Paths from the project root, whose tests are all wanted. Some may be missing, or hold no tests."""
