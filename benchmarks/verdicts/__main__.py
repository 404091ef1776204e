"""Compares the tests that `olympus verify` names with those that the runner itself fails, on real projects.

Prints the table of docs/test-runners.md, and exits 1 if any verdict was wrong.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from benchmarks.environment import bench_machine
from benchmarks.report import table
from benchmarks.verdicts import edits
from benchmarks.verdicts.oracles import NoReport
from benchmarks.verdicts.projects import PROJECTS, Project
from tests.support import tools
from tests.support.machine import OLYMPUS, Machine

_IGNORED = "node_modules\ntarget\n__pycache__\n"
_LONGEST_FIRST_RUN, _LONGEST_SUITE = 900, 40
_MOST_MEMORY = 4_096_000_000
_COLUMNS = ("Faults", "Named exactly", "Harmless edits", "False alarms", "Repairs", "Credited exactly", "Passed over")


class Trials:
    """The edits of one project, each judged by the runner and by Olympus."""

    def __init__(self, project: Project, machine: Machine) -> None:
        self._project, self._machine = project, machine
        self.counts = Counter[str]()
        self._seconds = _LONGEST_FIRST_RUN
        self._failed_before = self._failures()
        self._seconds = _LONGEST_SUITE

    def _shell(self, command: str) -> str:
        argv = ["timeout", "--signal=KILL", str(self._seconds), "sh", "-c", command]
        machine = self._machine
        done = subprocess.run(argv, cwd=machine.project, env=machine.env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode in (-9, 137):
            raise NoReport
        return done.stdout.decode(errors="replace")

    def _failures(self) -> set[str]:
        return self._project.oracle(self._shell)

    @contextmanager
    def _applied(self, edit: edits.Edit) -> Iterator[None]:
        edit[0].write_text(edit[1])
        try:
            yield
        finally:
            self._machine.sh("git checkout -q . && git clean -qf")

    def _agrees(self, failed: set[str]) -> bool:
        """Whether Olympus says of the working tree what follows from the runner's failures."""
        machine, before = self._machine, self._failed_before
        argv = [*OLYMPUS, "verify", "--no-review", "--json"]
        done = subprocess.run(argv, cwd=machine.project, env=machine.env, capture_output=True, text=True)
        lists = [check["tests"] or {} for check in json.loads(done.stdout or "{}").get("checks", ())]
        expected = {"broken": failed - before, "still_failing": failed & before, "gone": set(), "flaky": set()}
        if not expected["broken"]:  # After a new failure, a runner may not reach the tests that failed before.
            expected["fixed"] = before - failed
        named = {kind: {test for each in lists for test in each.get(kind, ())} for kind in expected}
        if named == expected and done.returncode == bool(expected["broken"]) and len(lists) == 1:
            return True
        wrong = {kind: sorted(named[kind] ^ tests)[:5] for kind, tests in expected.items() if named[kind] != tests}
        print(f"{self._project.runner}: exit {done.returncode}, differing in {wrong}", file=sys.stderr)
        print(machine.sh("git diff -U0"), done.stdout[-1500:], done.stderr[-500:], file=sys.stderr, flush=True)
        return False

    def seed_faults(self, random: Random, wanted: int) -> list[tuple[int, edits.Edit]]:
        """Returns the faults that were tried, each with the number of tests that it failed."""
        files = sorted(self._machine.project.glob(self._project.sources))
        tried: list[tuple[int, edits.Edit]] = []
        for edit in edits.faults([file for file in files if "_test" not in file.name], random):
            if len(tried) == wanted:
                break
            with self._applied(edit):
                try:
                    failed = self._failures()
                except NoReport:
                    failed = set()
                if failed <= self._failed_before:
                    self.counts["Passed over"] += 1
                    continue
                self.counts.update({"Faults": 1, "Named exactly": int(self._agrees(failed))})
                tried.append((len(failed) if all("::" in test for test in failed) else sys.maxsize, edit))
        return tried

    def edit_harmlessly(self, source: Path, which: slice) -> None:
        for edit in list(edits.harmless(source, self._machine.project / self._project.test_file))[which]:
            with self._applied(edit):
                self.counts.update({"Harmless edits": 1, "False alarms": 1 - self._agrees(self._failed_before)})

    def run(self, random: Random, faults: int) -> None:
        """The last third of the faults and two harmless edits are made where some tests fail already."""
        tried = self.seed_faults(random, faults - faults // 3)
        file, faulty = min(tried, key=lambda each: each[0])[1]
        self.edit_harmlessly(file, slice(0, None, 2))
        sound, failed_at_first = file.read_text(), self._failed_before
        self._machine.commit({file.relative_to(self._machine.project): faulty})
        self._failed_before = self._failures()
        self.seed_faults(random, faults // 3)
        self.edit_harmlessly(file, slice(1, None, 2))
        with self._applied((file, sound)):
            self.counts.update({"Repairs": 1, "Credited exactly": int(self._agrees(failed_at_first))})


def _measure(project: Project, seed: int) -> Counter[str]:
    for name in project.tools:
        if not tools.is_installed(name):
            tools.install(name)
    with bench_machine(*project.tools) as machine:
        python, cargo = Path(sys.executable).parent, Path(shutil.which("cargo") or "/usr/bin/cargo").parent
        machine.sh("git rm -q word.txt other.txt")
        path = os.pathsep.join([str(python), machine.env["PATH"], str(cargo)])
        subprocess.run(project.fetch, shell=True, cwd=machine.project, env=os.environ | {"PATH": path}, check=True)
        machine.env |= {"PATH": path, "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
        machine.env |= {"GOPROXY": "off", "npm_config_update_notifier": "false", "PYTHONDONTWRITEBYTECODE": "1"}
        machine.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Those of our own tests.
        checks = {".olympus/config.toml": f"checks = {json.dumps([project.check])}\n"} if project.check else {}
        machine.write({".config/go/telemetry/mode": "off"}, machine.home)
        machine.commit({".gitignore": _IGNORED, **project.added, **checks})
        trials = Trials(project, machine)
        trials.run(Random(f"{seed} {project.runner}"), project.faults)
        return trials.counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("runners", nargs="*", metavar="RUNNER", help="only the projects with these runners")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chosen = [project for project in PROJECTS if project.runner in (arguments.runners or [project.runner])]
    if not chosen:
        parser.error(f"the runners are {', '.join(each.runner for each in PROJECTS)}")
    # A fault can make a suite take all the memory that there is.
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    print(table(("Project", "Runner", *_COLUMNS), ()), flush=True)
    total = Counter[str]()
    for project in chosen:
        counts = _measure(project, arguments.seed)
        total += counts
        print(f"| {project.name} | {project.runner} | {' | '.join(str(counts[c]) for c in _COLUMNS)} |", flush=True)
    print(f"| All | | {' | '.join(str(total[column]) for column in _COLUMNS)} |")
    missed = total["Faults"] + total["Repairs"] - total["Named exactly"] - total["Credited exactly"]
    return int(bool(missed or total["False alarms"]))


if __name__ == "__main__":
    sys.exit(main())
