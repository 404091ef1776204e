"""Every command that reads a project's state, and the Python API, on a small state and on large ones."""

import sqlite3
import sys
from contextlib import ExitStack, closing
from statistics import median

from benchmarks.contenders import point_codex_at_the_model
from benchmarks.environment import MODEL, bench_machine
from benchmarks.meter import measure
from benchmarks.report import Findings, Target, table
from benchmarks.share import InstantWriters, one_batch
from tests.support.machine import OLYMPUS, Machine
from tests.support.moves import finish

RUNS, EVENTS = 1000, 50_000
_TASKS = 40
_EVENTS_PER_TOOL = 3
_QUICK = ("runs", "show", "diff", "models", "prompt kovan", "capabilities")
_LINEAR = ("trace", "show --html")
_OTHERS = ("show --markdown", "watch", "resume", "undo", "apply", "doctor", "gc")
_API = "import anyio, functools, olympus; anyio.run(functools.partial(olympus.{}))"


def fill(machine: Machine, runs: int, events: int) -> int:
    """The latest run is a real one of about so many events; returns just how many. The others are copies of one."""
    InstantWriters(machine).complete(one_batch(1))
    with closing(sqlite3.connect(next(machine.state.glob("projects/*/journal.db")))) as journal:
        (short,) = journal.execute("SELECT run FROM events").fetchone()
        copy = "INSERT INTO events SELECT ?, seq, at - ?, type, body FROM events WHERE run = ?"
        with journal:
            journal.executemany(copy, ((f"earlier-{number:04}", number, short) for number in range(1, runs - 1)))
        if runs > 1:
            machine.sh("git clean -qfd")
            tasks = min(_TASKS, events // 100)
            InstantWriters(machine, events // tasks // _EVENTS_PER_TOOL).complete(one_batch(tasks))
        return int(journal.execute("SELECT max(seq) + 1 FROM events").fetchone()[0])


def _calls(machine: Machine) -> dict[str, list[str]]:
    """Those that add a run come last, since the others read the latest."""
    typed = {f"`{words}`": [*OLYMPUS, *words.split()] for words in ("--help", *_QUICK, *_LINEAR, *_OTHERS)}
    question = f"run, 'say hello', harness='codex', model='{MODEL}', base_url='{machine.model.url}'"
    return typed | {
        "`olympus.resume()`": [sys.executable, "-c", _API.format("resume")],
        "`olympus.run()`, a question": [sys.executable, "-c", _API.format(question)],
    }


def time_calls(benches: list[Machine], rounds: int) -> dict[str, list[float]]:
    """Each call's median wall time in ms, on each state."""
    names = list(_calls(benches[0]))
    walls: dict[str, list[list[float]]] = {name: [[] for _ in benches] for name in names}
    for name in [*names[:-1] * rounds, *names[-1:] * rounds]:
        for machine, taken in zip(benches, walls[name], strict=True):
            machine.model.load({"kael": [finish()]})
            taken.append(measure(_calls(machine)[name], machine.project, machine.env).wall * 1000)
    return {name: [median(taken) for taken in states] for name, states in walls.items()}


def run(rounds: int) -> Findings:
    sizes = ((1, 0), (RUNS, EVENTS // 5), (RUNS, EVENTS))
    with ExitStack() as stack:
        benches = [stack.enter_context(bench_machine("codex")) for _ in sizes]
        events = [fill(machine, *size) for machine, size in zip(benches, sizes, strict=True)]
        for machine in benches:
            point_codex_at_the_model(machine)
        times = time_calls(benches, rounds)

    def growth(words: str) -> float:
        small, middle, large = times[f"`{words}`"]
        return (large - small) / events[2] / ((middle - small) / events[1])

    states = (
        f"{runs:,} run{'s' * (runs > 1)}, {count:,} events" for (runs, _), count in zip(sizes, events, strict=True)
    )
    rows = ([name, *(f"{wall:,.0f} ms" for wall in walls)] for name, walls in times.items())
    targets = [
        Target("`--help`", max(times["`--help`"]), 100, "ms"),
        *(Target(f"`{words}`, slowest state", max(times[f"`{words}`"]), 400, "ms") for words in _QUICK),
        *(Target(f"`{words}`, time per event at five times the events", growth(words), 1.25) for words in _LINEAR),
    ]
    return Findings([table(("", *states), rows)], targets)
