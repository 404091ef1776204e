"""A trace as a tree of text, with its critical path."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from olympus.core.records import Usage
from olympus.core.text import one_line, printable
from olympus.views.traces.trace import Mark, Span, Trace, critical_path
from olympus.views.units import amount, counted, duration, money

_BAR = 16
_LABEL = 26


def trace_tree(trace: Trace) -> str:
    root, path = trace.root, critical_path(trace)
    critical, names = {span.id for span in path}, {span.id: span.task for span in trace.spans}
    tools: dict[int | None, Counter[str]] = defaultdict(Counter)
    for span in trace.spans:
        if span.operation == "execute_tool":
            tools[span.parent][span.text("gen_ai.tool.name")] += 1
    denials = [mark for mark in root.marks if mark.attributes.get("olympus.gate.verdict") == "denied"]
    rows: list[Span | Mark] = [*trace.steps, *denials]
    rows.sort(key=lambda row: row.at if isinstance(row, Mark) else row.start)
    lines = [_heading(root), f"Trace {trace.id:032x}", ""]
    for row in rows:
        branch, stem = ("└─", "  ") if row is rows[-1] else ("├─", "│ ")
        if isinstance(row, Mark):
            about = f" (task {task})" if (task := row.attributes.get("olympus.task")) else ""
            lines.append(f"  {branch} denied by the gate {row.attributes.get('olympus.gate.rule')}{about}")
            continue
        lines.append(f"{'*' if row.id in critical else ' '} {branch} {_columns(row, root)}".rstrip())
        if notes := "; ".join(_notes(row, names, tools[row.id])):
            lines.append(f"  {stem}   {one_line(notes, 73)}")
    route = " > ".join(span.task or span.role or span.name for span in path)
    if path:
        summary = f"* Critical path, {duration(sum(span.seconds for span in path))}: {route}"
        lines += ["", textwrap.fill(summary, 80, subsequent_indent="  ", break_on_hyphens=False)]
    return printable("\n".join(lines))


def label(span: Span) -> str:
    if span.operation == "check":
        when = "before" if span.attributes.get("olympus.check.baseline") else "check"
        return f"{when}: {span.text('olympus.check.command')}"
    return f"{span.task} ({span.role})" if span.task else span.role or span.name


def result(span: Span) -> str:
    return span.text("olympus.task.status") or span.text("olympus.check.verdict") or span.error or ""


def _heading(root: Span) -> str:
    status = root.text("olympus.status") + (f" ({root.error})" if root.error else "")
    usd, approximate = root.number("olympus.cost_usd"), bool(root.attributes.get("olympus.cost_approximate"))
    cost = money(Usage(cost_usd=usd, cost_approximate=approximate)) if usd else ""
    facts = filter(None, [status, duration(root.seconds), counted(root.tokens, "token"), cost])
    return f"Run {root.text('olympus.run')}: {', '.join(facts)}"


def _columns(span: Span, root: Span) -> str:
    def cell(at: float) -> int:
        return min(max(int((at - root.start) / (root.seconds or 1) * _BAR), 0), _BAR - 1)

    bar = ("·" * cell(span.start)).ljust(cell(span.end) + 1, "█").ljust(_BAR, "·")
    tokens = amount(span.tokens) if span.tokens else ""
    name = one_line(label(span), _LABEL)
    return f"{name:<{_LABEL}} {bar} {duration(span.seconds):>6} {tokens:>6} {result(span)}"


def _notes(span: Span, names: dict[int, str], tools: Counter[str]) -> Iterator[str]:
    yield from (f"{kind} {names.get(other, '?')}" for other, kind in span.links)
    if tools:
        yield "tools: " + ", ".join(f"{count} {name}" for name, count in tools.most_common())
