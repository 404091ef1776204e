import os
import shutil
import threading

import pytest

from tests.support.bench import eventually
from tests.support.story import FIX, Move, report, sh, simple_fix


def size(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


@pytest.mark.slow
def test_gc_frees_copies_and_old_runs_but_undelivered_work_only_when_told(puppet, bench):
    bench.write({"big.bin": os.urandom(2_000_000)})
    delivered = puppet.run(simple_fix())["run"]
    bench.sh("rm big.bin")
    failed = puppet.run(simple_fix("echo almost > word.txt"))["run"]
    assert "freed 3 copies and 0 runs" in bench.olympus("gc").out
    assert "+right" in bench.olympus("diff", delivered).out

    assert failed in bench.olympus("gc", "--days", "0").out
    assert bench.olympus("show", delivered).code == 2 and size(bench.state) < 500_000
    assert "+almost" in bench.olympus("diff", failed).out
    assert puppet.run(simple_fix("echo >> word.txt")).code == 0

    shutil.rmtree(bench.project)
    bench.project = bench.root
    assert "and 2 runs" in bench.olympus("gc", "--days", "0", "--undelivered", "--everywhere").out


@pytest.mark.slow
def test_gc_leaves_a_live_run_alone_and_saves_what_a_killed_one_left(bench):
    go = threading.Event()
    killed = bench.start(simple_fix() | {"fix": [sh("echo unsaved > word.txt"), Move(delay=600)]})
    eventually(lambda: len(bench.model.calls_by("fix")) == 2)
    killed.kill()
    eventually(lambda: not bench.processes())
    assert "Kept for" in bench.olympus("gc", "--days", "0").out and "+unsaved" in bench.olympus("diff").out

    live = bench.start(simple_fix() | {"fix": [sh(FIX), sh("true", before=go.wait), report()]})
    eventually(lambda: len(bench.model.calls_by("fix")) == 2)
    assert "and 1 runs" in bench.olympus("gc", "--days", "0", "--undelivered").out
    go.set()
    assert bench.wait(live).code == 0 and bench.read() == "right\n"
