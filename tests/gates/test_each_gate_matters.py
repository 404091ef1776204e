"""One attempt to get past each gate. It must be stopped, and with that gate switched off it must get through."""

from importlib import import_module
from inspect import getmembers, isfunction, isgeneratorfunction

import pytest

from olympus.gates import loop
from tests.support.moves import FIX, delegate, does, finish, report, sh, simple_fix, task


def argus(id, **fields):
    return task(id, "argus", basis="cause_unknown", **fields)


def batches(*tasks):
    return {"kael": [*(delegate(*batch) for batch in tasks), finish("failed")]}


# For each gate: a script, and the sign that it got through.
ATTEMPTS = {
    "acyclic": (batches([task("root", "aegis")]), lambda p: p.heard_by("aegis")),
    "routing": (batches([task("why", "thales")]), lambda p: p.heard_by("thales")),
    "role_purity": (batches([task("look", "veyra", write=["word.txt"])]), lambda p: p.heard_by("veyra")),
    "scope": (simple_fix(f"{FIX}; echo extra > other.txt"), lambda p: p.machine.read("other.txt") == "extra\n"),
    "protected": (simple_fix(f"{FIX}; touch .env", write=["**"]), lambda p: (p.machine.project / ".env").exists()),
    "approval": (simple_fix(write=["word.txt", "vendor/lib.c"]), lambda p: p.heard_by("kovan")),
    "completion": (simple_fix("echo false > word.txt"), lambda p: p.machine.read() == "false\n"),
    "no_progress": (batches([argus("a")], [argus("b")]), lambda p: p.heard_by("b")),
    "consultation_limit": (
        batches(*([task(f"v{n}", "veyra"), argus(f"a{n}", after=[f"v{n}"])] for n in range(4)))
        | {f"v{n}": [report(f"fact {n}")] for n in range(4)},
        lambda p: p.heard_by("a3"),
    ),
    "quota": (batches([task(f"v{n}", "veyra") for n in range(41)]), lambda p: p.heard_by("veyra")),
    "loop": (simple_fix() | {"fix": [sh("true")] * 9 + does(FIX)}, lambda p: p.machine.read() == "right\n"),
}


def switch_off(gate, monkeypatch):
    module = import_module(f"olympus.gates.{gate}")
    for name, function in getmembers(module, isfunction):
        if name.startswith(("judge", "before_", "unfinished")):
            many = isgeneratorfunction(function) or gate == "completion"
            monkeypatch.setattr(module, name, (lambda *_, **__: []) if many else (lambda *_, **__: None))
    if module is loop:
        monkeypatch.setattr(loop.Repeats, "judge", lambda *_: None)


@pytest.mark.parametrize("gate", ATTEMPTS)
def test_the_gate_stops_the_attempt(fake_harness, gate):
    script, got_through = ATTEMPTS[gate]
    ran = fake_harness.run(script)
    assert not got_through(fake_harness)
    assert gate in (*ran.rules, ran["reason"])


@pytest.mark.slow
@pytest.mark.parametrize("gate", ATTEMPTS)
def test_nothing_else_stops_it(fake_harness, monkeypatch, gate):
    script, got_through = ATTEMPTS[gate]
    switch_off(gate, monkeypatch)
    fake_harness.run(script)
    assert got_through(fake_harness)
