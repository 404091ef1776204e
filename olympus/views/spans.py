"""A run's events as spans. Ids depend only on the journal, so they survive a crash and a resume."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from olympus.core import events as ev
from olympus.core.fold import apply, begin
from olympus.core.state import Spend, State

Attributes = dict[str, str | int | float | bool]


@dataclass
class Span:
    id: int
    parent: int | None
    name: str
    start: float
    attributes: Attributes
    end: float | None = None
    error: str | None = None
    links: list[tuple[int, str]] = field(default_factory=list)
    events: list[tuple[float, str, Attributes]] = field(default_factory=list)


def trace_id(run: str) -> int:
    return int.from_bytes(hashlib.sha256(run.encode()).digest()[:16])


class Family:
    """The spans of one run, built an entry at a time."""

    def __init__(self, run: str, first: ev.Entry) -> None:
        self.state: State = begin(run, first)
        self.spans: list[Span] = []
        self.root = self._open(
            first, None, "invoke_workflow olympus", {"gen_ai.workflow.name": "olympus", "olympus.run": run}
        )
        self._tasks: dict[str, Span] = {}
        self._tools: dict[tuple[str | None, str], Span] = {}
        self._turn: Span | None = None
        self._spend: dict[int, Spend] = {}

    def add(self, entry: ev.Entry) -> None:
        apply(self.state, entry)
        match event := entry.event:
            case ev.TurnStarted(task=None):
                self._turn = self._open(entry, self.root, "plan kael", {"gen_ai.agent.name": "kael"})
                self._describe_session(self._turn, self.state.kael.opened)
            case ev.TurnEnded(task=None) if self._turn:
                self._turn.end, self._turn.error = entry.at, event.error
            case ev.TaskStarted():
                self._start_task(entry, event.task)
            case ev.SessionOpened() if event.task:
                self._describe_session(self._tasks[event.task], event)
            case ev.TaskEnded() if span := self._tasks.get(event.task):
                span.end, span.error = entry.at, None if event.status == "done" else event.status
                span.attributes["olympus.task.status"] = event.status
            case ev.ToolStarted():
                attributes: Attributes = {"gen_ai.tool.name": event.name, "gen_ai.tool.call.id": event.call}
                span = self._open(entry, self._agent(event.task), f"execute_tool {event.name}", attributes)
                self._tools[event.task, event.call] = span
            case ev.ToolEnded() if span := self._tools.pop((event.task, event.call), None):
                span.end, span.error = entry.at, None if event.ok else "tool_error"
            case ev.UsageReported():
                for span in (self._agent(event.task), self.root):
                    self._spend.setdefault(span.id, Spend()).add(event.usage)
                    span.attributes |= _usage(self._spend[span.id])
            case ev.CheckRan():
                attributes = {
                    "olympus.check.command": event.command,
                    "olympus.check.baseline": event.baseline,
                }
                span = self._open(entry, self.root, "check", attributes | {"olympus.check.verdict": event.verdict})
                span.start, span.end = entry.at - event.seconds, entry.at
                span.error = "check_failed" if event.verdict == "fail" and not event.baseline else None
        self._note_verdicts(entry)

    def finish(self) -> list[Span]:
        """Closes what is still open at the last event."""
        ending = self.state.ending
        self.root.attributes["olympus.status"] = ending.status if ending else "unfinished"
        self.root.end = self.state.at
        self.root.error = ending.reason if ending and ending.status != "waiting" else None
        for span in self.spans:
            if span.end is None:
                span.end, span.error = self.state.at, "interrupted"
        return self.spans

    def _open(self, entry: ev.Entry, parent: Span | None, name: str, attributes: Attributes) -> Span:
        number = int.from_bytes(hashlib.sha256(f"{self.state.id} {entry.seq}".encode()).digest()[:8])
        operation: Attributes = {"gen_ai.operation.name": name.split()[0]} if " " in name else {}
        self.spans.append(Span(number, parent.id if parent else None, name, entry.at, operation | attributes))
        return self.spans[-1]

    def _agent(self, task: str | None) -> Span:
        return self._tasks[task] if task else self._turn or self.root

    def _start_task(self, entry: ev.Entry, name: str) -> None:
        task = self.state.tasks[name]
        attributes: Attributes = {"gen_ai.agent.name": task.spec.role, "gen_ai.agent.id": name}
        span = self._tasks[name] = self._open(entry, self.root, f"invoke_agent {task.spec.role}", attributes)
        links = [(other, "after") for other in task.spec.after] + (
            [(task.previous.id, "continues")] if task.previous else []
        )
        span.links = [(self._tasks[other].id, kind) for other, kind in links if other in self._tasks]

    def _describe_session(self, span: Span, opened: ev.SessionOpened | None) -> None:
        if opened:
            span.attributes |= {
                "gen_ai.conversation.id": opened.session,
                "gen_ai.provider.name": opened.provider,
            }
            span.attributes["olympus.harness"] = opened.route.harness
            models = {
                "gen_ai.request.model": opened.route.model or opened.model,
                "gen_ai.response.model": opened.model,
            }
            span.attributes |= {key: model for key, model in models.items() if model}

    def _note_verdicts(self, entry: ev.Entry) -> None:
        event = entry.event
        if isinstance(event, ev.Admitted | ev.Verified):
            self.root.events.append((entry.at, "gate", {"olympus.gate.verdict": type(event).__name__.lower()}))
        denials = event.denials if isinstance(event, ev.Denied | ev.Unverified) else ()
        denials = (event.denial,) if isinstance(event, ev.TaskEnded | ev.RunEnded) and event.denial else denials
        for denial in denials:
            attributes: Attributes = {"olympus.gate.verdict": "denied", "olympus.gate.rule": denial.rule}
            self.root.events.append(
                (entry.at, "gate", attributes | ({"olympus.task": denial.task} if denial.task else {}))
            )


def family_of(run: str, entries: Iterable[ev.Entry]) -> Family:
    first, *rest = entries
    family = Family(run, first)
    for entry in rest:
        family.add(entry)
    return family


def _usage(spend: Spend) -> Attributes:
    cost = spend.usage.cost_usd
    return {
        "gen_ai.usage.input_tokens": spend.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": spend.cached_tokens,
        "gen_ai.usage.output_tokens": spend.output_tokens,
    } | ({} if cost is None else {"olympus.cost_usd": cost})
