"""Kills a run at a point, resumes it, and expects what an undisturbed run gives.

By default a sample, which the commit that is checked out seeds, so each commit tries other points and a failure can
be repeated. CRASH_POINTS=all tries every point, and CRASH_POINTS=3,40 those that it lists.
"""

import json
import os
import random
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from olympus.demo.server import ScriptedModel
from tests.support.machine import Machine, eventually
from tests.support.moves import delegate, report, sh, task

CRASHING = str(Path(__file__).parents[1] / "support/crashing.py")
FILES = {"one": "word.txt", "two": "new/two.txt", "three": "other.txt"}

pytestmark = pytest.mark.slow


def answer(call):
    """Goes by what it is told, as a model does. It looks before it acts only if it is warned to."""
    if call.role == "kael" and "one (kovan) ended done" in call.text:
        return delegate(task("two", write=["new"], continues="one"), task("three", write=["other.txt"]), final=True)
    if call.role == "kael":
        return delegate(task("look", "veyra"), task("one", after=["look"]))
    if call.role == "veyra" or call.messages[-1].get("type") == "function_call_output":
        return report(f"{call.task} is done")
    effect = f"mkdir -p new; echo {call.task} >> {FILES[call.task]}"
    return sh(
        f"grep -q {call.task} {FILES[call.task]} || {{ {effect}; }}" if "cut off" in str(call.messages[-1]) else effect
    )


def crash(machine, point):
    def move_for(call):
        machine.model.calls.append(call)
        return answer(call)

    machine.model.move_for = move_for
    argv = [sys.executable, CRASHING, str(point), *machine.arguments({}, check="cat new/two.txt")]
    return subprocess.run(argv, cwd=machine.project, env=machine.env, capture_output=True, text=True)


@contextmanager
def new_machine(programs):
    with (
        TemporaryDirectory(dir="/var/tmp", prefix="olympus-test-") as root,
        ScriptedModel() as model,
        closing(Machine(Path(root).resolve(), model, programs)) as made,
    ):
        yield made


def chosen_points(names):
    """Returns the numbers of the points to try, given the name of each."""
    if wanted := os.environ.get("CRASH_POINTS"):
        return range(len(names)) if wanted == "all" else list(map(int, wanted.split(",")))
    commit = subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, capture_output=True).stdout
    dice, delivery = random.Random(commit), names.index("before DeliveryStarted")
    return sorted([*dice.sample(range(delivery), 6), *dice.sample(range(delivery, len(names)), 3)])


@pytest.mark.timeout(3600)
def test_a_killed_run_resumes_to_the_same_tree(machine, programs, subtests):
    names = json.loads(crash(machine, -1).stderr.splitlines()[-1])
    for point in chosen_points(names):
        with subtests.test(point=point, name=names[point]), new_machine(programs) as fresh:
            kill_and_resume(fresh, point)


def kill_and_resume(machine, point):
    killed = crash(machine, point)
    print(killed.stderr)
    assert killed.returncode == -9
    eventually(lambda: not machine.processes(), seconds=10)
    if point == 0:
        assert "no runs yet" in machine.resume().err and not machine.model.calls
        return
    finished = {name for name, task in machine.olympus("show", "--json").tasks.items() if task["status"] == "done"}
    machine.model.calls.clear()
    ran = machine.resume()
    assert ran.ending == (0, "complete", None) and ran.rules == []
    assert [machine.read(name) for name in FILES.values()] == ["wrong\none\n", "two\n", "untouched\nthree\n"]
    assert machine.sh("git status --porcelain --ignored") == " M other.txt\n M word.txt\n?? new/\n"
    assert not finished & {call.task for call in machine.model.calls}
    assert ran.tasks["one"]["session"] == ran.tasks["two"]["session"]
    assert machine.olympus("undo").code == 0 and machine.sh("git status --porcelain --ignored") == ""


def test_a_reply_that_the_journal_missed_is_read_back(machine):
    assert crash(machine, "before Proposed").returncode == -9
    assert machine.resume().code == 0 and len(machine.model.calls_by("kael")) == 2
