import asyncio
import subprocess
import sys

import pytest

import olympus
from olympus.core import events as ev
from tests.support.moves import FIX, GOAL, ask, delegate, does, report, sh, simple_fix, task


def test_importing_loads_nothing_heavy_and_every_name_is_there():
    probe = "import olympus, sys; print({'anyio', 'pydantic', 'olympus.api'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "set()\n"
    assert [name for name in olympus.__all__ if not hasattr(olympus, name)] == []


async def test_a_question_waits_and_resume_delivers_and_maintain_is_only_a_word(machine, options):
    machine.model.load({"kael": [ask("Which word?"), delegate(task("fix"), final=True)], "fix": does(FIX)})
    waiting = await olympus.run("/maintain put a word in word.txt", **options)
    assert (waiting.status, waiting.question) == ("waiting", "Which word?")
    done = await olympus.resume(waiting.run, directory=machine.project, answer="right")
    assert (done.status, done.changed, machine.read()) == ("complete", ("word.txt",), "right\n")
    assert not machine.model.calls_by("aegis")


@pytest.mark.slow
async def test_leaving_a_stream_stops_its_run_and_a_whole_one_gives_every_entry(machine, options):
    machine.model.load(simple_fix() | {"fix": [sh("sleep 600"), report()]})
    with pytest.raises(KeyError, match="the caller's own"):
        async with olympus.stream(GOAL, **options) as running:
            async for entry in running:
                if isinstance(entry.event, ev.ToolStarted):
                    raise KeyError("the caller's own")
    assert not machine.processes()
    assert machine.olympus("show", running.id, "--json")["reason"] == "interrupted"

    machine.model.load(simple_fix())
    async with olympus.stream(GOAL, **options) as running:
        entries = [entry async for entry in running]
        outcome = await running.outcome()
    assert [entry.seq for entry in entries] == list(range(len(entries)))
    assert (entries[-1].event.status, outcome.status, outcome.run) == ("complete", "complete", running.id)


@pytest.mark.slow
async def test_cancelling_the_call_never_cuts_a_delivery_short(machine, options):
    def cancel_in_delivery(run, entry):
        if isinstance(entry.event, ev.DeliveryStarted):
            call.cancel()

    machine.model.load(simple_fix())
    call = asyncio.create_task(olympus.run(GOAL, hooks=olympus.Hooks([cancel_in_delivery]), **options))
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (machine.olympus("show", "--json")["delivered"], machine.read()) == (True, "right\n")


@pytest.mark.parametrize(
    ("wrong", "error", "cause"),
    [
        ({"checks": "pytest -q"}, olympus.UsageError, "list of strings"),
        ({"jobs": 0}, olympus.UsageError, "jobs"),
        ({"check": ["true"]}, TypeError, "Unknown option: check"),
        ({"branch": "a..b"}, olympus.UsageError, "a..b"),
    ],
)
async def test_bad_options_raise_a_plain_error_before_any_model_call(machine, options, wrong, error, cause):
    with pytest.raises(error, match=cause):
        await olympus.run(GOAL, **options | wrong)
    assert not machine.model.calls


async def test_an_error_from_inside_a_task_group_is_plain_too(machine, options):
    machine.model.key = "another key"
    with pytest.raises(olympus.UsageError, match="OLYMPUS_API_KEY"):
        async with olympus.stream(GOAL, **options):
            pytest.fail("the run began")


async def test_a_stream_cannot_enter_maintenance(options):
    with pytest.raises(TypeError, match="may_maintain"):
        async with olympus.stream("/maintain push", may_maintain=True, **options):
            pytest.fail("the run began")


async def test_a_runs_work_can_be_read_taken_back_and_applied_again(machine, options):
    machine.model.load(simple_fix())
    run, here = (await olympus.run(GOAL, **options)).run, {"directory": machine.project}

    assert b"+right" in (await olympus.diff(run, **here)).patch
    assert await olympus.undo(run, **here) == olympus.Reverted(("word.txt",), None) and machine.read() == "wrong\n"
    assert await olympus.apply(run, **here) == olympus.Applied(("word.txt",), ()) and machine.read() == "right\n"
