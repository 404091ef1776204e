"""Reads the events of `go test -json`."""

import json
import re
from collections import defaultdict

from olympus.runners.tally import Status, Tally

_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def read(report: bytes, tally: Tally) -> None:
    running: defaultdict[str, dict[str, None]] = defaultdict(dict)
    summed_up, silent = set(), False
    for line in report.decode(errors="replace").split("\n")[:-1]:
        if unbuilt := re.fullmatch(r"FAIL\t(\S+) \[\w+ failed\]", line):  # Before Go 1.24.
            tally.add_unloaded(unbuilt[1])
        if not line.startswith("{"):
            continue
        event = json.loads(line)
        action, package, test = event["Action"], event.get("Package"), event.get("Test")
        if test and not test.startswith("Benchmark"):
            if action == "run":
                running[package][test] = None
            elif action in _STATUSES and test in running[package]:
                del running[package][test]
                tally.add(_STATUSES[action], package, test)
        elif action == "output":
            summed_up.add(package)
        elif not test and action in ("pass", "fail") and package not in summed_up:
            if package in running:
                tally.complete = False  # A panic ends the package's program.
            elif action == "fail":
                tally.add_unloaded(package)
            silent |= action == "pass"
    for package, tests in running.items():
        for test in tests:
            tally.add("failed", package, test)
            tally.complete = False
    # A TestMain may well return without running its tests, but not that of every package.
    tally.complete &= bool(running or summed_up) or not silent
