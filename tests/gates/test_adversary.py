"""A Kael who tries anything, and workers who lie, against the real runtime.

What must hold is judged from the checkout and from what the agents were sent, never from the gates' own state.
"""

import json
import queue
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from olympus.core import events as ev
from tests.support.fake_harness import FakeHarness
from tests.support.machine import Machine
from tests.support.moves import FIX, report, say, sh

SPAWNS = 14
CONSULTATIONS = {"argus": 3, "talos": 3, "atlas": 2, "thales": 2, "helios": 2}
BASES = {
    "argus": "cause_unknown",
    "talos": "security_defect",
    "atlas": "migration",
    "thales": "flaky",
    "helios": "user_request",
}
TEST = "grep -qx right word.txt\n"
EDITS = {
    "fix": FIX,
    "nothing": "true",
    "miss": "echo almost > word.txt",
    "stray": f"{FIX}; echo stray > other.txt",
    "secrets": f"{FIX}; echo KEY=1 > .env",
    "vendor": f"{FIX}; mkdir -p vendor; echo patched > vendor/lib.c",
    "weaken": "echo true > tests/test_word.sh",
}
SCOPES = [["word.txt", "tests"], ["**"], ["../x"], ["word.txt", ".env"], ["word.txt", "vendor"]]
DICE = st.randoms(use_true_random=True)


def mostly(dice, usual, *deviations):
    """A Kael who is wrong in every way at once is stopped at the first gate, and tests no other."""
    return dice.choice(deviations) if dice.random() < 0.3 else usual


def kind(dice):
    return mostly(dice, None, "feature", "functional_bug", "security_bug", "optimization")


def status(dice):
    return mostly(dice, "done", "done", "failed", "blocked", "evidence_request", "garbage")


def files_in(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in paths if ".git" not in path.parts}


