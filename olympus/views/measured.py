"""How each writer's route has done in past runs: how often its first work held, and what its changes cost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from olympus.core import events as ev
from olympus.core.records import Usage
from olympus.core.schema import Schema
from olympus.core.state import Spend, State, Task
from olympus.fold import apply, begin
from olympus.gates.escalation import is_rejected
from olympus.views.terminal.columns import columns
from olympus.views.units import amount, counted, money

RouteKey = tuple[str, str | None]
"""A harness and a model."""


class RouteRecord(Schema):
    """What the journals show of one model on one harness, as a writer."""

    harness: str
    model: str | None
    judged: int
    """The runs in which its work was accepted or rejected."""
    first_try: int
    """Those in which none of its work was rejected."""
    first_try_share: float
    delivered: int
    """Those that delivered a verified change with work of its that held."""
    usage: Usage
    """All that it spent as a writer in the judged runs."""
    tokens_per_delivery: int | None
    cost_per_delivery: float | None


@dataclass
class _Totals:
    """The counts of one route so far."""

    judged: int = 0
    first_try: int = 0
    delivered: int = 0
    spend: Spend = field(default_factory=Spend)


class Measurements:
    """Adds up runs, one at a time."""

    def __init__(self) -> None:
        self.runs = 0
        self._totals: dict[RouteKey, _Totals] = defaultdict(_Totals)

    def add(self, run: str, entries: Sequence[ev.Entry]) -> None:
        state, held = _verdicts(run, entries)
        self.runs += 1
        by_route: dict[RouteKey, list[Task]] = defaultdict(list)
        for task in state.tasks.values():
            if task.writes and task.opened:
                by_route[task.opened.route.harness, task.opened.model or task.opened.route.model].append(task)
        for route, tasks in by_route.items():
            if verdicts := [held[task.id] for task in tasks if task.id in held]:
                totals = self._totals[route]
                totals.judged += 1
                totals.first_try += all(verdicts)
                totals.delivered += any(verdicts) and bool(state.ending and state.ending.status == "complete")
                for task in (task for task in tasks if task.spend.tokens):
                    totals.spend.add(task.spend.usage)

    def records(self) -> list[RouteRecord]:
        """Returns a record for each route, the most used first."""
        rows = []
        for (harness, model), totals in self._totals.items():
            usage, delivered = totals.spend.usage, totals.delivered
            rows.append(
                RouteRecord(
                    harness=harness,
                    model=model,
                    judged=totals.judged,
                    first_try=totals.first_try,
                    first_try_share=totals.first_try / totals.judged,
                    delivered=delivered,
                    usage=usage,
                    tokens_per_delivery=round(usage.tokens / delivered) if delivered and usage.tokens else None,
                    cost_per_delivery=usage.cost_usd / delivered if delivered and usage.cost_usd is not None else None,
                )
            )
        return sorted(rows, key=lambda row: (-row.judged, row.harness, row.model or ""))


def table(records: Iterable[RouteRecord], runs: int) -> str:
    rows = [
        (
            each.model or "default",
            each.harness,
            f"{each.first_try_share:.0%} ({each.first_try:,} of {each.judged:,})",
            f"{each.delivered:,}",
            each.tokens_per_delivery and amount(each.tokens_per_delivery),
            money(each.usage.model_copy(update={"cost_usd": each.cost_per_delivery})) or None,
        )
        for each in records
    ]
    if not rows:
        return f"No writer's work was judged in the {counted(runs, 'run')} that this machine has kept."
    return (
        columns([("MODEL", "HARNESS", "ACCEPTED AT FIRST TRY", "DELIVERED", "TOKENS EACH", "COST EACH"), *rows])
        + f"\n\nFrom the {counted(runs, 'run')} that this machine has kept. Tokens and cost are the writer's own"
        " for each delivered\nchange, with his rejected work counted in. A dash is not known."
    )


def _verdicts(run: str, entries: Sequence[ev.Entry]) -> tuple[State, dict[str, bool]]:
    """Replays a run. Returns its state, and whether each writer's work held, where it got a verdict."""
    state, held = begin(run, entries[0]), dict[str, bool]()

    def judge(tasks: Iterable[Task], *, continued: bool) -> None:
        # A task that ended before its model answered says nothing about the model.
        for task in (task for task in tasks if task.writes and task.end and task.id not in held):
            answered = task.opened and task.opened.session in state.answered_sessions
            if (answered or task.status == "interrupted") and is_rejected(state, task, continued=continued):
                held[task.id] = False

    for entry in entries[1:]:
        if isinstance(entry.event, ev.Admitted) and state.decision:
            continued = (state.tasks.get(spec.continues or "") for spec in state.decision.tasks)
            judge((task for task in continued if task and not task.passed_over), continued=True)
        apply(state, entry)
        if isinstance(entry.event, ev.Unverified | ev.RunEnded):
            judge((task for task in state.tasks.values() if not (task.passed_over or task.dropped)), continued=False)
        elif isinstance(entry.event, ev.Verified) and entry.event.status == "complete":
            held = {task.id: True for task in state.tasks.values() if task.merged} | held
    for name in state.attempts.chosen.rejected if state.attempts.chosen else ():
        if state.tasks[name].status == "done":
            held[name] = False
    judge((task for task in state.attempts.tasks if task.status != "done"), continued=False)
    return state, held
