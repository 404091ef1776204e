"""Every state transition. The same events always give the same state."""

import re
from collections.abc import Iterable

from olympus.core import events as ev
from olympus.core import globs
from olympus.core.decision import Decision, TaskSpec, in_order
from olympus.core.records import Denial, Question
from olympus.core.state import Fact, State, Task

SPECIALISTS = ("atlas", "argus", "talos", "thales", "helios")

# Two runs of a check that differ only in their timings or addresses say the same thing.
_NOISE = re.compile(r"\b\d+(\.\d+)? ?(ms|s|sec|seconds)\b|duration_ms:? [\d.]+|\b0x[0-9a-f]{6,}\b")


def fold(run: str, entries: Iterable[ev.Entry]) -> State:
    first, *rest = entries
    state = begin(run, first)
    for entry in rest:
        apply(state, entry)
    return state


def begin(run: str, entry: ev.Entry) -> State:
    event = entry.event
    assert isinstance(event, ev.RunStarted)
    state = State(
        id=run,
        settings=event.settings,
        harness=event.harness,
        head=event.head,
        started_at=entry.at,
        at=entry.at,
        start=event.tree,
        base=event.tree,
        candidate=event.tree,
        seen={event.tree},
        seen_at_round=1,
    )
    if event.settings.goal.maintenance:
        spec = TaskSpec(id="maintain", role="aegis", goal=event.settings.goal.text)
        state.batch, state.phase = [_add_task(state, spec)], "working"
    return state


def apply(state: State, entry: ev.Entry) -> None:
    """In place, so that the cost of an event does not grow with the run."""
    _pass_time(state, entry)
    match event := entry.event:
        case ev.UsageReported():
            for spend in (state.spend, state.provider_spend[event.provider], state.agent(event.task).spend):
                spend.add(event.usage)
        case ev.SessionOpened():
            agent = state.agent(event.task)
            if event.task and not (agent.opened and agent.opened.provider == event.provider):
                state.provider_spend[event.provider].spawns += 1
            agent.opened = event
        case ev.TurnStarted() | ev.TurnEnded():
            _turn(state, event)
        case ev.Proposed():
            _consume(state)
            state.decision, state.phase = event.decision, "judging"
            _declare(state, event.decision)
        case ev.Denied():
            _consume(state)
            _deny(state, event)
        case ev.Admitted():
            assert state.decision
            _admit(state, state.decision, event.candidate)
        case ev.Asked():
            state.question = event.question
        case ev.Answered():
            _answer(state, event)
        case ev.Guided():
            state.guidance.append(event.text)
            state.inbox.append(event)
        case ev.TaskStarted():
            _start_task(state, event)
        case ev.TaskEnded():
            _end_task(state, event)
        case ev.BatchSettled():
            _end_round(state)
            state.phase = "deciding" if state.decision and not state.decision.final else "verifying"
        case ev.CheckRan():
            _check(state, event)
        case ev.Measured():
            state.measurements[event.command, event.tree] = event
            state.inbox.append(event)
        case ev.Inspected():
            state.inspection = event
        case ev.Unverified():
            _fail_attempt(state, event)
        case ev.Verified() if not state.has_unread_guidance:
            state.inbox_sent = len(state.inbox)
            _consume(state)
            state.verified, state.phase = event, "delivering"
        case ev.Rebased():
            state.base, state.candidate, state.verified = event.base, event.candidate, None
            state.rebases += 1
            state.inbox.append(event)
            state.phase = "verifying" if state.phase == "delivering" else state.phase
        case ev.DeliveryStarted():
            state.pending_delivery = event
        case ev.Delivered() if state.pending_delivery:
            # Work in place is recorded from the start each time that the run ends.
            earlier = [] if state.settings.in_place else state.deliveries
            state.deliveries, state.pending_delivery, state.undone = (
                [*earlier, state.pending_delivery],
                None,
                False,
            )
        case ev.DeliveryAbandoned():
            state.pending_delivery = None
        case ev.Undone():
            state.deliveries.pop()
            state.undone = not state.deliveries
        case ev.Noted() if event.text not in state.notes:
            state.notes.append(event.text)
        case ev.RunEnded():
            _end_run(state, event)
        case ev.RunResumed():
            _resume(state, event)
    if state.phase in ("verifying", "delivering", "giving_up") and state.has_unread_guidance:
        # No run ends on a decision that was made without it.
        state.phase, state.verified = "deciding", None


