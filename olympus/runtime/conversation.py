"""An agent's session across turns, faults and routes. No turn that may have acted is ever sent again blind."""

from collections.abc import Callable
from dataclasses import dataclass

import anyio
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from olympus.adapters.base import Failure, HarnessError, Session, SessionSpec
from olympus.core import events as ev
from olympus.core.library import Role
from olympus.core.records import Route
from olympus.core.state import Task
from olympus.core.text import one_line
from olympus.models.routing import routes_for
from olympus.runtime.copies import Copy
from olympus.runtime.run import Halt, Run
from olympus.runtime.sessions import session_spec
from olympus.runtime.turn import Turn

_ATTEMPTS = 3
_PASSING: set[Failure] = {"crash", "transport", "session_lost", "context_overflow"}
_OF_THE_ROUTE: set[Failure] = {"auth", "rate_limit", "quota", "unknown_model", "transport"}


@dataclass(frozen=True)
class Situation:
    fresh: bool
    """The session has heard nothing yet."""
    interrupted: bool
    """An earlier turn may have done part of the work."""


class Unconfirmed(Exception):
    """A turn in the user's real checkout was cut off after it had begun to act."""


class Conversation:
    def __init__(self, run: Run, role: Role, task: Task | None, place: Copy) -> None:
        self._run, self._role, self._place = run, role, place
        self._task = task.id if task else None
        self._agent = run.state.agent(self._task)
        earlier = task.last_started if task else None
        self._known = self._agent.opened or (earlier.opened if earlier else None)
        if not (task or self._known) and (chat := run.state.settings.earlier):
            self._known = ev.SessionOpened(task=None, session=chat.session, route=chat.route, model=None, provider="")
        self._routes = routes_for(run.state.settings, run.state.harness, role, task.spec if task else None)
        if self._known and self._known.route in self._routes:
            self._routes = self._routes[self._routes.index(self._known.route) :] if task else self._routes
        self._session: Session | None = None
        self._fresh = True
        self._interrupted = self._agent.turn is not None
        self._began = anyio.current_time()

    async def recall(self) -> str | None:
        """The reply that the harness finished but the journal missed."""
        if not (turn := self._agent.turn):
            return None
        try:
            return await (await self._open()).recall(turn.turn)
        except HarnessError:
            await self.close()
            return None

    async def ask(self, compose: Callable[[Situation], str], *, asks_for_report: bool = False) -> str:
        if self._task is None:
            self._began = anyio.current_time()
        while True:
            passing = retry_if_exception(lambda error: isinstance(error, HarnessError) and error.kind in _PASSING)
            again = AsyncRetrying(
                retry=passing, stop=stop_after_attempt(_ATTEMPTS), wait=wait_exponential(0.25), reraise=True
            )
            try:
                return str(await again(self._attempt, compose, asks_for_report))
            except HarnessError as error:
                if error.kind not in _OF_THE_ROUTE or len(self._routes) == 1:
                    raise
                failed, following = self._routes.pop(0), self._routes[0]
                await self._run.ledger.note(
                    f"{_name(failed)} failed ({error.kind}), so {self._who} went on with {_name(following)}."
                )

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _attempt(self, compose: Callable[[Situation], str], asks_for_report: bool) -> str:
        turn = Turn(self._run, self._task, await self._open(), self._began)
        # News that came between the message and its TurnStarted would count as sent.
        await self._run.ledger.caught_up()
        try:
            reply = await turn.play(compose(Situation(self._fresh, self._interrupted)), asks_for_report=asks_for_report)
        except HarnessError as error:
            await self.close()
            # A dead harness may have started a tool without saying so.
            self._interrupted |= turn.acted or error.kind == "crash"
            if self._run.in_checkout and self._role.codes and error.kind == "crash":
                raise Unconfirmed from error
            if error.kind in ("context_overflow", "session_lost"):
                self._known = None
            raise
        self._fresh = self._interrupted = False
        return reply

    async def _open(self) -> Session:
        if self._session:
            return self._session
        route, known = self._routes[0], self._known
        harness = await self._run.crew.harness(route.harness, self._place.host)
        resume = known.session if known and known.route.harness == route.harness else None
        try:
            session = await harness.open(self._spec(route, resume))
        except HarnessError as error:
            if error.kind != "session_lost":
                raise
            if known != self._agent.opened or self._agent.turn or self._task is None:
                await self._run.ledger.note(f"The session of {self._who} was lost, and was rebuilt from the journal.")
            session, resume = await harness.open(self._spec(route, None)), None
        # If its first turn failed, nobody knows whether the session kept the opening message.
        self._fresh = not resume or not self._has_answered(session.id)
        self._session = session
        self._known = ev.SessionOpened(
            task=self._task, session=session.id, route=route, model=session.model, provider=session.provider
        )
        if self._known != self._agent.opened:
            await self._run.record(self._known)
        return session

    def _has_answered(self, session: str) -> bool:
        return session in self._run.state.answered_sessions

    def _spec(self, route: Route, resume: str | None) -> SessionSpec:
        return session_spec(self._run, self._role, self._place, route, resume)

    @property
    def _who(self) -> str:
        return self._task or "Kael"


def halt_for(error: HarnessError) -> Halt:
    """A limit of the provider's passes with time, so the run only pauses."""
    paused = error.kind in ("rate_limit", "quota")
    return Halt(
        "stopped" if paused else "failed",
        error.kind,
        f"The model call failed ({error.kind}): {one_line(str(error), 1000)}",
    )


def _name(route: Route) -> str:
    return f"{route.model or 'the default model'} on {route.harness}"
