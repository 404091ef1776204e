"""What an evaluation has found so far: one file that only grows, so that it can go on after any interruption."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from olympus.core.errors import OlympusError
from olympus.core.records import Usage
from olympus.core.schema import Schema
from olympus.core.state import Spend


class Vetted(Schema):
    """Whether a task's grader is usable."""

    type: Literal["vetted"] = "vetted"
    task: str
    """A task's fingerprint, here and below."""
    flaw: str | None
    """Why its grader cannot tell a solution from none."""


class Spent(Schema):
    """One piece of usage.

    Written as usage streams in, so that an attempt which is cut off still counts toward the cap.
    """

    type: Literal["spent"] = "spent"
    usage: Usage


class Attempt(Schema):
    """One arm's graded attempt at one task."""

    type: Literal["attempt"] = "attempt"
    task: str
    arm: int
    status: str
    claimed: bool
    """Whether the arm said that it had succeeded."""
    passed: bool
    usage: Usage
    seconds: float


Record = Vetted | Spent | Attempt


class Records:
    """The file of an evaluation's results."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.flaws: dict[str, str | None] = {}
        self.attempts: dict[tuple[str, int], Attempt] = {}
        self.spend = Spend()
        path.touch()
        content = path.read_bytes()
        # A line without its end was being written when the process died.
        os.truncate(path, content.rfind(b"\n") + 1)
        reader: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])
        for number, line in enumerate(content.split(b"\n")[:-1], 1):
            try:
                self._take(reader.validate_json(line))
            except ValidationError:
                raise OlympusError(f"Line {number} of {path} is damaged. Delete it, or pass a new --name.") from None

    def add(self, record: Record) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(record.model_dump_json() + "\n")
        self._take(record)

    def _take(self, record: Record) -> None:
        match record:
            case Vetted():
                self.flaws[record.task] = record.flaw
            case Spent():
                self.spend.add(record.usage)
            case Attempt():
                self.attempts[record.task, record.arm] = record
