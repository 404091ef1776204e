"""A run's events as spans. Ids depend only on the journal, so they survive a crash and a resume."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from olympus.core import events as ev
from olympus.core.state import Spend, State
from olympus.fold import apply, begin
from olympus.views.gate_results import gate_results
from olympus.views.traces.trace import Attributes, Mark, Span, Trace

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


class Context(NamedTuple):
    """A run's place in a trace."""

    trace: int
    parent: int | None
    sampled: bool


def context_of(run: str, traceparent: str | None) -> Context:
    """Returns a run's trace context. As W3C Trace Context asks, a header that does not parse starts a new trace."""
    if found := _TRACEPARENT.fullmatch((traceparent or "").strip()):
        return Context(int(found[1], 16), int(found[2], 16), bool(int(found[3], 16) & 1))
    return Context(_digest(run, 16), None, sampled=True)


class SpanBuilder:
    """The spans of one run, built an entry at a time."""

    def __init__(self, run: str, first: ev.Entry) -> None:
        assert isinstance(first.event, ev.RunStarted)
        self.state: State = begin(run, first)
        self.context = context_of(run, first.event.traceparent)
        self.closed: list[Span] = []
        """The spans that no later event changes, in the order that they ended."""
        self._open: dict[int, Span] = {}
        self._content = self.state.settings.config.telemetry.content
        self._root = self._start(first, None, "invoke_workflow olympus", _describe_run(self.state))
        self._root.parent = self.context.parent
        self._agents: dict[str | None, Span] = {}
        self._tools: dict[str | None, dict[str, Span]] = defaultdict(dict)
        self._spend: dict[int, Spend] = defaultdict(Spend)

    def add(self, entry: ev.Entry) -> None:
        state, event, last_seen = self.state, entry.event, self._root.end
        consumes = isinstance(event, ev.Proposed | ev.Denied | ev.Verified)
        results = (
            [state.tasks[news.task] for news in state.kael.inbox if isinstance(news, ev.TaskEnded)] if consumes else []
        )
        counts = [task.consumed for task in results]
        if not state.ending or isinstance(event, ev.RunResumed):  # A later `apply` or `undo` is not the run's time.
            self._root.end = entry.at
        apply(state, entry)
        for task, before in zip(results, counts, strict=True):
            if task.consumed > before:
                self._mark(entry, "consumed", {"olympus.task": task.id})
        for verdict, denial in gate_results(event):
            about = {"olympus.gate.rule": denial.rule, "olympus.task": denial.task} if denial else {}
            self._mark(entry, "gate", _present({"olympus.gate.verdict": verdict, **about}))
        match event:
            case ev.RunResumed():
                for agent in [None, *self._tools]:
                    self._end_turn(agent, last_seen, "interrupted")
                self._mark(entry, "resumed", _present({"olympus.lifted": " ".join(event.lifted)}))
            case ev.Asked() | ev.Answered() | ev.Guided() | ev.Delivered() | ev.Undone():
                self._mark(entry, type(event).__name__.lower(), {})
            case ev.TurnStarted():
                if event.task is None:
                    self._agents[None] = self._start(entry, self._root, "plan kael", {"gen_ai.agent.name": "kael"})
                self._agents[event.task].attributes |= _describe_session(state.agent(event.task).opened)
                _add_message(self._agents[event.task], "user", event.prompt)
            case ev.TurnEnded():
                _add_message(self._agents[event.task], "assistant", event.reply)
                self._end_turn(event.task, entry.at, event.error)
            case ev.TaskStarted():
                self._start_task(entry, event.task)
            case ev.TaskEnded():
                span = self._agents.get(event.task) or self._start_task(entry, event.task)
                span.attributes["olympus.task.status"] = event.status
                self._close(span, entry.at, None if event.status in ("done", "evidence_request") else event.status)
            case ev.ToolStarted():
                self._start_tool(entry, event)
            case ev.ToolEnded() if tool := self._tools[event.task].pop(event.call, None):
                self._close(tool, entry.at, None if event.ok else "tool_error")
            case ev.UsageReported() if agent_span := self._agents.get(event.task):
                self._spend[agent_span.id].add(event.usage)
            case ev.CheckRan():
                self._add_check(entry, event)

    def unclosed(self) -> list[Span]:
        """Returns the root, then whatever was cut off, as they stand at the last event."""
        state, ending = self.state, self.state.ending
        root, *cut_off = (
            replace(span, end=self._root.end, error="interrupted", attributes=span.attributes | self._usage(span))
            for span in self._open.values()
        )
        root.attributes |= {"olympus.status": ending.status if ending else "unfinished"} | _usage(state.budget.spend)
        root.error = ending.reason if ending and ending.status != "waiting" else None
        root.marks = list(root.marks)
        return [root, *cut_off]

    def trace(self) -> Trace:
        spans = [*self.unclosed(), *self.closed]
        return Trace(self.context.trace, spans[0], spans)

    def _start(self, entry: ev.Entry, parent: Span | None, name: str, attributes: Attributes) -> Span:
        number = _digest(f"{self.state.id} {entry.seq}", 8)
        operation: Attributes = {"gen_ai.operation.name": name.split()[0]} if " " in name else {}
        span = Span(number, parent.id if parent else None, name, entry.at, entry.at, operation | attributes)
        self._open[number] = span
        return span

    def _close(self, span: Span, at: float, error: str | None) -> None:
        if self._open.pop(span.id, None):
            span.end, span.error = at, error
            span.attributes |= self._usage(span)
            self.closed.append(span)

    def _mark(self, entry: ev.Entry, name: str, attributes: Attributes) -> None:
        self._root.marks.append(Mark(entry.at, name, attributes))

    def _usage(self, span: Span) -> Attributes:
        return _usage(self._spend[span.id]) if span.id in self._spend else {}

    def _end_turn(self, task: str | None, at: float, error: str | None) -> None:
        for tool in self._tools.pop(task, {}).values():
            self._close(tool, at, "interrupted" if error else None)
        if task is None and None in self._agents:
            self._close(self._agents[None], at, error)

    def _start_task(self, entry: ev.Entry, name: str) -> Span:
        task = self.state.tasks[name]
        attributes: Attributes = {"gen_ai.agent.name": task.spec.role, "gen_ai.agent.id": name}
        attributes |= _present({"olympus.task.by_runtime": task.by_runtime})
        span = self._agents[name] = self._start(entry, self._root, f"invoke_agent {task.spec.role}", attributes)
        links = [(other, "after") for other in task.spec.after]
        links += [(task.previous.id, "continues")] if task.previous else []
        span.links = [(self._agents[other].id, kind) for other, kind in links if other in self._agents]
        return span

    def _start_tool(self, entry: ev.Entry, event: ev.ToolStarted) -> None:
        attributes: Attributes = {"gen_ai.tool.name": event.name, "gen_ai.tool.call.id": event.call}
        if self._content:
            attributes["gen_ai.tool.call.arguments"] = event.detail
        parent = self._agents.get(event.task, self._root)
        self._tools[event.task][event.call] = self._start(entry, parent, f"execute_tool {event.name}", attributes)

    def _add_check(self, entry: ev.Entry, event: ev.CheckRan) -> None:
        attributes: Attributes = {
            "olympus.check.command": event.command,
            "olympus.check.baseline": event.baseline,
            "olympus.check.verdict": event.verdict,
        }
        if self._content:
            attributes["olympus.check.output"] = event.output
        span = self._start(entry, self._root, "check", attributes)
        span.start = max(entry.at - event.seconds, self._root.start)
        self._close(span, entry.at, "check_failed" if event.verdict == "fail" and not event.baseline else None)


