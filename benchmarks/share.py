"""What Olympus itself costs a task. The harness is left out; the journal, copies, gates, check and trace are real."""

import io
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.environment import bench_machine
from benchmarks.meter import InvalidTrial
from benchmarks.report import Findings, Target, table
from olympus.adapters.base import Observer, SessionSpec, ToolBegan, ToolFinished
from olympus.core.records import Usage
from olympus.demo.script import Script
from tests.support.fake_harness import FakeHarness, Session
from tests.support.machine import Machine
from tests.support.moves import delegate, finish, report, task

SIZES = (100, 1000)
ROUNDS_OF_KAEL = 30


class InstantWriters(FakeHarness):
    """Each writer writes the file that is named after its task, with no process for it."""

    def __init__(self, machine: Machine, tools_per_task: int = 1) -> None:
        super().__init__(machine)
        self.tools_per_task = tools_per_task

    async def open(self, spec: SessionSpec) -> Session:
        return (_InstantWriter if spec.role.codes else Session)(self, spec)

    def complete(self, script: Script) -> None:
        self.machine.configure("[limits]\nspawns = 100000\n")
        with redirect_stdout(io.StringIO()):
            ran = self.run(script, check="ls notes")
        if ran.code or len(ran["changed"]) != len(ran.tasks):
            raise InvalidTrial(f"The run did not deliver a file for each task: {ran['summary']}")


class _InstantWriter(Session):
    async def send(self, turn: str, text: str, observe: Observer, pictures: object = ()) -> str:
        name = next(line.removeprefix("Task: ") for line in text.splitlines() if line.startswith("Task: "))
        for number in range(self.fake_harness.tools_per_task):
            await observe(Usage(input_tokens=100, output_tokens=10))
            await observe(ToolBegan(str(number), "edit", f"{name}, part {number}"))
            await observe(ToolFinished(str(number), True, ""))
        file = Path(self.spec.sandbox.folder, _file_of(name))
        file.parent.mkdir(exist_ok=True)
        file.write_text(name)  # noqa: ASYNC240
        await observe(Usage(input_tokens=100, output_tokens=10))
        return report(f"wrote {name}").text


def _file_of(name: str) -> str:
    return f"notes/{name}.txt"


def scribe(number: int) -> dict[str, object]:
    return task(f"t{number:04}", write=[_file_of(f"t{number:04}")])


def one_batch(tasks: int) -> Script:
    return {"kael": [delegate(*map(scribe, range(tasks)), final=True)]}


def cpu_per_task(tasks: int) -> float:
    """In ms, over all threads of this process. Git's own time is not in it; starting git is."""
    with bench_machine() as machine:
        began = time.process_time()
        InstantWriters(machine).complete(one_batch(tasks))
        return (time.process_time() - began) * 1000 / tasks


def kaels_messages(rounds: int) -> list[int]:
    """The length of what he is sent after each round of one writer."""
    with bench_machine() as machine:
        scribes = InstantWriters(machine)
        scribes.complete({"kael": [*(delegate(scribe(number)) for number in range(rounds)), finish()]})
        return [len(heard.text) for heard in scribes.heard_by("kael")[1:]]


def run(rounds: int) -> Findings:
    lengths = kaels_messages(ROUNDS_OF_KAEL)  # First, since it also pays for the imports.
    few, many = costs = [cpu_per_task(size) for size in SIZES]
    targets = [Target(f"CPU per task, {size:,} tasks", cost, 10, "ms") for size, cost in zip(SIZES, costs, strict=True)]
    targets += [
        Target(f"CPU per task, {SIZES[1]:,} tasks against {SIZES[0]}", many / few, 1.25),
        Target(f"Message to Kael, round {ROUNDS_OF_KAEL} against round 1", lengths[-1] / lengths[0], 1.05),
    ]
    rows = [("1", lengths[0]), (ROUNDS_OF_KAEL, lengths[-1])]
    return Findings([table(("After round", "Characters sent to Kael"), rows)], targets)
