"""What is true of a run, as `fold` derives it from the events. Only `fold` changes it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from olympus.core import events as ev
from olympus.core.decision import Decision, Kind, Measure, TaskSpec
from olympus.core.records import Check, Denial, Lift, Question, Settings, TaskStatus, Usage, Verdict
from olympus.core.report import Report

Phase = Literal["deciding", "judging", "working", "verifying", "delivering", "giving_up"]


@dataclass
class Spend:
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0
    unpriced: bool = False
    approximate: bool = False
    spawns: int = 0
    seconds: float = 0

    def add(self, usage: Usage) -> None:
        self.input_tokens += usage.input_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.known_cost += usage.cost_usd or 0
        self.unpriced |= usage.cost_usd is None
        self.approximate |= usage.cost_approximate

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.input_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            cost_usd=round(self.known_cost, 8) if self.tokens and not self.unpriced else None,
            cost_approximate=self.approximate and not self.unpriced,
        )


@dataclass
class Agent:
    """Kael, or the worker of one task."""

    opened: ev.SessionOpened | None = None
    turn: ev.TurnStarted | None = None
    """The last turn sent, until its result is in the journal."""
    spend: Spend = field(default_factory=Spend)


@dataclass(kw_only=True)
class Task(Agent):
    spec: TaskSpec
    previous: "Task | None" = None
    """The task whose session this one goes on in."""
    successor: str | None = None
    status: TaskStatus = "pending"
    start: ev.TaskStarted | None = None
    end: ev.TaskEnded | None = None
    evidence_seen: int = 0
    objections_shown: tuple[str, ...] = ()
    is_retry: bool = False
    judged: bool = False
    """Whether a failed attempt to complete has already been held against it."""
    dropped: bool = False
    consumed: int = 0

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def report(self) -> Report | None:
        return self.end.report if self.end else None

    @property
    def writes(self) -> bool:
        return self.spec.role == "kovan"

    @property
    def merged(self) -> bool:
        return self.writes and self.status == "done" and not self.dropped

    @property
    def last_started(self) -> "Task | None":
        """The nearest task before this one in its session that really ran."""
        task = self.previous
        while task and not task.start:
            task = task.previous
        return task


@dataclass(frozen=True)
class Fact:
    source: str
    text: str
    role: str | None = None


News = (
    ev.TaskEnded
    | ev.Denied
    | ev.Unverified
    | ev.CheckRan
    | ev.Measured
    | ev.Answered
    | ev.Guided
    | ev.Rebased
    | ev.RunResumed
)


@dataclass(kw_only=True)
class State:
    id: str
    settings: Settings
    harness: str
    head: str | None
    started_at: float
    at: float
    start: str
    """The tree that the run started from."""
    base: str
    """The user's tree, as last seen."""
    candidate: str

    phase: Phase = "deciding"
    ending: ev.RunEnded | None = None
    decision: Decision | None = None
    kael: Agent = field(default_factory=Agent)
    inbox: list[News] = field(default_factory=list)
    """What Kael has yet to decide on."""
    inbox_sent: int = 0
    answered_sessions: set[str] = field(default_factory=set)
    tasks: dict[str, Task] = field(default_factory=dict)
    batch: list[Task] = field(default_factory=list)
    consulted: dict[str, Task] = field(default_factory=dict)
    """The latest task of each specialist."""

    kind: Kind | None = None
    declared: set[Kind] = field(default_factory=set)
    kael_checks: dict[str, bool] = field(default_factory=dict)
    """Every check that Kael has named, and whether he still names it."""
    results: dict[tuple[str, str], list[ev.CheckRan]] = field(default_factory=dict)
    measure: Measure | None = None
    measurements: dict[tuple[str, str], ev.Measured] = field(default_factory=dict)
    inspection: ev.Inspected | None = None
    reviewed: set[str] = field(default_factory=set)
    """Trees whose latest review is clean."""
    objections: list[str] = field(default_factory=list)
    proposal: Task | None = None
    """Helios's latest proposal."""

    evidence: list[Fact] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    """Trees and evidence that are no longer new."""
    seen_at_round: int = 0
    idle_rounds: int = 0
    denied_in_a_row: int = 0
    consultations: Counter[str] = field(default_factory=Counter)
    retries: int = 0
    failed_scopes: set[str] = field(default_factory=set)
    failed_trees: set[str] = field(default_factory=set)
    stuck_at: int | None = None
    """How much evidence there was when a retry last ended on a tree that had already failed."""

    question: Question | None = None
    answers: list[tuple[Question, ev.Answered]] = field(default_factory=list)
    approvals: dict[str, bool] = field(default_factory=dict)
    guidance: list[str] = field(default_factory=list)
    denials: list[Denial] = field(default_factory=list)
    liftable: set[Lift] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    spend: Spend = field(default_factory=Spend)
    provider_spend: dict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    open_turns: Counter[str] = field(default_factory=Counter)
    """By provider."""
    allowances: int = 1
    """The user can renew the quota, which grants it once more."""

    verified: ev.Verified | None = None
    rebases: int = 0
    deliveries: list[ev.DeliveryStarted] = field(default_factory=list)
    """Those that were carried out and not undone; `apply` can add more than one."""
    pending_delivery: ev.DeliveryStarted | None = None
    undone: bool = False

    def agent(self, task: str | None) -> Agent:
        return self.kael if task is None else self.tasks[task]

    @property
    def checks(self) -> list[Check]:
        """The user's first, so that nothing that Kael's checks leave behind can sway them."""
        fixed = {check.command for check in self.settings.checks}
        own = (Check(command=command, by="kael") for command in self.kael_checks if command not in fixed)
        return [*self.settings.checks, *own]

    def result(self, command: str, tree: str) -> ev.CheckRan | None:
        runs = self.results.get((command, tree))
        return runs[-1] if runs else None

    def verdict(self, command: str, tree: str) -> Verdict | None:
        result = self.result(command, tree)
        return result.verdict if result else None

    def value(self, tree: str) -> float | None:
        measured = self.measurements.get((self.measure.command, tree)) if self.measure else None
        return measured.value if measured else None

    @property
    def has_change(self) -> bool:
        return self.candidate != self.base

    @property
    def writer_ran(self) -> bool:
        return any(task.writes and task.start for task in self.tasks.values())

    @property
    def awaits_talos(self) -> bool:
        diagnosed = any(task.spec.role == "talos" and task.status == "done" for task in self.tasks.values())
        return "security_bug" in self.declared and not diagnosed

    @property
    def finished(self) -> bool:
        """Nothing is left to resume."""
        return self.ending is not None and self.ending.status in ("complete", "answered")

    @property
    def takes_guidance(self) -> bool:
        handed_over = self.phase == "delivering" and self.deliveries and not self.settings.in_place
        return not (self.settings.goal.maintenance or self.finished or self.pending_delivery or handed_over)

    @property
    def has_unread_guidance(self) -> bool:
        return any(isinstance(news, ev.Guided) for news in self.inbox)

    @property
    def user_words(self) -> list[str]:
        said = [answer.text for _, answer in self.answers if not answer.assumed]
        return [self.settings.goal.text, *self.settings.criteria, *said]

    def unseen_evidence(self, role: str, previous: Task | None) -> list[Fact]:
        """What a specialist has not been shown. His own reports are no evidence to him."""
        return [item for item in self.evidence[previous.evidence_seen if previous else 0 :] if item.role != role]
