"""The audit, as Markdown for a pull request.

Every word that Olympus did not write is a code span, in which no link, image, tag or @mention comes alive.
"""

import re
from collections.abc import Iterable, Iterator

from olympus.core.state import Task
from olympus.core.text import one_line, printable
from olympus.views.run_report import SOURCES, RunReport, contract
from olympus.views.terminal.brief import findings, headline, remarks
from olympus.views.units import counted, duration, spent

# GitHub refuses a pull request's body beyond 65,536 characters, and the author needs some of them.
_SECTION_SIZE = 11_000


def audit(run_report: RunReport) -> str:
    outcome = run_report.outcome
    totals = f"{counted(len(outcome.tasks), 'task')}, {spent(outcome.usage)}, {duration(outcome.seconds)}"
    sections = {
        "Goal and criteria": _criteria(run_report),
        "Observed by Olympus": _observed(run_report),
        "Not verified": (f"- {_code(doubt)}" for doubt in outcome.unverified),
        "Claimed by models": _claimed(run_report),
        "Steps": (
            f"1. {duration(step.clock)}: {step.actor} {step.fact}{': ' * bool(step.quote)}{_code(step.quote, 300)}"
            for step in run_report.steps
        ),
    }
    parts = [f"## Olympus audit: {headline(outcome)}", f"Run {_code(outcome.run)}: {totals}."]
    parts += [f"### {title}\n\n{body}" for title, lines in sections.items() if (body := _within_size(lines))]
    return "\n\n".join(parts)


def _criteria(run_report: RunReport) -> Iterator[str]:
    settings = run_report.state.settings
    yield f"- Goal: {_code(settings.goal.text, 3000)}"
    yield from (f"- Criterion: {_code(text)}" for text in settings.criteria)
    yield from (f"- Avoid: {_code(text)}" for text in settings.avoid)
    yield from (f"- Guidance: {_code(text)}" for text in run_report.state.guidance)


def _observed(run_report: RunReport) -> Iterator[str]:
    outcome = run_report.outcome
    for check in outcome.checks:
        verdicts = f"{check.before or 'not run'} before, **{check.after or 'not run'}** after"
        yield f"- **[check]** {_code(check.command)}, named by {check.by}: {verdicts}"
    yield from (f"- **[shown]** {_code(line)}" for line in outcome.shown)
    yield from (f"- **[review]** {_code(line)}" for line in findings(outcome))
    yield from (f"- **[note]** {_code(remark)}" for remark in remarks(outcome))
    sizes = {file.path: "binary" if file.added is None else f"+{file.added} -{file.removed}" for file in outcome.stat}
    fate = "delivered" if outcome.delivered else "not delivered"
    for path in outcome.changed:
        yield f"- **[diff]** {_code(path)}: {', '.join(filter(None, [sizes.get(path), fate]))}"
    yield from (f"- **[gate]** {denial.fact}: {_code(denial.quote, 300)}" for denial in run_report.denials)


def _claimed(run_report: RunReport) -> Iterator[str]:
    decision = run_report.state.decision
    reported = [task for task in run_report.state.tasks.values() if task.report]
    if reported or (decision and decision.summary):
        yield "Olympus did not check these. Each source is the one that the model named.\n"
    if decision and decision.summary:
        yield f"- **kael**: {_code(decision.summary, 3000)}"
    for task in reported:
        yield from _claims_of(task)


def _claims_of(task: Task) -> Iterator[str]:
    assert task.report
    report, model = task.report, f" on {_code(task.opened.model)}" if task.opened and task.opened.model else ""
    yield f"- **{task.spec.role}**{model}, task {_code(task.id)}, said {report.status}: {_code(report.summary)}"
    author = "Olympus" if task.by_runtime or task.direct else "Kael"
    for term, values in contract(task):
        if term in ("Goal", "Criteria"):
            yield f"  - {term} from {author}: {', '.join(_code(value, 300) for value in values[:20])}"
    for item in report.evidence:
        yield f"  - **[{SOURCES[item.source]}]** {_code(item.claim)}{' at ' * bool(item.ref)}{_code(item.ref or '')}"
    yield from (f"  - **[{finding.severity} finding]** {_code(finding.text)}" for finding in report.findings)


def _code(text: str, limit: int = 1000) -> str:
    if not (line := one_line(printable(text), limit)):
        return ""
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    space = " " * (len(fence) > 1)
    return f"{fence}{space}{line}{space}{fence}"


def _within_size(lines: Iterable[str]) -> str:
    every, size = list(lines), 0
    for count, line in enumerate(every):
        if (size := size + len(line) + 1) > _SECTION_SIZE:
            return "\n".join([*every[:count], f"\n{len(every) - count:,} more lines are on the run's HTML page."])
    return "\n".join(every)
