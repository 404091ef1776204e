"""What passes through Temporal."""

from olympus.core.records import Usage
from olympus.core.schema import Schema
from olympus.fleet.goals import FleetGoal

ACTIVE = ("queued", "running")
FINISHED = ("complete", "answered")


class GoalStatus(Schema):
    """Where a goal stands. The whole story is in the journal on the git remote."""

    id: str
    status: str = "queued"
    """`queued`, `running`, `abandoned`, or a run's status."""
    reason: str | None = None
    summary: str = ""
    question: str | None = None
    needs_approval: bool = False
    renewable: tuple[str, ...] = ()
    branch: str | None = None
    """Set once it is on the remote."""
    commit: str | None = None
    usage: Usage = Usage()
    worker: str | None = None
    leg: int = 0
    entries: int = 0
    """How long the journal was."""


class Reply(Schema):
    """Sends a resting goal on."""

    leg: int
    """Of the standing that the user saw, so that a yes never lands on a later question."""
    answer: str | None = None
    approve: bool | None = None


class Submission(Schema):
    """A goal, and how long its worker may be silent."""

    goal: FleetGoal
    takeover_seconds: float


class Leg(Schema):
    """A stretch of a run, until it finishes or needs the user. It may take several attempts."""

    goal: FleetGoal
    entries: int
    """How long the journal was when the user replied."""
    reply: Reply
