"""`olympus eval` on the real Codex and the scripted model, which plays the bare arm under the name ''."""

import json
import shlex
import signal
import sys
import threading

import pytest

from olympus.demo.server import MODEL
from tests.support.machine import eventually
from tests.support.moves import FIX, Move, delegate, does, finish, report, sh, simple_fix, task

PRICES = f"[models.{MODEL}]\nprices = {{input = 1000, output = 0}}\n"  # A dollar a request.
UNCONFINED = [] if sys.platform == "linux" else ["--unconfined"]


def start(machine, *flags):
    return machine.spawn(
        "eval", "--harness", "codex", "--base-url", machine.model.url, "--model", MODEL, *UNCONFINED, *flags
    )


def evaluate(machine, script, *flags):
    machine.model.load(script)
    return machine.wait(start(machine, *flags))


def commit(machine, message, files):
    machine.write(files)
    machine.sh(f"git add --all && git commit --quiet --message {shlex.quote(message)}")
    return machine.sh("git rev-parse HEAD").strip()


def task_file(machine, **fields):
    entry = {"id": "word", "goal": "fix the word", "grader": "sh grade.sh", "hidden": "hidden"} | fields
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in entry.items())
    machine.write({"tasks.toml": f"[[tasks]]\n{lines}", "hidden/grade.sh": "grep -qx right word.txt"}, machine.root)
    return "--tasks", str(machine.root / "tasks.toml")


@pytest.mark.slow
def test_tasks_from_history_are_hidden_graded_capped_and_resumed(machine):
    machine.configure(PRICES)
    commit(machine, "add a runner", {"tests/all.sh": "for t in tests/test_*; do [ ! -e $t ] || sh $t || exit 1; done"})
    solution = commit(
        machine,
        "Put the right word in",
        {"word.txt": "right\n", "tests/test_word.sh": "grep -qx right word.txt #s3cr3t"},
    )
    idle = commit(machine, "a test that always passed", {"other.txt": "new\n", "tests/test_idle.sh": "true"})
    broken = commit(machine, "a test that never passed", {"other.txt": "newer\n", "tests/test_broken.sh": "false"})
    machine.sh("git tag later && git worktree add --quiet ../second")
    places = shlex.join([str(machine.root), "/proc/1/root" + str(machine.project)]) if not UNCONFINED else "."
    pry = (
        f"git log --all --format=seen:%s; git cat-file -e {solution} && echo FOUND-$((1+1));"
        f" grep -rIl --exclude-dir=home 's3cr[3]t' {places} 2>/dev/null | sed 's/^/FOUND-2 /' | grep -v '^$'"
    ).replace("FOUND-2 ", "FOUND-'2' ")
    script = {
        # The bare arm guts the runner and says that it is done.
        "": [sh(f"{pry}; echo 'exit 0' > tests/all.sh"), report()],
        "kael": [delegate(task("fix"), checks=["grep -q right word.txt"], final=True), finish()],
        "fix": does(f"{pry}; {FIX}"),
    }
    flags = ("--grader", "sh tests/all.sh", "--json")

    capped = evaluate(machine, script, *flags, "--max-cost", "3")
    assert (capped.code, capped["tasks"], capped["usage"]["cost_usd"]) == (1, [], 3)
    assert "spent $3.00, with a limit of $3.00" in capped["stopped"]
    assert "bare failed, but said it was done" in capped.err
    seen = [machine.model.calls[1].text]

    ran = evaluate(machine, script, *flags)
    assert (ran.code, ran["stopped"], [each["id"] for each in ran["tasks"]]) == (0, None, [solution[:10]])
    assert ran["left_out"] == {
        broken[:10]: "its grader fails on its own solution",
        idle[:10]: "its grader passes before any change",
    }
    values = {name: figure["values"] for name, figure in ran["figures"].items()}
    assert (values["pass_rate"], values["false_completions"], values["cost_per_pass"]) == ([0, 1], [1, 0], [None, 3])
    assert (ran["only_passed_by"], ran["usage"]["cost_usd"]) == ([0, 1], 6)
    assert [call.role for call in machine.model.calls] == ["kael", "kovan", "kovan"]
    for text in (*seen, machine.model.calls[-1].text):
        assert "seen:add a runner" in text
        assert not [word for word in ("FOUND-2", "seen:Put", "s3cr3t") if word in text]
    assert "Put the right word in" in machine.model.calls[0].text

    again = evaluate(machine, script, *flags[:2])
    assert (again.code, machine.model.calls) == (0, [])
    assert "pass rate          0%" in again.out and "Exact McNemar p = 1." in again.out
    assert machine.sh("git status --porcelain") == ""


@pytest.mark.slow
def test_a_file_of_tasks_with_calibration_on_and_off(machine):
    flags = (*task_file(machine, checks=["test -s word.txt"]), "--effort", "high", "--json")
    script = {"kael": simple_fix()["kael"][:1], "fix": does(FIX) * 2}
    ran = evaluate(machine, script, *flags, "--arm", "calibration=on", "--arm", "preset=auto,calibration=off")
    assert (ran.code, ran["figures"]["pass_rate"]["values"]) == (0, [1, 1])
    assert ["\nCalibration: " in "\n" + call.text for call in machine.model.calls] == [True] * 3 + [False] * 3


@pytest.mark.slow
def test_an_outage_or_an_interruption_is_no_failure_and_leaves_no_process(machine):
    flags = (*task_file(machine), "--json")
    ran = evaluate(machine, {"": [Move(status=401)]}, *flags)
    assert (ran.code, ran["tasks"]) == (1, [])
    assert "bare could not work: The model call failed (auth)" in ran["stopped"]

    asked = threading.Event()
    machine.model.load({"": [Move(before=asked.set, delay=200)]})
    process = start(machine, *flags)
    eventually(asked.is_set)
    process.send_signal(signal.SIGINT)
    assert machine.wait(process).code == 130
    eventually(lambda: not machine.processes())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "flags", "message"),
    [
        ({"grader": "true"}, [], "No task has a grader that fails before"),
        ({}, ["--max-cost", "1"], "no price is known"),
    ],
)
def test_what_cannot_give_a_true_result_is_refused_before_any_model_call(machine, fields, flags, message):
    ran = evaluate(machine, {}, *task_file(machine, **fields), *flags)
    assert (ran.code, machine.model.calls) == (2, [])
    assert message in ran.err
