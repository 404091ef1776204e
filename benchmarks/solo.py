"""One small fix without Kael, beside the bare harness. All take turns in every round."""

from contextlib import ExitStack
from statistics import median

from benchmarks.contenders import Trial, bare, olympus, solo
from benchmarks.environment import bench_machine
from benchmarks.peers import LATENCY
from benchmarks.report import Findings, Target, table

_BARE, _SOLO = bare(1), solo("--no-review")
_FIELD = (_BARE, _SOLO, solo(), olympus("Codex", 1))


def run(rounds: int) -> Findings:
    with ExitStack() as stack:
        benches = {each: stack.enter_context(bench_machine(*each.tools)) for each in _FIELD}
        # In the first round each harness creates its databases, and Olympus its copies.
        _, *played = (
            {each: each.attempt(machine, latency=latency) for each, machine in benches.items()}
            for latency in (0, *[LATENCY] * rounds)
        )
    of = {each: _medians([trials[each] for trials in played]) for each in _FIELD}
    rows = (
        [each.name, f"{requests:g}", f"{size / 1000:,.0f} KB", f"{wall:.2f} s", f"{cpu:.2f} s"]
        for each, (requests, size, wall, cpu) in of.items()
    )
    requests, _, wall, _ = (ours / theirs for ours, theirs in zip(of[_SOLO], of[_BARE], strict=True))
    return Findings(
        [table(("", "Requests", "Request bytes", f"Wall, {LATENCY} s a request", "CPU"), rows)],
        [
            Target("Requests of `--solo --no-review` against C", requests, 1),
            Target("Wall of `--solo --no-review` against C", wall, 1.1),
        ],
    )


def _medians(trials: list[Trial]) -> list[float]:
    figures = ((each.requests, each.request_bytes, each.reading.wall, each.reading.cpu) for each in trials)
    return [median(column) for column in zip(*figures, strict=True)]
