"""Olympus beside its peers. All take turns in every round, so that a slow minute of the machine hits them alike."""

from contextlib import ExitStack
from statistics import median

from benchmarks.contenders import Contender, Trial, bare, native, olympus, oma
from benchmarks.environment import bench_machine
from benchmarks.report import Findings, Target, table

LATENCY = 2
PINS = ("node", "opencode", "oma")

_A1, _A8, _B1, _B8, _C8 = native(1), native(8), oma(1), oma(8), bare(8)
_OPENCODE1, _OPENCODE8, _OPENCODE4 = olympus("OpenCode", 1), olympus("OpenCode", 8, 8), olympus("OpenCode", 8, 4)
_CODEX1, _CODEX8 = olympus("Codex", 1), olympus("Codex", 8, 8)
_FIELD = (_A1, _OPENCODE1, _A8, _OPENCODE8, _OPENCODE4, _B1, _CODEX1, _B8, _CODEX8, _C8)


class Figures:
    def __init__(self, instant: list[Trial], slow: Trial) -> None:
        self.requests = median(trial.requests for trial in instant)
        self.bytes = median(trial.request_bytes for trial in instant)
        self.first_request = median(trial.first_request for trial in instant)
        self.wall = median(trial.reading.wall for trial in instant)
        self.cpu = median(trial.reading.cpu for trial in instant)
        self.slow_wall = slow.reading.wall
        self.pss, self.rss, self.own_rss = slow.reading.pss, slow.reading.rss, slow.reading.own_rss

    @property
    def row(self) -> list[str]:
        times = (f"{seconds:.2f} s" for seconds in (self.wall, self.slow_wall, self.cpu))
        return [f"{self.requests:g}", f"{self.bytes / 1000:,.0f} KB", *times, f"{self.pss:,.0f} ({self.rss:,.0f}) MB"]


def compare(field: tuple[Contender, ...], rounds: int, latency: float) -> dict[Contender, Figures]:
    with ExitStack() as stack:
        benches = {each: stack.enter_context(bench_machine(*each.tools)) for each in field}

        def play(*, latency: float = 0, memory: bool = False) -> dict[Contender, Trial]:
            return {each: each.attempt(machine, latency=latency, memory=memory) for each, machine in benches.items()}

        play()  # Each harness creates its databases, and Olympus its copies.
        instant = [play() for _ in range(rounds)]
        # The script sets most of this time, so once is enough. Sampling memory costs it little.
        slow = play(latency=latency, memory=True)
    return {each: Figures([trials[each] for trials in instant], slow[each]) for each in field}


def run(rounds: int) -> Findings:
    of = compare(_FIELD, rounds, LATENCY)

    def ratio(name: str, figure: str, ours: Contender, theirs: Contender, most: float) -> Target:
        return Target(name, getattr(of[ours], figure) / getattr(of[theirs], figure), most)

    header = ("", "Writers", "Requests", "Request bytes", "Wall, instant model", f"Wall, {LATENCY} s a request")
    rows = ([each.name, each.writers, *figures.row] for each, figures in of.items())
    targets = [
        ratio("Request bytes against A, 1 writer", "bytes", _OPENCODE1, _A1, 0.3),
        ratio("Request bytes against A, 8 writers", "bytes", _OPENCODE8, _A8, 0.3),
        ratio("Wall with the slow model against A, 1 writer", "slow_wall", _OPENCODE1, _A1, 0.5),
        ratio("Wall with the slow model against A, 8 writers, `--jobs 8`", "slow_wall", _OPENCODE8, _A8, 0.5),
        ratio("CPU against B, 8 writers", "cpu", _CODEX8, _B8, 0.5),
        ratio("Wall with the instant model against B, 8 writers", "wall", _CODEX8, _B8, 0.5),
        ratio("Peak memory against B, 8 writers, PSS", "pss", _CODEX8, _B8, 0.5),
        ratio("Peak memory against B, 8 writers, RSS", "rss", _CODEX8, _B8, 0.5),
        ratio("CPU against C, 8 writers", "cpu", _CODEX8, _C8, 0.8),
        Target("Olympus's own resident memory, 8 writers on Codex", of[_CODEX8].own_rss, 70, "MB"),
        Target("First model request on Codex", of[_CODEX1].first_request, 0.7, "s"),
    ]
    return Findings([table((*header, "CPU", "Peak memory, PSS (RSS)"), rows)], targets)
