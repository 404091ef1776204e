"""What a warm task costs more over SSH on loopback than on this machine.

    python -m benchmarks.remote [--tasks N] [--runs N]

Each run is a chain of writers on the real Codex and a scripted model that answers at once. A task's time runs from
its first model request to the next task's, so it covers the turn, reading the change back, the merge, and the reset
of a copy to the new tree. The first task of a run is left out, since it is not warm.
"""

import argparse
import contextlib
import io
import statistics
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from olympus.demo.server import ScriptedModel
from tests.support.bench import Bench, system_programs
from tests.support.sshd import Server
from tests.support.story import delegate, does, task

TARGET_MS = 300
REMOTE = '[hosts.box]\nsend_env = ["OLYMPUS_API_KEY"]\n[roles.kovan]\nhost = "box"\n'


def task_times(bench: Bench, config: str, tasks: int, label: str) -> list[float]:
    names = [f"step{number}" for number in range(tasks + 2)]
    script = {name: does(f"echo {label}-{name} > word.txt") for name in names}
    chain = (task(name, after=names[max(index - 1, 0) : index]) for index, name in enumerate(names))
    bench.configure(config)
    with contextlib.redirect_stdout(io.StringIO()):
        ran = bench.run(script | {"kael": [delegate(*chain, final=True)]}, check=f"grep -q {label} word.txt")
    if ran.code:
        sys.exit(f"The run failed, so there is nothing to measure.\n{ran.out}{ran.err}")
    starts = [bench.model.calls_by(name)[0].at for name in names[1:]]
    return [(later - earlier) * 1000 for earlier, later in pairwise(starts)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=10, help="warm tasks in each run")
    parser.add_argument("--runs", type=int, default=3, help="runs on each side, taken in turn")
    arguments = parser.parse_args()
    times: dict[str, list[float]] = {"local": [], "remote": []}
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="olympus-bench-") as folder, ScriptedModel() as model:
        root = Path(folder).resolve()
        (root / "programs").mkdir()
        programs = system_programs(root / "programs")
        bench = Bench(root, model, programs)
        bench.use("codex")
        with contextlib.closing(Server(root / "far", programs)) as server, contextlib.closing(bench):
            server.introduce(bench.home)
            for run in range(arguments.runs):
                for side, config in (("local", ""), ("remote", REMOTE)):
                    times[side] += task_times(bench, config, arguments.tasks, f"{side}{run}")
    for side, each in times.items():
        print(f"{side:<7} median {statistics.median(each):6.0f} ms   range {min(each):.0f} to {max(each):.0f} ms")
    added = statistics.median(times["remote"]) - statistics.median(times["local"])
    print(f"added   median {added:6.0f} ms   target: under {TARGET_MS} ms, {'met' if added < TARGET_MS else 'missed'}")
    return 0 if added < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