def build_spans(run: str, entries: Iterable[ev.Entry]) -> SpanBuilder:
    first, *rest = entries
    builder = SpanBuilder(run, first)
    for entry in rest:
        builder.add(entry)
    return builder


def _digest(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])


def _present(values: Mapping[str, str | float | None]) -> Attributes:
    return {key: value for key, value in values.items() if value}


def _describe_run(state: State) -> Attributes:
    limits = state.settings.config.limits
    caps = {f"olympus.limit.{name}": getattr(limits, name) for name in ("jobs", "spawns", "tokens", "cost_usd")}
    described: Attributes = {
        "gen_ai.workflow.name": "olympus",
        "olympus.run": state.id,
        "olympus.maintenance": state.settings.goal.maintenance,
    }
    return described | _present(caps)


def _describe_session(opened: ev.SessionOpened | None) -> Attributes:
    assert opened
    described = {
        "gen_ai.conversation.id": opened.session,
        "gen_ai.provider.name": opened.provider,
        "gen_ai.request.model": opened.route.model or opened.model,
        "gen_ai.response.model": opened.model,
        "olympus.harness": opened.route.harness,
    }
    return _present(described)


def _add_message(span: Span, role: str, text: str | None) -> None:
    if text is not None:
        key, extra = (
            ("gen_ai.input.messages", {}) if role == "user" else ("gen_ai.output.messages", {"finish_reason": "stop"})
        )
        message = {"role": role, "parts": [{"type": "text", "content": text}], **extra}
        span.attributes[key] = json.dumps([*json.loads(span.text(key) or "[]"), message], ensure_ascii=False)


def _usage(spend: Spend) -> Attributes:
    cost = spend.usage.cost_usd
    return {
        "gen_ai.usage.input_tokens": spend.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": spend.cached_tokens,
        "gen_ai.usage.output_tokens": spend.output_tokens,
    } | ({} if cost is None else {"olympus.cost_usd": cost, "olympus.cost_approximate": spend.usage.cost_approximate})