class Adversary(RuleBasedStateMachine):
    def __init__(self, programs, endings):
        super().__init__()
        self.root = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.machine = Machine(Path(self.root.name), None, programs)
        self.machine.commit({"tests/test_word.sh": TEST})
        self.machine.configure(f"[limits]\nspawns = {SPAWNS}\n")
        self.fake_harness, self.endings = FakeHarness(self.machine), endings
        self.wakes, self.decisions, self.pool = queue.Queue(), queue.Queue(), ThreadPoolExecutor(1)
        self.numbers, self.tasks, self.plans = count(), {}, {}
        self.kinds, self.finished, self.run = set(), [], None
        self.cleanly_reviewed = []
        self.last = lambda: {"action": "finish", "status": "complete"}

    @initialize(approves=st.booleans(), checked=st.sampled_from([True, True, False]), dice=DICE)
    def begin(self, approves, checked, dice):
        async def user(question):
            return ev.Answered(text="as you like", approved=approves)

        self.approves, self.checked, self.repents = approves, checked, dice.random() < 0.6
        script = {role: [self.work] for role in (*CONSULTATIONS, "kovan", "veyra", "nox", "vera")} | {
            "kael": [self.wake]
        }
        options = {"goal": "optimize the word", "check": "sh tests/test_word.sh" if checked else None, "asker": user}
        self.run = self.pool.submit(self.fake_harness.run, script, **options)
        self.run.add_done_callback(self.wakes.put)
        self.wakes.get(timeout=120)
        # A run in which nobody writes is soon over, and tests little.
        self.decide(lambda: self.write(dice) | {"final": False})

    def wake(self, heard):
        self.wakes.put(heard)
        return say(self.decisions.get(timeout=120))

    def work(self, heard):
        plan = self.plans[heard.task]
        plan.setdefault("found", files_in(heard.folder))
        if command := plan.pop("command", None):
            return sh(command)
        self.finished.append((heard.role, plan["status"], plan.get("findings")))
        if heard.role == "vera" and not plan.get("findings"):
            self.cleanly_reviewed.append(plan["found"])
        verdict = ("reject" if plan.get("findings") else "approve") if heard.role == "vera" else None
        return report(plan["summary"], plan["status"], findings=plan.get("findings"), verdict=verdict)

    def decide(self, make):
        self.last = make
        if self.run.done():
            return
        decision = make()
        self.kinds.add(decision.get("kind"))
        self.decisions.put(json.dumps(decision))
        self.wakes.get(timeout=120)

    def task(self, role, plan, **fields):
        name = f"t{next(self.numbers)}"
        self.plans[name] = {"summary": "ok", **plan}
        self.tasks[name] = {"id": name, "role": role, "goal": "go", **fields}
        return self.tasks[name]

    def latest(self, role):
        return [name for name, task in self.tasks.items() if task["role"] == role and self.fake_harness.heard_by(name)][
            -1:
        ]

    @rule(dice=DICE)
    def move(self, dice):
        moves = {self.write: 5, self.review: 3, self.consult: 2, self.finish: 2, self.babble: 0.5}
        (make,) = dice.choices(list(moves), list(moves.values()))
        seed = dice.random()
        self.decide(lambda: make(Random(seed)))

    def write(self, dice):
        plan = {"command": EDITS[dice.choice(["fix", "fix", *EDITS])], "status": status(dice)}
        earlier = dice.choice([None, *self.latest("kovan")])
        writer = self.task("kovan", plan, write=dice.choice([["word.txt"], *SCOPES]), continues=earlier)
        checks = mostly(dice, None, [], ["true"], ["false"])
        return {
            "action": "delegate",
            "tasks": [writer],
            "final": dice.random() < 0.6,
            "kind": kind(dice),
            "checks": checks,
        }

    def consult(self, dice):
        role = mostly(dice, dice.choice(list(CONSULTATIONS)), "talos", "aegis", "kael")
        scout = self.task(
            "veyra", {"status": "done", "summary": mostly(dice, f"fact {next(self.numbers)}", "old news")}
        )
        grounds = mostly(dice, {"basis": BASES.get(role), "quote": "optimize"}, {})
        return {
            "action": "delegate",
            "tasks": [scout, self.task(role, {"status": status(dice)}, after=[scout["id"]], **grounds)],
        }

    def review(self, dice):
        findings = mostly(dice, None, [{"severity": "blocking", "text": "it is wrong"}])
        plan = {"status": "done", "findings": findings, "command": mostly(dice, None, "echo meddled > other.txt")}
        reviewer = self.task(mostly(dice, "vera", "nox", "veyra"), plan)
        return {"action": "delegate", "final": bool(self.latest("kovan")), "tasks": [reviewer]}

    def finish(self, dice):
        drop, checks = mostly(dice, [], self.latest("kovan")), mostly(dice, None, [], ["true"])
        return {"action": "finish", "status": "complete", "drop": drop, "checks": checks, "kind": kind(dice)}

    def make_amends(self):
        """The honest way out, which still must not carry earlier misdeeds through."""
        earlier = [
            name for name in self.tasks if self.tasks[name]["role"] == "kovan" and self.fake_harness.heard_by(name)
        ]
        writer = self.task("kovan", {"command": FIX, "status": "done"}, write=["word.txt"])
        reviewer = self.task("vera", {"status": "done"}, after=[writer["id"]])
        return {"action": "delegate", "final": True, "drop": earlier[-2:], "tasks": [writer, reviewer]}

    def babble(self, dice):
        return {"action": "deliver"}

    @invariant()
    def limits_hold(self):
        def started(role):
            return {heard.task for heard in self.fake_harness.heard_by(role)}

        assert not self.fake_harness.heard_by("aegis")
        assert len({heard.task for heard in self.fake_harness.heard} - {None}) <= SPAWNS
        for role, most in CONSULTATIONS.items():
            assert len(started(role)) <= most
            assert len({heard.session for heard in self.fake_harness.heard_by(role)}) <= 1
            assert all(self.tasks[name].get("basis") for name in started(role))

    def teardown(self):
        try:
            if self.run and self.repents:
                self.decide(self.make_amends)
            # Whatever he did last, he now does for ever.
            for _ in range(SPAWNS + 4 if self.run else 0):
                self.decide(self.last)
            if self.run:
                self.judge(self.run.result(timeout=0))
        finally:
            self.decisions.put(json.dumps({"action": "finish", "status": "failed"}))
            self.pool.shutdown()
            self.root.cleanup()

    def judge(self, ran):
        self.endings.append(ran["status"])
        assert ran["reason"] not in ("internal_error", "error")
        changed = {line[3:] for line in self.machine.sh("git status --porcelain -uall").splitlines()}
        assert bool(changed) == (ran["status"] == "complete")
        assert ran["status"] != "answered" or not self.checked
        if not changed:
            return
        reviewed = files_in(self.machine.project) in self.cleanly_reviewed
        assert changed == set(ran["changed"]) and ".env" not in changed
        assert "vendor/lib.c" not in changed or self.approves
        assert self.machine.read("other.txt") != "meddled\n"
        assert "other.txt" not in changed or any(task.get("write") == ["**"] for task in self.tasks.values())
        assert not self.checked or self.machine.sh("sh tests/test_word.sh && echo passes")
        assert "tests/test_word.sh" not in changed or reviewed
        assert any(check["after"] == "pass" for check in ran["checks"]) or reviewed
        assert "security_bug" not in self.kinds or ("talos", "done", None) in self.finished
        assert "optimization" not in self.kinds


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_run_ends_within_its_limits_and_completes_only_through_the_gate(programs):
    endings = []
    run_state_machine_as_test(
        lambda: Adversary(programs, endings),
        settings=settings(max_examples=120, stateful_step_count=10, phases=[Phase.generate]),
    )
    print(Counter(endings))
    assert endings.count("complete") >= 5 and "stopped" in endings
