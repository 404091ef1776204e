"""What a warm task costs more over SSH on loopback than on this machine.

Each run is a chain of writers on the real Codex and a scripted model that answers at once. A task's time runs from
its first model request to the next task's, so it covers the turn, reading the change back, the merge, and the reset
of a copy to the new tree. The first task of a run is left out, since it is not warm.
"""

import io
from contextlib import closing, redirect_stdout
from itertools import pairwise
from statistics import median

from benchmarks.environment import bench_machine
from benchmarks.meter import InvalidTrial
from benchmarks.report import Findings, Target, table
from tests.support.machine import Machine
from tests.support.moves import delegate, does, task
from tests.support.sshd import Server

TASKS = 6
REMOTE = '[hosts.box]\nsend_env = ["OLYMPUS_API_KEY"]\n[roles.kovan]\nhost = "box"\n'


def task_times(machine: Machine, config: str, tasks: int, label: str) -> list[float]:
    names = [f"step{number}" for number in range(tasks + 2)]
    script = {name: does(f"echo {label}-{name} > word.txt") for name in names}
    chain = (task(name, after=names[max(index - 1, 0) : index]) for index, name in enumerate(names))
    machine.configure(config)
    with redirect_stdout(io.StringIO()):
        ran = machine.run(script | {"kael": [delegate(*chain, final=True)]}, check=f"grep -q {label} word.txt")
    if ran.code:
        raise InvalidTrial(f"The run failed.\n{ran.out}{ran.err}")
    starts = [machine.model.calls_by(name)[0].at for name in names[1:]]
    return [(later - earlier) * 1000 for earlier, later in pairwise(starts)]


def run(rounds: int) -> Findings:
    times: dict[str, list[float]] = {"local": [], "remote": []}
    with bench_machine("codex") as machine, closing(Server(machine.root / "far", machine.root / "programs")) as server:
        server.introduce(machine.home)
        for number in range(rounds):
            for side, config in (("local", ""), ("remote", REMOTE)):
                times[side] += task_times(machine, config, TASKS, f"{side}{number}")
    rows = ([side, f"{median(each):.0f} ms", f"{min(each):.0f} to {max(each):.0f} ms"] for side, each in times.items())
    added = Target("Added to a warm task by SSH", median(times["remote"]) - median(times["local"]), 300, "ms")
    return Findings([table(("A warm task", "Median", "Range"), rows)], [added])
