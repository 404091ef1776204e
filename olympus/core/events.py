"""Every fact about a run. `task` is None where the agent is Kael; a tree is a git tree id."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from olympus.core.decision import Decision
from olympus.core.permissions import Permissions
from olympus.core.records import (
    ContractMatch,
    Denial,
    Lift,
    Question,
    Route,
    RunStatus,
    Settings,
    TaskStatus,
    Usage,
    Verdict,
)
from olympus.core.report import Report
from olympus.core.schema import Schema


class RunStarted(Schema):
    """A run began from this tree, with these settings."""

    settings: Settings
    harness: str
    tree: str
    head: str | None = None
    """What was checked out: a branch, or a commit where HEAD is detached."""
    traceparent: str | None = None
    """The caller's W3C trace context, as given."""


class RunResumed(Schema):
    """A run that had ended or was killed goes on."""

    lifted: tuple[Lift, ...] = ()
    grant: Permissions | None = None
    """What is left of the run's authority, where the policy has become stricter."""


class RunEnded(Schema):
    """A run stopped, for good or until it is resumed."""

    status: RunStatus
    reason: str | None = None
    summary: str = ""
    denial: Denial | None = None


class Noted(Schema):
    """Something that the user should know."""

    text: str


class SessionOpened(Schema):
    """An agent got a session in a harness."""

    task: str | None
    session: str
    route: Route
    model: str | None
    """What the harness says that it runs, which the route may have left open."""
    provider: str
    role: str | None = None
    effort: str | None = None
    contract: ContractMatch | None = None
    calibration: str | None = None


class TurnStarted(Schema):
    """An agent was sent a message."""

    task: str | None
    turn: str
    asks_for_report: bool = False
    prompt: str | None = None
    """Kept, like the reply, only under `telemetry.content`."""


class TurnEnded(Schema):
    """An agent replied, or its turn failed."""

    task: str | None
    error: str | None = None
    reply: str | None = None


class ToolStarted(Schema):
    """An agent called a tool."""

    task: str | None
    call: str
    name: str
    detail: str


class ToolEnded(Schema):
    """A tool call returned."""

    task: str | None
    call: str
    ok: bool


class UsageReported(Schema):
    """A model request was paid for."""

    task: str | None
    provider: str
    usage: Usage


class Proposed(Schema):
    """Kael gave a decision, which the gates have yet to judge."""

    decision: Decision


class Denied(Schema):
    """The gates refused Kael's decision."""

    denials: tuple[Denial, ...]


class Admitted(Schema):
    """The gates accepted Kael's decision."""

    candidate: str
    """The candidate without the work that the decision drops."""


class Asked(Schema):
    """A question was put to the user."""

    question: Question


class Answered(Schema):
    """The user answered the open question."""

    text: str = ""
    approved: bool = False
    assumed: bool = False
    """True where long-mode took the question's default."""


class Guided(Schema):
    """The user gave guidance in mid-run."""

    text: str


class TaskStarted(Schema):
    """A task began in a copy."""

    task: str
    base: str
    """The tree that the task's change is measured from."""
    tree: str
    """The tree that it finds, which has the unmerged work of a task that it continues."""
    copy_name: str | None = None


class TaskEnded(Schema):
    """A task ended, with its report and what it really changed."""

    task: str
    status: TaskStatus
    report: Report | None = None
    denial: Denial | None = None
    problem: str | None = None
    tree: str | None = None
    changed: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    candidate: str | None = None
    """The new candidate, where the task's work was merged."""


class BatchSettled(Schema):
    """Every task of a decision has ended."""


class CheckRan(Schema):
    """A check ran on a tree."""

    command: str
    tree: str
    verdict: Verdict
    output: str
    seconds: float
    baseline: bool = False


class Measured(Schema):
    """The measuring command ran on a tree."""

    command: str
    tree: str
    value: float | None
    output: str


class Inspected(Schema):
    """How the candidate differs from the user's tree."""

    tree: str
    changed: tuple[str, ...]
    edited_tests: tuple[str, ...]


class Unverified(Schema):
    """An attempt to complete failed."""

    denials: tuple[Denial, ...]


class Verified(Schema):
    """The candidate passed the completion gate."""

    status: Literal["complete", "answered"]


class Rebased(Schema):
    """The user edited the checkout, and the candidate now holds those edits too."""

    base: str
    candidate: str


class DeliveryStarted(Schema):
    """A change is about to be written to the checkout or a branch."""

    before: str
    after: str
    changed: tuple[str, ...]
    branch: str | None = None
    commit: str | None = None


class Delivered(Schema):
    """The started delivery is complete."""


class DeliveryAbandoned(Schema):
    """Nothing of the started delivery is in the checkout."""


class Undone(Schema):
    """The latest delivery was taken back."""


Event = (
    RunStarted
    | RunResumed
    | RunEnded
    | Noted
    | SessionOpened
    | TurnStarted
    | TurnEnded
    | ToolStarted
    | ToolEnded
    | UsageReported
    | Proposed
    | Denied
    | Admitted
    | Asked
    | Answered
    | Guided
    | TaskStarted
    | TaskEnded
    | BatchSettled
    | CheckRan
    | Measured
    | Inspected
    | Unverified
    | Verified
    | Rebased
    | DeliveryStarted
    | Delivered
    | DeliveryAbandoned
    | Undone
)

EVENT_TYPES: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}


class Entry(NamedTuple):
    """An event as the journal holds it."""

    seq: int
    at: float
    """Seconds since the epoch."""
    event: Event


def trees_in(entries: Iterable[Entry]) -> set[str]:
    """Returns the git trees that a run needs, to be shown, applied or resumed."""
    fields = ("tree", "base", "candidate", "before", "after")
    return {tree for entry in entries for name in fields if (tree := getattr(entry.event, name, None))}
