"""Retries, progress, loops and quotas."""

import pytest

from olympus.gates.loop import Repeats
from tests.support.moves import FIX, delegate, does, finish, report, sh, simple_fix, task


def attempts(*commands):
    names = [f"try{number}" for number in range(len(commands))]
    script = {name: does(command, summary=name) for name, command in zip(names, commands, strict=True)}
    return script | {"kael": [*(delegate(task(name), final=True) for name in names), finish("blocked")]}


def test_only_the_user_renews_the_corrective_retries(fake_harness):
    ran = fake_harness.run(attempts(*(f"echo {number} > word.txt" for number in range(3)), FIX))
    assert (ran.rules, ran["renewable"]) == (["consultation_limit"], ["consultations"])
    fake_harness.script["kael"] = [delegate(task("try3"), final=True)]
    assert fake_harness.resume().ending == (1, "stopped", "consultation_limit")
    assert fake_harness.resume(approve=True).code == 0


def test_a_retry_that_came_back_to_a_failed_tree_needs_new_evidence(fake_harness):
    script = attempts("echo same > word.txt", "echo same > word.txt", FIX)
    script["kael"][-1] = delegate(task("look", "nox"), task("try2", after=["look"]), final=True)
    ran = fake_harness.run(script | {"look": [report("a new fact")]})
    assert (ran.code, ran.rules) == (0, ["no_progress"])


def test_a_consultation_after_a_scout_who_found_nothing_new_does_not_start(fake_harness):
    rounds = [
        delegate(task(f"v{n}", "veyra"), task(f"a{n}", "argus", basis="regression", after=[f"v{n}"])) for n in range(9)
    ]
    ran = fake_harness.run({"kael": rounds}, check=None)
    assert ran.ending == (1, "stopped", "no_progress") and len(fake_harness.heard_by("argus")) == 1
    assert len(fake_harness.heard_by("veyra")) == 4


def test_a_consultation_after_an_earlier_task_is_judged_alone(fake_harness):
    first = delegate(task("v", "veyra"), task("a1", "argus", basis="regression", after=["v"]))
    second = delegate(task("a2", "argus", basis="regression", after=["v"]), task("beside", "veyra"))
    ran = fake_harness.run({"kael": [first, second, finish()]}, check=None)
    assert (ran.rules, ran.tasks["a2"]["status"], ran.tasks["beside"]["status"]) == (["no_progress"], "skipped", "done")


@pytest.mark.slow
def test_calls_that_codex_refuses_without_a_word_are_a_loop_too(machine):
    tasks = task("lacks", "argus", basis="regression"), task("sound", "nox")
    script = {"kael": [delegate(*tasks), finish("blocked")], "lacks": [sh("ls")] * 30 + [report()]}
    ran = machine.run(script | {"sound": [*(sh(f"echo {number}") for number in range(9)), report()]}, check=None)
    assert (ran.rules, ran.tasks["lacks"]["status"], ran.tasks["sound"]["status"]) == (["loop"], "interrupted", "done")
    assert machine.olympus("watch", "--events").out.count('"exec_command"') == 8


def test_repeats_are_counted_since_the_last_new_result():
    repeats = Repeats(8)
    assert not any(repeats.judge("t", call, str(n) * (call == "edit")) for n in range(20) for call in ("edit", "test"))
    assert any(repeats.judge("t", call, "") for _ in range(8) for call in ("look", "test"))


@pytest.mark.slow
def test_an_endless_worker_is_interrupted_and_its_work_kept(fake_harness):
    fake_harness.machine.configure("[limits]\ntask_timeout = 2")
    ran = fake_harness.run({"kael": [delegate(task("fix")), finish("failed")], "fix": [sh(FIX), sh("exec sleep 60")]})
    assert ran.tasks["fix"]["status"] == "interrupted" and "task_timeout" in ran["denials"][0]["message"]
    assert "+right" in fake_harness.machine.olympus("diff").out


@pytest.mark.slow
def test_waiting_on_a_command_is_not_silence(fake_harness):
    fake_harness.machine.configure("[limits]\nidle_timeout = 1")
    assert fake_harness.run(simple_fix(f"sleep 2; {FIX}")).code == 0


@pytest.mark.parametrize("limits", ["tokens = 500", "per_provider.fake.tokens = 500"])
def test_a_quota_stops_a_running_task_and_holds_until_the_user_renews_it(fake_harness, limits):
    fake_harness.machine.configure(f"[limits]\n{limits}")
    ran = fake_harness.run(simple_fix() | {"fix": [sh(f"echo {number}") for number in range(5)] + does(FIX)})
    assert ran.ending == (1, "stopped", "quota") and ran["usage"]["input_tokens"] == 500
    assert fake_harness.resume()["usage"] == ran["usage"]
    assert fake_harness.resume(approve=True).code == 0


def test_the_clock_stops_a_run(fake_harness):
    ran = fake_harness.run(simple_fix("exec sleep 60"), options={"timeout": 1})
    assert ran.ending == (1, "stopped", "quota")
