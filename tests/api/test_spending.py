"""`solo`, `escalate` and `attempts` work through every interface that takes the flags of a run."""

import json
import os
from unittest import mock

import pytest
from mcp import Client, StdioServerParameters

import olympus
from olympus.queue.goals import make_goal
from tests.support.machine import OLYMPUS
from tests.support.moves import CHECK, FIX, GOAL, delegate, does, finish, task

WRONG = does("echo nearly > word.txt")
# Neither attempt holds, so one run needs both settings.
SCRIPT = {"attempt.1": WRONG, "attempt.2": WRONG, "repair.1": does(FIX)}
FLAGS = ("--attempt", "model=one", "--attempt", "model=two,effort=low", "--escalate", "large")
OPTIONS = {"attempts": ["model=one", "model=two,effort=low"], "escalate": ["large"]}


def route(machine, script=SCRIPT):
    return machine.arguments(script)[3:]


def asked(machine):
    return sorted({call.body["model"] for call in machine.model.calls})


@pytest.mark.slow
async def test_the_python_api(machine):
    machine.model.load(SCRIPT)
    with mock.patch.dict(os.environ, machine.env, clear=True):
        where = {"directory": machine.project, "harness": "codex", "base_url": machine.model.url, "model": "own"}
        outcome = await olympus.run(GOAL, checks=[CHECK], **where, **OPTIONS)
    assert outcome.status == "complete" and asked(machine) == ["large", "one", "two"]
    assert [(each.model, each.chosen) for each in outcome.attempts] == [("one", True), ("two", False)]


@pytest.mark.slow
async def test_mcp(machine):
    words = [*OLYMPUS[1:], "mcp", *route(machine), *FLAGS]
    async with Client(
        StdioServerParameters(command=OLYMPUS[0], args=words, env=machine.env, cwd=machine.project)
    ) as host:
        outcome = (await host.call_tool("start", {"goal": GOAL})).structured_content
        while outcome["status"] == "running":
            outcome = (await host.call_tool("status", {"run": outcome["run"], "wait_seconds": 20})).structured_content
    assert (outcome["status"], len(outcome["attempts"]), asked(machine)) == ("complete", 2, ["large", "one", "two"])


def test_an_mcp_recipe_keeps_the_flags(machine):
    recipe = json.loads(machine.olympus("mcp", "--recipe", "opencode", "--solo", *FLAGS).out)
    words = " ".join(recipe["mcp"]["olympus"]["command"])
    assert all(part in words for part in ("--solo", "--escalate large", "--attempt model=one --attempt model=two"))


@pytest.mark.slow
def test_a_chat_without_kael_still_knows_its_earlier_goal(machine):
    script = {"solo": [*does(FIX), *does("echo too > other.txt")]}
    ran = machine.olympus("chat", "--json", "--solo", *route(machine, script), stdin=f"{GOAL}\nnow the other one\n")
    assert (ran.code, machine.read(), machine.read("other.txt")) == (0, "right\n", "too\n")
    assert {call.role for call in machine.model.calls} == {"kovan"} and GOAL in machine.model.calls[-1].text


@pytest.mark.slow
def test_the_queue(machine):
    assert machine.olympus("queue", "add", GOAL, "--id", "word", *FLAGS[:4]).code == 0
    assert machine.olympus("queue", "run", *route(machine), *FLAGS[4:]).code == 0
    assert machine.sh("git show olympus/word:word.txt") == "right\n" and asked(machine) == ["large", "one", "two"]


def test_a_goal_takes_them_to_the_fleet(machine):
    line = json.loads(machine.olympus("submit", GOAL, "--repo", ".", "--dry-run", "--solo", *FLAGS).out)
    options = make_goal(line, "the line").over({})
    assert {name: options[name] for name in ("solo", *OPTIONS)} == {"solo": True, **OPTIONS}


def test_attempts_at_a_follow_up_all_start_afresh(fake_harness):
    first = fake_harness.run({"solo": does(FIX)}, options={"solo": True})
    script = {f"attempt.{n}": does("echo too > other.txt") for n in (1, 2)}
    second = fake_harness.run(
        script, goal="now the other one", continues=first["run"], options={"attempts": ["a", "b"]}
    )
    sessions = [each["session"] for each in (*first["tasks"], *second["tasks"])]
    assert second.code == 0 and len(set(sessions)) == 3 and all(GOAL in heard.text for heard in fake_harness.heard)


@pytest.mark.parametrize(
    ("reply", "roles"), [({"approve": True}, ["kovan"]), ({"answer": "plan it"}, ["kael", "kovan"])]
)
def test_a_plan_holds_the_solo_writer_back_too(fake_harness, reply, roles):
    script = {"kovan": does(FIX), "kael": [delegate(task("fix"), final=True), finish()]}
    assert fake_harness.run(script, plan=True, options={"solo": True}).code == 3 and not fake_harness.heard
    ran = fake_harness.resume(**reply)
    ran = fake_harness.resume(approve=True) if ran.code == 3 else ran
    assert ran.code == 0 and [heard.role for heard in fake_harness.heard] == roles
