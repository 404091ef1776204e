"""Gathers what the runners in one command reported, and gives each test a stable id."""

import hashlib
import posixpath
import re
from dataclasses import dataclass, field
from typing import Literal

from olympus.core.suites import SuiteResult

Status = Literal["skipped", "passed", "failed"]
SEPARATOR = "::"
"""Between the parts of an id. The first part is the file or package, and the last is the test's own name."""
ALTERED = "…"
"""Stands in an id for whatever was taken out of the name that the runner knows the test by."""

_LONGEST = 400
_WEIGHT = {None: 0, "skipped": 1, "passed": 2, "failed": 3}


@dataclass
class Tally:
    """The results so far."""

    root: str
    """The project's folder, as the command saw it."""
    complete: bool = True
    statuses: dict[str, Status] = field(default_factory=dict)
    unloaded: set[str] = field(default_factory=set)

    def add(self, status: Status, *parts: str) -> None:
        test = self._id(SEPARATOR.join(filter(None, parts)))
        if _WEIGHT[status] > _WEIGHT[self.statuses.get(test)]:
            self.statuses[test] = status

    def add_unloaded(self, name: str) -> None:
        self.unloaded.add(self._id(name))

    def relative(self, path: str) -> str:
        """Returns an absolute path as one from the project's root."""
        return posixpath.relpath(posixpath.join(self.root, path), self.root)

    def result(self) -> SuiteResult:
        def those(wanted: Status) -> tuple[str, ...]:
            return tuple(sorted(test for test, status in self.statuses.items() if status == wanted))

        return SuiteResult(
            passed=those("passed"),
            failed=those("failed"),
            skipped=those("skipped"),
            unloaded=tuple(sorted(self.unloaded)),
            complete=self.complete,
        )

    def _id(self, name: str) -> str:
        # A test that is named after its data file would otherwise have another id in each copy.
        if self.root in name:
            name = re.sub(rf"(?<![\w.-]){re.escape(self.root)}(?![\w.-])", ALTERED, name)
        if not name.isprintable():
            name = "".join(each if each.isprintable() else f"{ALTERED}{ord(each):x}" for each in name)
        if len(name) <= _LONGEST:
            return name
        digest = hashlib.sha256(name.encode()).hexdigest()[:12]
        return f"{name[:250]}{ALTERED}{digest}{ALTERED}{name[-120:]}"