def _pass_time(state: State, entry: ev.Entry) -> None:
    if not state.ending and not state.question and not isinstance(entry.event, ev.RunResumed):
        elapsed = max(0.0, entry.at - state.at)
        state.spend.seconds += elapsed
        for provider in +state.open_turns:
            state.provider_spend[provider].seconds += elapsed
    state.at = entry.at


def _turn(state: State, event: ev.TurnStarted | ev.TurnEnded) -> None:
    agent = state.agent(event.task)
    assert agent.opened
    state.open_turns[agent.opened.provider] += 1 if isinstance(event, ev.TurnStarted) else -1
    if isinstance(event, ev.TurnStarted):
        agent.turn = event
        if event.task is None:
            state.inbox_sent = len(state.inbox)
    elif not event.error:
        state.answered_sessions.add(agent.opened.session)


def _consume(state: State) -> None:
    for news in state.inbox[: state.inbox_sent]:
        if isinstance(news, ev.TaskEnded):
            state.tasks[news.task].consumed += 1
    del state.inbox[: state.inbox_sent]
    state.inbox_sent, state.kael.turn = 0, None


def _declare(state: State, decision: Decision) -> None:
    # Even a denied decision counts: Kael cannot take back that he saw a security defect.
    state.kind = decision.kind or state.kind
    if decision.kind == "security_bug" or any(task.basis == "security_defect" for task in decision.tasks):
        state.declared.add("security_bug")


def _list(state: State, denials: Iterable[Denial]) -> None:
    for denial in denials:
        state.denials.append(denial)
        if denial.lift:
            state.liftable.add(denial.lift)


def _deny(state: State, event: ev.Denied | ev.Unverified) -> None:
    _list(state, event.denials)
    state.denied_in_a_row += 1
    state.inbox.append(event)
    state.phase = "deciding"


def is_retry(state: State, task: TaskSpec) -> bool:
    return task.role == "kovan" and globs.overlap(task.write, state.failed_scopes)


def _admit(state: State, decision: Decision, candidate: str) -> None:
    state.candidate = candidate
    if state.kind:
        state.declared.add(state.kind)
    state.measure = decision.measure or state.measure
    if decision.checks is not None:
        state.kael_checks = dict.fromkeys(state.kael_checks, False) | dict.fromkeys(decision.checks, True)
    for name in decision.drop:
        state.tasks[name].dropped = True
    if decision.action == "finish":
        state.phase = "verifying" if decision.status == "complete" else "giving_up"
        return
    state.denied_in_a_row = 0
    if decision.action == "ask":
        state.phase, state.question = "deciding", Question(text=decision.question)
        return
    state.batch, state.phase = [_add_task(state, spec) for spec in in_order(decision.tasks)], "working"
    state.retries += any(task.is_retry for task in state.batch)


def _add_task(state: State, spec: TaskSpec) -> Task:
    previous = state.consulted.get(spec.role) or state.tasks.get(spec.continues or "")
    while previous and previous.successor:
        previous = state.tasks[previous.successor]
    task = state.tasks[spec.id] = Task(spec=spec, previous=previous, is_retry=is_retry(state, spec))
    if previous:
        previous.successor = spec.id
    if spec.role in SPECIALISTS:
        state.consulted[spec.role] = task
    return task


def _answer(state: State, event: ev.Answered) -> None:
    question, state.question = state.question, None
    assert question
    state.answers.append((question, event))
    state.inbox.append(event)
    state.approvals |= dict.fromkeys(question.approves, event.approved)
    if event.assumed:
        _end_round(state)
    elif not question.approves:
        _learn(state, Fact("the user's answer", f"{question.text}\n{event.text}"))
        state.idle_rounds = 0


