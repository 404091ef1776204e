"""Attempts against a real git remote, in the orders that a failing network can bring about."""

import os
from unittest import mock

import anyio
import pytest

from olympus.core.errors import UsageError
from olympus.demo.server import MODEL
from olympus.fleet.attempt import attempt
from olympus.fleet.checkpoints import Superseded
from olympus.fleet.messages import Leg, Reply
from olympus.queue.goals import GoalSpec
from tests.support.moves import CHECK, FIX, GOAL, ask, delegate, does, simple_fix, task

pytestmark = pytest.mark.slow


async def wanted():
    return True


@pytest.fixture
def try_goal(machine, remote):
    async def go(scheduled, confirm=wanted, entries=0, answer=None, **fields):
        goal = GoalSpec(**{"id": "one", "goal": GOAL, "repo": str(remote), "checks": [CHECK]} | fields)
        leg = Leg(goal=goal, entries=entries, reply=Reply(leg=0, answer=answer))
        options = {"harness": "codex", "base_url": machine.model.url, "model": MODEL}
        return await attempt(leg, options, scheduled, anyio.Event(), confirm)

    with mock.patch.dict(os.environ, machine.env, clear=True):
        yield go


async def test_only_the_newest_attempt_that_is_still_wanted_delivers(machine, remote, try_goal):
    def branches():
        return machine.sh(f"git -C {remote} for-each-ref --format='%(objectname)' refs/heads/olympus").split()

    async def unwanted():
        return False

    async def overtaken():
        machine.model.load(simple_fix())
        assert (await try_goal(2, unwanted)).status == "stopped"
        return True

    machine.model.load(simple_fix())
    with pytest.raises(Superseded):
        await try_goal(1, overtaken)
    with pytest.raises(Superseded):
        await try_goal(1.5)
    assert branches() == []

    machine.model.load({})
    delivered = await try_goal(3)
    assert (delivered.status, branches()) == ("complete", [delivered.commit])
    assert (await try_goal(4), machine.model.calls) == (delivered, [])


async def test_a_delivered_goal_leaves_neither_checkpoints_nor_rejected_work_on_the_remote(machine, remote, try_goal):
    kael = [delegate(task("one"), final=True), delegate(task("two", continues="one"), final=True)]
    machine.model.load({"kael": kael, "one": does("echo first-try > word.txt"), "two": does(FIX)})
    assert (await try_goal(1, checks=[f"cat word.txt; {CHECK}"])).status == "complete"
    refs = machine.sh(f"git -C {remote} for-each-ref --format='%(refname)'").split()
    assert refs == ["refs/heads/main", "refs/heads/olympus/one", "refs/olympus-done/one"]
    assert "first-try" not in machine.sh(f"git -C {remote} log --all --patch")


async def test_a_reply_that_is_sent_again_never_answers_a_later_question(machine, remote, try_goal):
    machine.model.load({"kael": [ask("First?"), ask("Second?")]})
    machine.configure('[queue]\nnotify = "echo private"\n[sandbox]\nhosts = ["private.example"]\n')
    first = await try_goal(1)
    journal = machine.sh(f"git -C {remote} show refs/olympus-runs/one:journal.jsonl")
    assert "First?" in journal and "echo private" not in journal and "private.example" not in journal
    for scheduled in (2, 3):
        assert (await try_goal(scheduled, entries=first.entries, answer="yes")).question == "Second?"
    assert len(machine.model.calls) == 2
    with pytest.raises(UsageError, match="belongs to another goal"):
        await try_goal(4, goal="something else")


@pytest.mark.parametrize(
    ("wrong", "cause"), [({"ref": "nope"}, "has no ref nope"), ({"branch": "main"}, "already exists")]
)
async def test_a_wrong_ref_or_a_taken_branch_costs_no_model_call(machine, try_goal, wrong, cause):
    with pytest.raises(UsageError, match=cause):
        await try_goal(1, **wrong)
    assert not machine.model.calls
