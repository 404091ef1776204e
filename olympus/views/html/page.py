"""A run as one HTML page that needs nothing else: no script, no font, no request."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files
from xml.etree.ElementTree import Element

from olympus.core.report import Report
from olympus.core.state import Agent, Task
from olympus.core.text import clip, listing, one_line
from olympus.views.html.markup import Content, document, tag
from olympus.views.html.timeline import timeline
from olympus.views.outcome import Outcome, TaskOutcome, change_of
from olympus.views.run_report import SOURCES, RunReport, ToolCall, contract
from olympus.views.terminal.brief import findings, headline, next_steps, remarks, whereabouts
from olympus.views.units import counted, duration, money

Patcher = Callable[[str, str], str]
"""The patch between two trees."""

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONGEST_PATCH = 200_000
_MOST_CALLS = 500
_TONES = {"pass": "good", "done": "good", "fail": "bad", "failed": "bad", "rejected": "bad", "interrupted": "bad"}


def page(run_report: RunReport, patch: Patcher) -> str:
    outcome, state = run_report.outcome, run_report.state
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{headline(outcome)}: {one_line(state.settings.goal.text, 80)}"),
        tag("style", files("olympus.views.html").joinpath("page.css").read_text(encoding="utf-8")),
    )
    sections: dict[str, list[Element]] = {
        "Shown": [tag("ul.card", (tag("li", text) for text in (*outcome.shown, *findings(outcome))))]
        * bool(outcome.shown),
        "Not verified": [tag("ul.card.doubts", (tag("li", text) for text in outcome.unverified))]
        * bool(outcome.unverified),
        "Checks": _checks(outcome),
        "Timeline": [timeline(run_report)],
        "Change": _change(run_report, patch),
        "Tasks": [_task(state.tasks[task.id], task, run_report, patch) for task in outcome.tasks],
        "Steps and gate verdicts": _steps(run_report),
        "Cost": [_cost(run_report)],
    }
    shown = (
        tag("section", tag("h2", title), body, id=title.split()[0].lower()) for title, body in sections.items() if body
    )
    return document(tag("html", head, tag("body", tag("main", _header(run_report), shown)), lang="en"))


def _header(run_report: RunReport) -> Element:
    outcome, state = run_report.outcome, run_report.state
    began = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(state.started_at))
    goal = state.settings.goal.text
    title = one_line(goal, 140)
    figures = {
        "Time": duration(outcome.seconds),
        "Tasks": str(len(outcome.tasks)),
        "Files": f"{len(outcome.changed):,}",
        "Gate denials": str(len(run_report.denials)),
        "Tokens": f"{outcome.usage.tokens:,}",
        "Cost": money(outcome.usage) or "unknown",
    }
    asked = {"Goal": [goal] * (title != goal), "Criteria": state.settings.criteria, "Avoid": state.settings.avoid}
    tone = {0: "good", 3: "open"}.get(outcome.exit_code, "bad")
    return tag(
        "header",
        tag(
            "p.quiet",
            tag(f"span.badge.{tone}", headline(outcome), id="status"),
            f" Olympus run {outcome.run} · {began}",
        ),
        tag("h1", title),
        tag("p.words.message", outcome.message),
        _terms((term, values) for term, values in asked.items() if values),
        (tag("p.quiet", line) for line in [*remarks(outcome), *next_steps(outcome)]),
        tag("div.figures", (tag("div.card", tag("b", value), name) for name, value in figures.items())),
    )


def _checks(outcome: Outcome) -> list[Element]:
    rows: list[list[Content]] = [
        [
            [tag("code", check.command), tag("pre", check.output) if check.output else None],
            check.by,
            _badge(check.before or "not run"),
            _badge(check.after or "not run"),
        ]
        for check in outcome.checks
    ]
    return [_table(["Run by Olympus", "Named by", "Before", "After"], rows)] if rows else []


def _change(run_report: RunReport, patch: Patcher) -> list[Element]:
    outcome = run_report.outcome
    if not outcome.changed:
        return []
    summary = tag("summary", tag("b", f"{whereabouts(outcome)}:"), f" {listing(outcome.changed)}")
    return [tag("details.card", summary, (_diff(patch(*trees)) for trees in change_of(run_report.state)), open="")]


def _task(task: Task, told: TaskOutcome, run_report: RunReport, patch: Patcher) -> Element:
    route = " on ".join(filter(None, [told.model, told.harness]))
    summary = tag(
        "summary",
        tag("b", task.id),
        f" {task.spec.role} ",
        _badge(told.status),
        _badge("dropped") if task.dropped else None,
        tag("span.quiet.route", route),
    )
    parts = [
        tag("div", tag("h3", "Contract"), _terms(contract(task))),
        tag("div", tag("h3", "Claimed by the model"), _report(task.report)) if task.report else None,
    ]
    return tag(
        "details.card.task",
        summary,
        tag("div.columns", parts),
        tag(
            "div.observed", tag("h3", "Observed by Olympus"), _observed(task, run_report.calls.get(task.id, []), patch)
        ),
        id=f"task-{task.id}",
        open="",
    )


def _report(report: Report) -> Iterator[Element]:
    yield tag("p.words", report.summary)
    claims = [(SOURCES[item.source], item.claim, item.ref) for item in report.evidence]
    claims += [(f"{finding.severity} finding", finding.text, None) for finding in report.findings]
    claims += [("request", report.request.question, None)] if report.request else []
    claims += [("verdict", report.verdict, None)] if report.verdict else []
    for kind, text, ref in claims:
        yield tag("p.words.claim", tag("span.badge", kind), f" {text} ", tag("code.quiet", ref) if ref else None)
    if details := report.details.model_dump(mode="json", exclude_defaults=True):
        yield tag("pre", json.dumps(details, indent=2, ensure_ascii=False))


def _observed(task: Task, calls: list[ToolCall], patch: Patcher) -> Iterator[Element]:
    end = task.end
    if end and (problem := end.denial.message if end.denial else end.problem):
        yield tag("p.words.bad", problem)
    if calls:
        latest = calls[-_MOST_CALLS:]
        left_out = f", of which these are the last {_MOST_CALLS}" * (len(calls) > _MOST_CALLS)
        lines = (tag("span.bad" if call.ok is False else "span", call.text) for call in latest)
        yield tag("details", tag("summary", counted(len(calls), "tool call"), left_out), tag("pre.lines", lines))
    if not task.start:
        yield tag("p.quiet", "It has not started.")
    elif end and end.tree and end.changed:
        yield _diff(patch(task.start.base, end.tree))
    elif end:
        yield tag("p.quiet", "A tester's edits are never kept." if "test" in task.duties else "It changed no file.")
    else:
        yield tag("p.quiet", "It has not ended.")


def _diff(patch: str) -> Element:
    lines, in_hunk = [], False
    for line in clip(patch, _LONGEST_PATCH).removesuffix("\n").split("\n"):
        if line.startswith(("diff --git ", "@@")):
            in_hunk = line.startswith("@@")
            lines.append(tag("span.quiet", line) if in_hunk else tag("span.file", _file_named(line)))
        elif in_hunk or not line.startswith(("index ", "--- ", "+++ ")):
            kind = {"+": "added", "-": "removed"}.get(line[:1], "")
            lines.append(tag(f"span.{kind}", line.removesuffix("\r")))
    return tag("pre.lines", lines)


def _file_named(header: str) -> str:
    """Returns the path, which git gives twice; both, where they differ."""
    both = header.removeprefix("diff --git ")
    path = both[len(both) // 2 + 3 :]
    return path if both == f"a/{path} b/{path}" else both


def _steps(run_report: RunReport) -> list[Element]:
    rows = [
        [
            tag("span.quiet", duration(step.clock)),
            tag(f"span.{step.tone}", tag("b", step.actor), f" {step.fact}"),
            tag("span.words", clip(step.quote, 2000)),
        ]
        for step in run_report.steps
    ]
    return [_table(["At", "What happened", "About"], rows)] if rows else []


def _cost(run_report: RunReport) -> Element:
    state = run_report.state

    def row(name: str, agent: Agent) -> list[Content]:
        usage = agent.spend.usage
        counts = (f"{count:,}" for count in (usage.input_tokens, usage.cached_tokens, usage.output_tokens))
        return [name, agent.opened.model if agent.opened else "", *counts, money(usage) or "unknown"]

    agents = [("kael", state.kael), *state.tasks.items()]
    rows = [row(name, agent) for name, agent in agents if agent.opened] + [
        row("Total", Agent(spend=state.budget.spend))
    ]
    return _table(["Agent", "Model", "Input tokens", "Of them cached", "Output tokens", "Cost"], rows)


def _terms(terms: Iterable[tuple[str, Iterable[str]]]) -> Element:
    return tag("dl", ([tag("dt", term), (tag("dd.words", value) for value in values)] for term, values in terms))


def _badge(word: str) -> Element:
    return tag(f"span.badge.{_TONES.get(word, '')}", word.replace("_", " "))


def _table(headings: list[str], rows: Iterable[Iterable[Content]]) -> Element:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    return tag("div.card.sheet", tag("table", head, tag("tbody", body)))
