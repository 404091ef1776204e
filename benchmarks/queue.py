"""A long queue on the real Codex: one branch for each goal, and the time and memory of each goal from first to last."""

import json
import re
from itertools import pairwise
from statistics import median
from time import monotonic

import psutil

from benchmarks.environment import MODEL, bench_machine
from benchmarks.meter import InvalidTrial, measure
from benchmarks.report import Findings, Target, table
from olympus.demo.script import Call, Move
from tests.support.machine import OLYMPUS
from tests.support.moves import approve, report, sh

GOALS, _GROUP = 100, 20
_MEASURES = ("Wall", "CPU", "Own memory")


def _move(call: Call) -> Move:
    name = re.findall(r"create (file-\d+)", call.text)[-1]
    if call.role == "vera":
        return approve()
    return report(f"Added {name}.") if f"wrote-{name}" in call.text else sh(f"echo wrote-{name} | tee {name}")


def run(rounds: int) -> Findings:
    names = [f"file-{number}" for number in range(GOALS)]
    with bench_machine("codex") as machine:
        machine.with_review()
        machine.model.move_for = _move
        lines = (json.dumps({"id": name, "goal": f"create {name}", "checks": [f"test -s {name}"]}) for name in names)
        machine.write({"goals.jsonl": "\n".join(lines)}, machine.root)
        adding = measure([*OLYMPUS, "queue", "add", "--file", "../goals.jsonl"], machine.project, machine.env).wall
        route = ["--harness", "codex", "--base-url", machine.model.url, "--model", MODEL]
        working = machine.spawn("queue", "run", "--solo", *route)
        own, marks = psutil.Process(working.pid), [(monotonic(), 0.0, 0, 0)]
        for line in working.stderr:
            if b"] complete: " in line:
                marks.append((monotonic(), sum(own.cpu_times()[:4]), own.memory_info().rss, own.num_fds()))
        working.communicate()
        if working.returncode:
            raise InvalidTrial(f"`queue run` exited with {working.returncode}.")
        branches = machine.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/heads/olympus").split()
        right = [name for name in branches if machine.sh(f"git diff --name-only main olympus/{name}") == f"{name}\n"]
        listing = median(measure([*OLYMPUS, "queue"], machine.project, machine.env).wall for _ in range(rounds))
    goals = [(b[0] - a[0], b[1] - a[1], b[2] / 2**20, b[3]) for a, b in pairwise(marks)]
    groups = [
        [median(column) for column in zip(*goals[at : at + _GROUP], strict=True)] for at in range(0, GOALS, _GROUP)
    ]
    rows = (
        [
            f"{at * _GROUP + 1} to {(at + 1) * _GROUP}",
            f"{wall:.2f} s",
            f"{cpu:.2f} s",
            f"{memory:.0f} MB",
            f"{files:.0f}",
        ]
        for at, (wall, cpu, memory, files) in enumerate(groups)
    )
    growth = [last / first for first, last in zip(groups[0], groups[-1], strict=True)]
    targets = [
        Target(
            f"Branches missing, surplus or wrong, of {GOALS}", len({*names, *branches}) - len({*names} & {*right}), 0
        ),
        *(Target(f"{what}, last {_GROUP} goals against first", growth[at], 1.2) for at, what in enumerate(_MEASURES)),
        Target(f"`queue add --file`, {GOALS} goals", adding * 1000, 1500, "ms"),
        Target(f"`queue`, {GOALS} finished goals", listing * 1000, 400, "ms"),
    ]
    return Findings([table(("Goals", *_MEASURES, "Open files"), rows)], targets)
