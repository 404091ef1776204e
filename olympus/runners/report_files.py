"""Reads the files that a command wrote in the project: JUnit's, from any runner, and ctest's logs."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from olympus.runners.tally import ALTERED, Status, Tally

# Where Maven and Gradle put a module's reports.
_MODULE = re.compile(r"(?:(.*)/)?(?:target/(?:surefire|failsafe)-reports|build/test-results)/")


def read_junit(files: Mapping[str, bytes], tally: Tally, *, command_failed: bool) -> None:
    if not files:
        return
    # A runner whose results were read directly may write a JUnit file as well.
    stems = [posixpath.splitext(place)[0] for place in tally.unloaded]
    known = set(map(_last_word, (*tally.statuses, *tally.unloaded, *stems)))
    for path, content in files.items():
        try:
            cases = list(_cases(content))
        except (SyntaxError, ValueError, LookupError):
            tally.complete &= b"<testsuite" not in content
            continue
        found = _MODULE.match(posixpath.normpath(path))
        if not found and sum(_last_word(name) in known for _, _, name in cases) * 2 > len(cases):
            continue
        module = found and found[1]
        seen: Counter[tuple[str, str]] = Counter()
        for status, group, name in cases:
            # Tests that share a name are numbered, so that one which failed before hides no other.
            seen[group, name] += 1
            number = f"{ALTERED}{seen[group, name]}" if seen[group, name] > 1 else ""
            place = f"{module}/{group}" if module else group
            tally.add(status, place, number, name) if status else tally.add_unloaded(place)
        if command_failed and module:
            tally.complete = False  # The modules that depend on a failed one are not tested.
    if command_failed and not known and tally.statuses and "failed" not in tally.statuses.values():
        tally.complete = False  # Nothing in the files explains the failure, so one may be missing.


def _cases(content: bytes) -> Iterator[tuple[Status | None, str, str]]:
    """Yields each case's status, class and name. A class that could not be loaded has no status."""
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    try:
        suites = JUnitXml.fromstring(content)
    except JUnitXmlError:
        return
    for suite in suites:
        for case in suite:
            group, name = case.classname or suite.name or "", case.name or ""
            if not all(isinstance(result, Skipped) for result in case.result):
                yield (None if name in ("", group, "initializationError") and case.is_error else "failed"), group, name
            else:
                yield ("skipped" if case.result else "passed"), group, name


def _last_word(name: str) -> str:
    return "".join(re.findall(r"\w+", name[-100:])[-1:])


def read_ctest(files: Mapping[str, bytes], tally: Tally) -> None:
    """ctest writes these however it is started. The main log calls a test passed that was skipped or never began."""
    for path, content in files.items():
        folder, name = posixpath.split(path)
        if not (log := re.fullmatch(r"LastTest(_.*)?\.log", name)):
            continue
        tests = re.findall(
            r"^\d+/(\d+) Testing: (.*)\n\d+/\1 Test: \2\nCommand: ", content.decode(errors="replace"), re.M
        )
        statuses: dict[str, Status] = {test: "passed" for _, test in tests}
        lists: dict[str, Status] = {"Disabled": "skipped", "Failed": "failed"}
        for word, status in lists.items():
            listed = files.get(f"{folder}/LastTests{word}{log[1] or ''}.log", b"").decode(errors="replace")
            statuses |= dict.fromkeys(re.findall(r"^\d+:(.*)", listed, re.M), status)
        for test, status in statuses.items():
            tally.add(status, posixpath.normpath(f"{folder}/../.."), test)
        if tests and "failed" in statuses.values() and len(statuses) < int(tests[0][0]):
            tally.complete = False