def _start_task(state: State, event: ev.TaskStarted) -> None:
    task = state.tasks[event.task]
    task.status, task.start, task.evidence_seen = "running", event, len(state.evidence)
    task.objections_shown = tuple(state.objections)
    state.spend.spawns += 1
    state.consultations[task.spec.role] += 1


def _end_task(state: State, event: ev.TaskEnded) -> None:
    task = state.tasks[event.task]
    task.status, task.end, task.turn = event.status, event, None
    state.inbox.append(event)
    _list(state, [event.denial] if event.denial else [])
    if event.candidate:
        state.candidate = event.candidate
    if task.writes and event.tree:
        state.seen.add(event.tree)
    if not (report := event.report):
        return
    role = task.spec.role
    _learn(state, Fact(f"report of {task.id} ({role})", report.as_text(), role))
    if role == "helios" and event.status == "done" and report.verdict != "do_not_optimize":
        state.proposal = task
    if role == "vera" and task.start:
        _review(state, task, task.start.tree)
    # A diagnosis describes the defect that the run is there to fix; these roles judge the work itself.
    if role in ("vera", "nox", "kovan"):
        state.objections += [text for text in report.objections if text not in state.objections]


def _review(state: State, task: Task, tree: str) -> None:
    assert task.report
    state.reviewed.discard(tree)
    if task.status == "done" and tree == state.candidate:
        state.objections = [text for text in state.objections if text not in task.objections_shown]
        if not task.report.objections:
            state.reviewed.add(tree)


def _learn(state: State, evidence: Fact) -> None:
    content = _NOISE.sub("", evidence.text) if evidence.role is None else evidence.text
    if content not in state.seen:
        state.seen.add(content)
        state.evidence.append(evidence)


def _check(state: State, event: ev.CheckRan) -> None:
    state.results.setdefault((event.command, event.tree), []).append(event)
    if not event.baseline:
        state.inbox.append(event)
        _learn(state, Fact("check", f"$ {event.command}\n{event.output}\n[{event.verdict}]"))


def _end_round(state: State) -> None:
    state.idle_rounds = 0 if len(state.seen) > state.seen_at_round else state.idle_rounds + 1
    state.seen_at_round = len(state.seen)


def _fail_attempt(state: State, event: ev.Unverified) -> None:
    if attempted := [task for task in state.tasks.values() if task.writes and task.end and not task.judged]:
        for task in attempted:
            task.judged = True
            state.failed_scopes.update(task.spec.write if task.start else ())
        # Unmerged work is part of what was tried, although the candidate does not show it.
        unmerged = {task.end.tree for task in attempted if task.end and task.end.tree and not task.merged}
        tried = unmerged or {state.candidate}
        state.stuck_at = len(state.evidence) if tried <= state.failed_trees else None
        state.failed_trees |= tried
    if state.decision and state.decision.action == "finish":
        _deny(state, event)
    else:
        state.inbox.append(event)
        state.phase = "deciding"


def _end_run(state: State, event: ev.RunEnded) -> None:
    state.ending = event
    state.phase = "deciding" if state.phase == "giving_up" else state.phase
    _list(state, [event.denial] if event.denial else [])
    # Renewing a limit must not close findings in passing.
    gave_up = event.reason in ("blocked", "failed", "no_progress") and not state.liftable
    if state.objections and state.has_change and (event.reason == "completion" or gave_up):
        state.liftable.add("findings")


def _resume(state: State, event: ev.RunResumed) -> None:
    state.ending, state.denied_in_a_row, state.idle_rounds, state.rebases = None, 0, 0, 0
    state.open_turns.clear()
    if event.grant:
        config = event.grant.over_config(state.settings.config)
        state.settings = state.settings.model_copy(update={"config": config, "grant": event.grant})
        if state.phase == "delivering" and not state.pending_delivery and not state.deliveries:
            # It was verified under the wider authority.
            state.phase, state.verified = "verifying", None
    state.liftable -= {*event.lifted, "findings"}
    state.inbox += [event] if event.lifted else []
    if "consultations" in event.lifted:
        state.consultations.clear()
        state.retries = 0
    if "quota" in event.lifted:
        state.allowances += 1
    if "findings" in event.lifted:
        state.objections.clear()
