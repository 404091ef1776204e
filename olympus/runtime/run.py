"""What the steps of one run share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from olympus.core import events as ev
from olympus.core.library import Library
from olympus.core.records import Denial, Question, RunStatus
from olympus.core.state import State
from olympus.runtime.copies import Copies
from olympus.runtime.crew import Crew
from olympus.runtime.ledger import Ledger
from olympus.runtime.sites import Sites
from olympus.runtime.stagger import Stagger
from olympus.workspace.checkout import Checkout

Asker = Callable[[Question], Awaitable[ev.Answered | None]]
"""Puts a question to the user. None means that nobody answered."""


class Halt(Exception):
    """Ends the run from anywhere in it. Tasks that were running go on at `resume`."""

    def __init__(self, status: RunStatus, reason: str | None, summary: str, denial: Denial | None = None) -> None:
        super().__init__(summary)
        self.ending = ev.RunEnded(status=status, reason=reason, summary=summary, denial=denial)

    @classmethod
    def by(cls, denial: Denial) -> "Halt":
        return cls("stopped", denial.rule, denial.message, denial)


@dataclass
class Run:
    ledger: Ledger
    library: Library
    checkout: Checkout
    copies: Copies
    """Those on this machine."""
    sites: Sites
    crew: Crew
    asker: Asker | None
    agents_md: str | None
    merging: anyio.Lock = field(default_factory=anyio.Lock)
    stagger: Stagger = field(default_factory=Stagger)

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def in_checkout(self) -> bool:
        return self.state.settings.in_place

    async def record(self, event: ev.Event) -> None:
        await self.ledger.record(event)
