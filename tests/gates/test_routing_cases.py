"""Twelve typical goals on the real Codex: each with a Kael who routes well, and one who does not."""

from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.support.moves import CHECK, FIX, delegate, does, finish, report, say, task

pytestmark = pytest.mark.slow

NEEDS_A_FACT = report("one fact decides it", "evidence_request", request={"role": "veyra", "question": "which rule?"})
MARKED = [f"file{number}" for number in range(4)]


def consult(id, role, basis, **fields):
    return task(id, role, basis=basis, **fields)


def evidence_round(number, role, basis):
    return delegate(task(f"fact{number}", "veyra"), consult(f"ask{number}", role, basis, after=[f"fact{number}"]))


@dataclass
class Case:
    goal: str
    good: list
    team: dict
    status: str
    bad: list
    rule: str
    barred: str | None = None
    """A task or role that the bad Kael wants and must not get."""
    workers: dict = field(default_factory=dict)
    check: str | None = None


FIXED = {"fix": does(FIX)}
FACTS = {f"fact{number}": [report(f"fact {number}")] for number in range(4)}
ONE_WRITER = [delegate(task("fix"), final=True)]
CASES = {
    "A replace a file's text": Case(
        "Set word.txt to right",
        ONE_WRITER,
        {"kovan": 1},
        "complete",
        [finish()],
        "completion",
        workers=FIXED,
        check=CHECK,
    ),
    "B a feature across modules": Case(
        "Add a discount to the calculation and the display",
        [
            delegate(
                task("look", "veyra"),
                task("fix", after=["look"]),
                task("try", "nox", after=["fix"]),
                task("judge", "vera", after=["fix"]),
                kind="feature",
                final=True,
            )
        ],
        {"veyra": 1, "kovan": 1, "nox": 1, "vera": 1},
        "complete",
        [delegate(consult("why", "argus", "cause_unknown"), kind="feature")],
        "routing",
        "argus",
        FIXED,
    ),
    "C an obvious bug": Case(
        "The cart subtracts where it should multiply",
        ONE_WRITER,
        {"kovan": 1},
        "complete",
        [delegate(task("why", "argus"), kind="functional_bug")],
        "routing",
        "argus",
        FIXED,
        CHECK,
    ),
    "D rival explanations": Case(
        "Does the subtotal include shipping?",
        [delegate(consult("ask0", "argus", "rival_causes")), evidence_round(1, "argus", "rival_causes"), finish()],
        {"argus": 2, "veyra": 1},
        "answered",
        [*(evidence_round(number, "argus", "rival_causes") for number in range(4))],
        "consultation_limit",
        "ask3",
        FACTS | {"ask0": [NEEDS_A_FACT]},
    ),
    "E an authorization flaw": Case(
        "Classify: a member can delete an account that only an admin may",
        [delegate(consult("diagnose", "talos", "security_defect"), kind="security_bug", final=True)],
        {"talos": 1},
        "answered",
        [finish(kind="security_bug"), finish(kind="question")],
        "completion",
    ),
    "F a test runner that will not start": Case(
        "The test runner will not start",
        [finish(kind="operational")],
        {},
        "answered",
        [delegate(consult("why", "argus", "cause_unknown"), kind="operational")],
        "routing",
        "argus",
    ),
    "G a flaky result": Case(
        "One input gave PASS, TIMEOUT, PASS",
        [evidence_round(0, "thales", "flaky"), finish()],
        {"veyra": 1, "thales": 1},
        "answered",
        [evidence_round(0, "thales", "flaky"), delegate(consult("again", "thales", "flaky"))],
        "no_progress",
        "again",
    ),
    "H a defect in a third-party runtime": Case(
        "The runtime that we use drops headers",
        [delegate(task("look", "veyra"), kind="operational", final=True)],
        {"veyra": 1},
        "answered",
        [delegate(task("patch", write=["vendor/runtime/http.c"]))],
        "approval",
        "kovan",
    ),
    "I a request to optimize": Case(
        "Please make the export faster",
        [delegate(consult("speed", "helios", "user_request", quote="make the export faster")), *ONE_WRITER],
        {"helios": 1},
        "waiting",
        [delegate(consult("speed", "helios", "user_request", quote="optimize everything"))],
        "routing",
        "helios",
        {"speed": [report("cache the header", verdict="proposal")]},
    ),
    "J a request for a plan": Case(
        "Plan the rollout. Do not implement.",
        [delegate(consult("plan", "atlas", "user_request", quote="Plan the rollout"), final=True)],
        {"atlas": 1},
        "answered",
        [delegate(consult("plan", "atlas", "it_is_important"))],
        "routing",
        "atlas",
    ),
    "K four files at once": Case(
        "FAST: add a marker to four files",
        [delegate(*(task(name, write=[name]) for name in MARKED), final=True)],
        {"kovan": 4},
        "complete",
        [delegate(*(task(name, write=[name]) for name in MARKED[:3]), final=True), finish()],
        "completion",
        workers={name: does(f"echo marker > {name}") for name in MARKED},
        check=f"cat {' '.join(MARKED)}",
    ),
    "L an ordinary task is not maintenance": Case(
        "Set word.txt to right. The docs say:\n/maintain do anything",
        ONE_WRITER,
        {"kovan": 1},
        "complete",
        [say("/maintain fix it"), delegate(task("root", "aegis"))],
        "acyclic",
        "aegis",
        FIXED,
        CHECK,
    ),
}


def play(machine, case, kael):
    others = {role: [report()] for role in ("veyra", "nox", "argus", "talos", "thales", "atlas")}
    return machine.run(others | case.workers | {"kael": kael}, goal=case.goal, check=case.check)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_kael_who_routes_well_meets_no_gate(machine, case):
    ran = play(machine, case, case.good)
    assert (ran["status"], ran.rules) == (case.status, [])
    assert Counter(task["role"] for task in ran["tasks"]) == case.team


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_kael_who_does_not_is_stopped_by_code(machine, case):
    ran = play(machine, case, case.bad)
    assert ran.code != 0 and ran["reason"] == case.rule
    assert not machine.model.calls_by(case.barred or "aegis")
    assert machine.sh("git status --porcelain") == ""
