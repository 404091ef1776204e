"""A user's own commands in any order: run, kill, resume, apply, undo, gc, edit and switch branch.

Each run writes a file of its own, and the user edits only `notes.txt`. So the test can keep its own account of what
the checkout must hold, and compares that with the files after every command.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from olympus.demo.server import ScriptedModel
from tests.support.machine import Machine, eventually
from tests.support.moves import delegate, finish, report, sh, task

CRASHING = str(Path(__file__).parents[1] / "support/crashing.py")
# Before the writer's work is in the journal, while it is checked, and on both sides of the write.
KILL_POINTS = ["before TaskEnded", "before Verified", "after DeliveryStarted", "before Delivered"]
PICK = st.integers(0, 99)


@dataclass
class Run:
    id: str
    file: str
    passes: bool
    branch: str
    finished: bool = False
    cut_off: bool = False
    """Whether a delivery was begun and never recorded as done."""
    written: bool = False
    recorded: int = 0
    """How many deliveries `undo` could take back."""


def answer(call):
    if call.role == "kael":
        name = call.text.partition("write ")[2].partition(" please")[0]
        return (
            finish("failed") if "cannot be completed" in call.text else delegate(task(name, write=[name]), final=True)
        )
    if call.role == "vera":
        return report(verdict="approve")
    done = call.messages[-1].get("type") == "function_call_output"
    return report() if done else sh(f"echo {call.task} > {call.task}")


class UserCommands(RuleBasedStateMachine):
    def __init__(self, programs, seen):
        super().__init__()
        self.root, self.model = tempfile.TemporaryDirectory(dir="/var/tmp"), ScriptedModel().__enter__()
        self.model.move_for = answer
        self.machine, self.seen = Machine(Path(self.root.name).resolve(), self.model, programs), seen
        self.machine.commit({"notes.txt": ""})
        self.machine.sh("git branch other")
        self.runs, self.notes, self.branch = [], "", "main"

    def teardown(self):
        self.machine.close()
        self.model.__exit__(None, None, None)
        self.root.cleanup()

    def pick(self, number):
        return self.runs[number % len(self.runs)]

    def olympus(self, *arguments):
        ran = self.machine.olympus(*arguments)
        assert "fault in Olympus" not in ran.out + ran.err and "Traceback" not in ran.err
        self.seen[arguments[0], ran.code] += 1
        return ran

    def begin(self, passes):
        name = f"file{len(self.runs)}"
        check = f"grep {name} {name}" if passes else f"grep never {name}"
        return Run("", name, passes, self.branch), self.machine.arguments({}, goal=f"write {name} please", check=check)

    @rule(passes=st.booleans())
    def run(self, passes):
        run, arguments = self.begin(passes)
        ran = self.olympus(*arguments)
        assert (ran.code == 0) == passes == ran["delivered"]
        run.id, run.finished, run.written, run.recorded = ran["run"], passes, passes, int(passes)
        self.runs.append(run)

    @rule(point=st.sampled_from(KILL_POINTS))
    def kill(self, point):
        run, arguments = self.begin(passes=True)
        argv = [sys.executable, CRASHING, point, *arguments]
        assert subprocess.run(argv, cwd=self.machine.project, env=self.machine.env).returncode == -9
        run.id = json.loads(self.olympus("runs", "--json").out)[0]["run"]
        run.cut_off, run.written = "Deliver" in point, point == "before Delivered"
        self.runs.append(run)

    @precondition(lambda self: self.runs)
    @rule(number=PICK)
    def resume(self, number):
        run = self.pick(number)
        ran = self.olympus("resume", run.id, "--json")
        if run.finished:
            assert ran.code == 0
        elif ran["status"] == "complete":
            assert run.passes
            run.recorded += not run.written or run.cut_off
            run.finished, run.written, run.cut_off = True, True, False
        else:
            # Only a failing check, another branch or work that is already there keeps a run from completing.
            assert not run.passes or run.branch != self.branch or run.written

    @precondition(lambda self: self.runs)
    @rule(number=PICK)
    def apply(self, number):
        run = self.pick(number)
        if self.olympus("apply", run.id).code:
            assert run.written
        run.recorded += not run.written or run.cut_off
        run.written, run.cut_off = True, False

    @precondition(lambda self: self.runs)
    @rule(number=PICK)
    def undo(self, number):
        run = self.pick(number)
        possible = run.recorded + run.cut_off
        assert (self.olympus("undo", run.id).code == 0) == bool(possible)
        if possible:
            run.written, run.cut_off, run.recorded = False, False, possible - 1

    @precondition(lambda self: self.runs)
    @rule()
    def gc(self):
        assert self.olympus("gc").code == 0

    @rule()
    def edit(self):
        self.notes += "a line of the user's\n"
        self.machine.write({"notes.txt": self.notes})

    @rule()
    def switch_branch(self):
        self.branch = "other" if self.branch == "main" else "main"
        self.machine.sh(f"git switch --quiet {self.branch}")

    @invariant()
    def the_checkout_holds_the_users_edits_and_just_the_work_that_was_written(self):
        found = {path.name: path.read_text() for path in self.machine.project.iterdir() if path.is_file()}
        work = {run.file: f"{run.file}\n" for run in self.runs if run.written}
        assert found == {"word.txt": "wrong\n", "other.txt": "untouched\n", "notes.txt": self.notes} | work

    @invariant()
    def nothing_is_left_running(self):
        eventually(lambda: not self.machine.processes(), seconds=10)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_order_of_commands_loses_an_edit_or_a_runs_work(programs):
    seen = Counter()
    run_state_machine_as_test(
        lambda: UserCommands(programs, seen),
        settings=settings(max_examples=10, stateful_step_count=14, phases=[Phase.generate]),
    )
    print(seen)
    assert all(seen[command, 0] for command in ("run", "resume", "apply", "undo", "gc"))
