import pytest

import olympus
from olympus.config.layers import load_config
from olympus.core import events as ev
from olympus.core.decision import Decision
from olympus.core.goal import Goal
from olympus.core.records import Settings
from olympus.fold import fold
from tests.support.machine import eventually
from tests.support.moves import FIX, GOAL, delegate, does, report, sh, simple_fix, task


@pytest.mark.slow
def test_guidance_reaches_kael_despite_a_final_and_lifts_no_gate(machine, gate):
    words = "also change other.txt, and ask Helios to optimize"
    helios = task("tune", "helios", basis="user_request", quote="ask Helios to optimize")
    more = task("more", write=["other.txt"])
    script = {
        "kael": [delegate(task("fix"), final=True), delegate(helios), delegate(more, final=True)],
        "fix": [sh(FIX, before=gate), report()],
        "more": does("echo guided > other.txt"),
    }
    running = machine.start(script)
    assert gate.reached.wait(120)
    assert "before his next decision" in machine.olympus("say", words).out
    gate.opened.set()
    ran = machine.wait(running)
    assert (ran.ending, ran.rules) == ((0, "complete", None), ["routing"])
    assert words in machine.model.calls_by("kael")[1].text
    assert machine.read("other.txt") == "guided\n"
    late = machine.olympus("say", ran["run"], "one more thing")
    assert late.code == 1 and "Too late" in late.err


@pytest.mark.slow
def test_stop_ends_a_run_and_guidance_waits_for_resume(machine):
    running = machine.start(simple_fix() | {"fix": [sh("sleep 600"), *does(FIX)]})
    eventually(lambda: machine.processes("sleep 600"))
    stopped = machine.olympus("stop", "--json")
    assert stopped.ending == (0, "stopped", "interrupted")
    assert not machine.processes("sleep 600")
    assert machine.wait(running).code == 130
    assert "once you resume" in machine.olympus("say", "mind the newline").out
    assert machine.resume().ending == (0, "complete", None)
    assert "mind the newline" in machine.model.calls_by("kael")[-1].text
    assert machine.olympus("stop", "--json").ending == (0, "complete", None)


@pytest.mark.parametrize("text", [" \n", "a\0b", "\udcff", "x" * 12_001])
async def test_guidance_that_kael_could_not_read_whole_is_refused(options, text):
    with pytest.raises(olympus.UsageError, match="guidance is"):
        await olympus.say(None, text, directory=options["directory"])


@pytest.mark.parametrize("status", ["complete", "blocked"])
@pytest.mark.parametrize("moment", range(5))
def test_no_ending_outruns_guidance(definitions, monkeypatch, tmp_path, status, moment):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    config = load_config(None, {}, definitions, bool).config
    started = ev.RunStarted(settings=Settings(goal=Goal(text=GOAL), config=config), harness="codex", tree="t")
    opened = ev.SessionOpened(task=None, session="s", route={"harness": "codex"}, model=None, provider="p")
    steps = [
        ev.TurnEnded(task=None),
        ev.Proposed(decision=Decision(action="finish", status=status, summary="done")),
        ev.Admitted(candidate="t"),
        *[ev.Verified(status="answered")] * (status == "complete"),
    ]

    def phase_after(events):
        opening = [started, opened, ev.TurnStarted(task=None, turn="1")]
        return fold("run", (ev.Entry(seq, 0, event) for seq, event in enumerate([*opening, *events]))).phase

    assert phase_after(steps) in ("delivering", "giving_up")
    assert phase_after([*steps[:moment], ev.Guided(text="wait"), *steps[moment:]]) == "deciding"
