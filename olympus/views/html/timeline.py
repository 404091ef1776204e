"""The page's timeline of the family."""

from collections import defaultdict
from xml.etree.ElementTree import Element

from olympus.views.html.markup import tag
from olympus.views.run_report import RunReport
from olympus.views.terminal.tree import label, result
from olympus.views.traces.trace import Span, critical_path
from olympus.views.units import duration

# Tool calls that are closer than this share a tick.
_TICKS = 200


def timeline(run_report: RunReport) -> Element:
    trace, clock = run_report.trace, run_report.clock
    total = run_report.state.budget.spend.seconds or 1
    critical = {span.id for span in critical_path(trace)}
    ticks: dict[int | None, set[int]] = defaultdict(set)
    for span in trace.spans:
        if span.operation == "execute_tool":
            ticks[span.parent].add(round(clock[span.start] / total * _TICKS))

    def lane(span: Span) -> Element:
        end = clock[span.end]
        # A check is journalled when it ends, so its start is not the time of any event.
        start = clock.get(span.start, max(end - span.seconds, 0))
        tone = "bad" if span.error else "aside" if span.attributes.get("olympus.check.baseline") else span.operation
        place = f"left:{start / total:.2%};width:{(end - start) / total:.2%}"
        return tag(
            "div.lane",
            tag("a.name", label(span), href=f"#task-{span.task}") if span.task else tag("span.name", label(span)),
            tag(
                "div.track",
                tag(f"div.bar.{tone}.{'critical' * (span.id in critical)}", style=place),
                (tag("i", style=f"left:{tick / _TICKS:.1%}") for tick in sorted(ticks[span.id])),
            ),
            tag("span.number", duration(end - start)),
            tag("span.quiet", result(span).replace("_", " ")),
            title=label(span),
        )

    axis = tag("div.axis", (tag("span", duration(total * quarter / 4)) for quarter in range(5)))
    return tag(
        "div.card.timeline",
        map(lane, trace.steps),
        tag("div.lane", tag("span"), axis),
        tag("p.quiet", "Solid bars are the critical path, and ticks are tool calls. Pauses are left out."),
    )
