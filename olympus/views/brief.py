"""The closing brief: the result first, then the evidence, then the next command."""

from collections.abc import Iterator

from olympus.core.text import listing, one_line, printable
from olympus.views.outcome import Outcome

_HEADLINES = {
    "complete": "Complete",
    "answered": "Answered",
    "waiting": "Waiting for you",
    "unfinished": "Unfinished: still running, or killed",
}


def brief(outcome: Outcome) -> str:
    blocks = (_headline(outcome), outcome.summary, "\n".join(_facts(outcome)), "\n".join(next_steps(outcome)))
    return printable("\n\n".join(block for block in blocks if block))


def _headline(outcome: Outcome) -> str:
    reason = f" ({outcome.reason})" if outcome.reason not in (None, outcome.status) and outcome.exit_code != 3 else ""
    return f"{_HEADLINES.get(outcome.status, outcome.status.capitalize())}{reason}."


def _facts(outcome: Outcome) -> Iterator[str]:
    if outcome.changed:
        where = (
            f"On branch {outcome.branch}"
            if outcome.branch
            else "Changed"
            if outcome.delivered
            else "Not in your checkout"
        )
        yield f"{where}: {listing(outcome.changed)}"
    for check in outcome.checks:
        yield f"Check {one_line(check.command)}: {check.before or 'not run'} before, {check.after or 'not run'} after"
        yield from (f"  | {line}" for line in (check.output or "").splitlines()[-8:])
    if (measure := outcome.measure) and measure.delta is not None:
        yield f"Measured: {measure.before:g} to {measure.after:g} ({measure.delta:+g}), target {measure.target:g}"
    lists = {
        "Tests edited": outcome.edited_tests,
        "Dropped": outcome.dropped,
        "Ignored by git, so not delivered": outcome.ignored,
    }
    yield from (f"{label}: {listing(names)}" for label, names in lists.items() if names)
    yield from outcome.notes
    usage = outcome.usage
    cost = "" if usage.cost_usd is None else f", {'~' * usage.cost_approximate}${usage.cost_usd:.2f}"
    yield f"Run {outcome.run}: {len(outcome.tasks)} task(s), {usage.tokens:,} tokens{cost}, {outcome.seconds:g} s"


def next_steps(outcome: Outcome) -> Iterator[str]:
    if outcome.question:
        flags = '--answer "..."' if outcome.reason == "question" else "--approve (or --reject)"
        yield f"Next: olympus resume {flags}"
    elif outcome.exit_code:
        renews = (
            f" (with --approve to lift the limit on {' and '.join(outcome.renewable)})" if outcome.renewable else ""
        )
        yield f"To go on: olympus resume{renews}"
    if outcome.delivered:
        yield "To review it: olympus diff. To take it back: olympus undo."
    elif outcome.changed or any(task.changed or task.status == "interrupted" for task in outcome.tasks):
        yield "The work is kept: olympus diff shows it, and olympus apply writes it to your checkout."
    if outcome.reason == "blocked" and not outcome.tasks:
        yield 'For a commit, pass --branch NAME. For pushes, tags or history, use: olympus maintain "..."'
