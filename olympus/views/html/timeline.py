"""The lanes of a run's timeline."""

from collections import defaultdict
from typing import NamedTuple

from olympus.views.run_report import RunReport
from olympus.views.terminal.tree import label, result
from olympus.views.traces.trace import Span, critical_path

# Tool calls that are closer than this share a tick.
_TICKS = 200


class Lane(NamedTuple):
    """One turn of Kael's, task or check. Places are percentages of the run's working time."""

    label: str
    target: str
    """The id of the part of the page that tells more of it."""
    classes: str
    left: float
    width: float
    ticks: list[float]
    seconds: float
    result: str


def lanes(run_report: RunReport, running: bool) -> list[Lane]:
    trace, clock = run_report.trace, run_report.clock
    total = run_report.state.budget.spend.seconds or 1
    critical = {span.id for span in critical_path(trace)}
    ticks: dict[int | None, set[float]] = defaultdict(set)
    for span in trace.spans:
        if span.operation == "execute_tool":
            ticks[span.parent].add(round(clock[span.start] / total * _TICKS) * 100 / _TICKS)

    def lane(span: Span) -> Lane:
        end = clock[span.end]
        # A check is journalled when it ends, so its start is not the time of any event.
        start = clock.get(span.start, max(end - span.seconds, 0))
        # A trace ends whatever is still open as interrupted.
        goes_on = running and span.end == run_report.state.at and span.error == "interrupted"
        usual = "aside" if span.attributes.get("olympus.check.baseline") else span.operation
        tone = "bad" if span.error and not goes_on else usual
        is_check = span.operation == "check" and run_report.outcome.checks
        return Lane(
            label(span),
            f"task-{span.task}" if span.task else "checks" if is_check else "steps",
            f"{tone} critical" if span.id in critical else tone,
            round(min(start / total * 100, 99.5), 2),
            round(max((end - start) / total * 100, 0.5), 2),
            sorted(ticks[span.id]),
            end - start,
            "running" if goes_on else result(span).replace("_", " "),
        )

    return [lane(span) for span in trace.steps]
