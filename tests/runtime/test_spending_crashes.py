"""A run with attempts and a ladder is killed between its steps, and resumes to the same result."""

import subprocess
import sys

import pytest

from tests.runtime.test_crashes import CRASHING
from tests.support.machine import eventually
from tests.support.moves import FIX, approve, reject, report, sh

WORK = {"one": "echo nearly > word.txt", "two": FIX, "large": "echo too > other.txt"}


def answer(call):
    """Only the second attempt passes the check, and the reviewer sends it up the ladder."""
    if call.role == "vera":
        return approve() if "+too" in call.text else reject("other.txt was forgotten", "grep -q too other.txt")
    return report() if call.messages[-1].get("type") == "function_call_output" else sh(WORK[call.body["model"]])


@pytest.mark.slow
@pytest.mark.parametrize("point", ["before Chosen", "after ReviewOrdered", "after Unverified"])
def test_a_kill_changes_neither_the_choice_nor_the_ladder(machine, point):
    machine.with_review()
    machine.model.move_for = answer
    arguments = machine.arguments({}, "--attempt", "one", "--attempt", "two", "--escalate", "large")
    killed = subprocess.run([sys.executable, CRASHING, point, *arguments], cwd=machine.project, env=machine.env)
    assert killed.returncode == -9
    eventually(lambda: not machine.processes())
    ran = machine.resume()
    assert ran.code == 0 and (machine.read(), machine.read("other.txt")) == ("right\n", "too\n")
    assert [each["model"] for each in ran["tasks"] if each["role"] == "kovan"] == ["one", "two", "large"]
    assert [each["chosen"] for each in ran["attempts"]] == [False, True] and machine.olympus(
        "trace", "--verify"
    ).code == 0
