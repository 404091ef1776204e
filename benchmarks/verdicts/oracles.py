"""Which tests a runner itself fails, by a report of its own. Nothing here uses Olympus's hooks or readers.

Each function runs the suite and spells the failures as docs/test-runners.md says that ids are spelt.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

Shell = Callable[[str], str]
"""Runs a command in the project, and returns its standard output."""


class NoReport(Exception):
    """A fault made the suite run for ever, or out of memory."""


def pytest(shell: Shell) -> set[str]:
    report = ElementTree.fromstring(shell("python -m pytest --junitxml ../out.xml >/dev/null; cat ../out.xml"))
    failed = [case for case in report.iter("testcase") if {"failure", "error"} & {each.tag for each in case}]
    names = [(case.get("classname"), case.attrib["name"]) for case in failed]
    return {f"{_file(module)}::{name}" if module else _file(name) for module, name in names}


def _file(module: str) -> str:
    return f"{module.replace('.', '/')}.py"


def unittest(shell: Shell) -> set[str]:
    failed = set()
    for name in re.findall(r"^(?:FAIL|ERROR): \S+ \((\S+)\)", shell("make test 2>&1"), re.M):
        if module := name.partition("._FailedTest.")[2]:
            failed.add(_file(module))
        else:
            module, group, test = name.rsplit(".", 2)
            failed.add(f"{_file(module)}::{group}::{test}")
    return failed


def _numbered(results: Iterable[tuple[str, Sequence[str], bool]]) -> set[str]:
    failed, seen = set(), Counter[tuple[str, ...]]()
    for file, titles, fails in results:
        seen[file, *titles] += 1
        number = [f"…{seen[file, *titles]}"] * (seen[file, *titles] > 1)
        if fails:
            failed.add("::".join([file, *titles[:-1], *number, *titles[-1:]]))
    return failed


def _relative(shell: Shell) -> Callable[[str], str]:
    root = shell("pwd -P").rstrip("\n")
    return lambda path: os.path.relpath(Path(root, path), root)


def node_test(shell: Shell, files: str) -> set[str]:
    """For a suite without nested tests."""
    relative, report = _relative(shell), ElementTree.fromstring(shell(f"node --test --test-reporter=junit {files}"))
    cases = [(relative(case.attrib["file"]), case.attrib["name"], case) for case in report.iter("testcase")]
    return _numbered((file, [name] * (name != file), case.find("failure") is not None) for file, name, case in cases)


def mocha(shell: Shell) -> set[str]:
    """The spec reporter lists each failure with its titles, one to a line."""
    output = shell("node_modules/.bin/mocha spec -R spec 2>&1")
    if "Exception during run" in output:
        return {"spec/index.spec.js"}
    if not re.search(r"^  \d+ passing", output, re.M):
        raise NoReport
    listed = re.findall(r"^  \d+\) ((?:.*[^:\n]\n)*?.*):$", output.partition(" failing\n")[2], re.M)
    return {"::".join(["spec/index.spec.js", *map(str.strip, titles.split("\n"))]) for titles in listed}


def jest_json(shell: Shell, command: str) -> set[str]:
    relative, results = _relative(shell), []
    if not (report := shell(f"{command} --outputFile=../out.json >/dev/null; cat ../out.json && rm ../out.json")):
        raise NoReport
    for file in json.loads(report)["testResults"]:
        name, tests = relative(file["name"]), file["assertionResults"]
        results += [(name, [*test["ancestorTitles"], test["title"]], test["status"] == "failed") for test in tests]
        results += [] if tests else [(name, [], file["status"] == "failed")]
    return _numbered(results)


def go(shell: Shell) -> set[str]:
    failed, names = set(), []
    for line in shell("go test ./... 2>&1").splitlines():
        if test := re.match(r" *--- FAIL: (\S+)", line):
            names.append(test[1])
        elif package := re.match(r"FAIL\t(\S+)", line):
            failed |= {f"{package[1]}::{name}" for name in names} or {package[1]}
            names = []
    return failed


def cargo(shell: Shell) -> set[str]:
    """For a package whose items have at most one example each."""
    failed, file = set(), ""
    for line in shell("cargo test --no-fail-fast 2>&1").splitlines():
        if running := re.match(r" +Running (?:unittests )?(\S+)", line):
            file = running[1]
        elif example := re.match(r"test (\S+) - (\S+) \(line \d+\) \.\.\. FAILED", line):
            failed.add(f"{example[1]}::example 1::{example[2]}")
        elif test := re.match(r"test (\S+) \.\.\. FAILED", line):
            failed.add(f"{file}::{test[1]}")
        elif package := re.match(r"error: could not compile `(\S+)`", line):
            failed.add(package[1])
    return failed
