"""The board: its list with many runs, a large diff in Chromium, and the CPU that it uses while nothing happens."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from statistics import median
from time import monotonic, sleep

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.environment import bench_machine
from benchmarks.meter import InvalidTrial
from benchmarks.report import Findings, Target
from tests.support.board import Board, path_of
from tests.support.fake_harness import FakeHarness
from tests.support.machine import Machine
from tests.support.moves import simple_fix

RUNS, LINES, _IDLE_SECONDS = 1000, 5000, 10


def _change(machine: Machine, name: str, files: int) -> str:
    """Makes a run that adds `LINES` lines of Python in so many files, and returns its id."""
    write = f"seq {LINES // files} | sed 's/.*/value_& = max(&, len(\"text\"))  # a remark/' > {name}_$n.py"
    script = simple_fix(f"for n in $(seq {files}); do {write}; done", write=["*.py"])
    with redirect_stdout(None):
        ran = FakeHarness(machine).run(script, check=f"test -s {name}_1.py")
    if ran.code:
        raise InvalidTrial(ran["summary"])
    return ran["run"]


def _copy(machine: Machine, run: str, times: int) -> None:
    with closing(sqlite3.connect(next(machine.state.glob("projects/*/journal.db")))) as journal, journal:
        copy = "INSERT INTO events SELECT ?, seq, at - ?, type, body FROM events WHERE run = ?"
        journal.executemany(copy, ((f"earlier-{number:04}", number, run) for number in range(1, times + 1)))


def _milliseconds(work: Callable[[], object]) -> float:
    began = monotonic()
    work()
    return (monotonic() - began) * 1000


def _list(board: Board) -> None:
    if f"{RUNS:,}" not in board.request("GET", f"/?{board.query}").text:
        raise InvalidTrial(f"The list does not count {RUNS:,} runs.")


def _comment_on_the_last_line(page: Page, url: str) -> None:
    page.goto(url)
    page.evaluate("document.querySelectorAll('#change .file').forEach(file => file.open = true)")
    page.locator("#change .file:last-child .diff > :last-child > :last-child").click(position={"x": 70, "y": 8})
    page.wait_for_selector("#comment-dialog[open]")


def _idle_share(board: Board) -> float:
    process = psutil.Process(board.process.pid)
    sleep(2)
    before = sum(process.cpu_times()[:2])
    sleep(_IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / _IDLE_SECONDS * 100


def run(rounds: int) -> Findings:
    if not (chromium := shutil.which("chromium")):
        raise InvalidTrial("Chromium is not on PATH.")
    with bench_machine() as machine:
        changes = {"1 file": _change(machine, "one", 1), "50 files": _change(machine, "many", 50)}
        _copy(machine, changes["1 file"], RUNS - len(changes))
        board, journal = Board(machine), next(machine.state.glob("projects/*/journal.db"))
        _list(board)

        def after_a_change() -> float:
            journal.touch()
            return _milliseconds(lambda: _list(board))

        listing = median(after_a_change() for _ in range(rounds))
        targets = [
            Target(f"The list of {RUNS:,} runs, after the journal has changed", listing, 200, "ms"),
            Target("CPU with no page open", _idle_share(board), 0, "%"),
        ]
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.goto(board.url)
            targets.append(Target("CPU with the list open", _idle_share(board), 0.5, "%"))
            for files, name in changes.items():
                url = f"http://{board.host}{path_of(machine, name)}?{board.query}"
                taken = median(_milliseconds(lambda at=url: _comment_on_the_last_line(page, at)) for _ in range(rounds))
                targets.append(
                    Target(f"{LINES:,} lines in {files}: load, unfold, comment on the last", taken, 1000, "ms")
                )
    return Findings(targets=targets)
