"""An agent's session across turns, faults and routes. No turn that may have acted is ever sent again blind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import anyio
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from olympus.adapters.base import Failure, HarnessError, Session, SessionSpec
from olympus.core import events as ev
from olympus.core.decision import TaskSpec
from olympus.core.definitions import Role
from olympus.core.errors import UsageError
from olympus.core.records import Route
from olympus.core.state import Task
from olympus.core.text import one_line
from olympus.models.arms import arm_of
from olympus.models.effort import fitted
from olympus.models.identity import contract_of
from olympus.models.routing import routes_for
from olympus.prompts.blocks import join
from olympus.prompts.tuning import tuning
from olympus.runtime.run import Halt, Run
from olympus.runtime.sessions.model_fallback import ModelFallback, PassedOver
from olympus.runtime.sessions.preflight import unkept_limit
from olympus.runtime.sessions.spec import session_spec
from olympus.runtime.sessions.turn import Turn
from olympus.workspace.copies.base import Copy

_ATTEMPTS = 3
_PASSING: set[Failure] = {"crash", "bad_request", "transport", "session_lost", "context_overflow"}


@dataclass(frozen=True)
class Situation:
    """What a message must allow for."""

    fresh: bool
    """The session has heard nothing yet."""
    interrupted: bool
    """An earlier turn may have done part of the work."""


class Unconfirmed(Exception):
    """A turn in the user's real checkout was cut off after it had begun to act."""


class Conversation:
    """One agent's session, across turns, faults and routes."""

    def __init__(self, run: Run, role: Role, task: Task | None, place: Copy) -> None:
        self._run, self._role, self._place = run, role, place
        self._task = task.id if task else None
        self._agent = run.state.agent(self._task)
        earlier = task.last_started if task and not task.escalated else None
        self._known = self._agent.opened or (earlier.opened if earlier else None)
        if not (task or self._known) and (chat := run.state.settings.earlier):
            self._known = ev.SessionOpened(task=None, session=chat.session, route=chat.route, model=None, provider="")
        arm = arm_of(run.state, task, run.definitions)
        routes = routes_for(run.state.settings, run.definitions, run.state.harness, role, _routed_by(task), arm)
        last = self._known.route if task and self._known else None
        self._fallback = ModelFallback(routes, self._who, run.recorder, last)
        self._tuning = ""
        """What the session has yet to be told about its model."""
        self._session: Session | None = None
        self._fresh = True
        self._interrupted = self._agent.turn is not None
        self._began = anyio.current_time()

    async def recall(self) -> str | None:
        """Returns the reply that the harness finished but the journal missed."""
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
        passing = retry_if_exception(lambda error: isinstance(error, HarnessError) and error.kind in _PASSING)
        again = AsyncRetrying(
            retry=passing, stop=stop_after_attempt(_ATTEMPTS), wait=wait_exponential(0.25), reraise=True
        )
        return await self._fallback.follow(partial(again, self._attempt, compose, asks_for_report))

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _attempt(self, compose: Callable[[Situation], str], asks_for_report: bool) -> str:
        turn = Turn(self._run, self._task, await self._open(), self._began)
        if self._fresh:
            await self._run.prompt_cache_delay.wait(
                (self._role.id, self._fallback.route), self._agent, self._run.recorder
            )
        # News that came between the message and its TurnStarted would count as sent.
        await self._run.recorder.caught_up()
        text, self._tuning = join(self._tuning, compose(Situation(self._fresh, self._interrupted))), ""
        try:
            reply = await turn.play(text, asks_for_report=asks_for_report)
        except HarnessError as error:
            await self.close()
            # A dead harness may have started a tool without saying so.
            self._interrupted |= turn.acted or error.kind == "crash"
            if not self._place.private and self._role.codes and error.kind == "crash":
                raise Unconfirmed from error
            # A session that has done nothing yet is not worth the risk of telling it everything twice.
            if error.kind in ("context_overflow", "session_lost") or (self._fresh and not self._interrupted):
                self._known = None
            raise
        self._fresh = self._interrupted = False
        return reply

    async def _open(self) -> Session:
        if self._session:
            return self._session
        run, route, known = self._run, self._fallback.route, self._known
        config, catalog = run.state.settings.config, run.definitions.catalog
        # A session that is resumed without naming a model would go on with the one that it had.
        usable = known and known.route.harness == route.harness and (route.model or not known.route.model)
        session, resume = await self._connect(route, known.session if known and usable else None)
        if not route.model and (raised := fitted(route, session.model, config, catalog)) != route:
            await session.close()
            route = raised
            session, resume = await self._connect(route, resume)
        self._session = session
        if problem := unkept_limit(config, run.definitions, route, session):
            await self.close()
            raise PassedOver(problem)
        # If its first turn failed, nobody knows whether the session kept the opening message.
        self._fresh = not resume or not self._has_answered(session.id)
        await self._tune(session, route, known if resume else None)
        return session

    async def _connect(self, route: Route, resume: str | None) -> tuple[Session, str | None]:
        try:
            await self._run.harnesses.ready(route.harness, self._place.host)
        except UsageError as error:
            raise PassedOver(str(error)) from None
        harness = await self._run.harnesses.harness(route.harness, self._place.host)
        try:
            return await harness.open(self._spec(route, resume)), resume
        except HarnessError as error:
            if error.kind != "session_lost":
                raise
            if self._known != self._agent.opened or self._agent.turn or self._task is None:
                await self._run.recorder.note(f"The session of {self._who} was lost, and was rebuilt from the journal.")
            return await harness.open(self._spec(route, None)), None

    async def _tune(self, session: Session, route: Route, before: ev.SessionOpened | None) -> None:
        """Records what really runs, and readies the blocks for it unless the session has had them."""
        run, catalog = self._run, self._run.definitions.catalog
        model, effort = session.model or route.model, session.effort or route.effort
        modifiers, calibrated = run.state.settings.goal.modifiers, run.state.settings.config.calibration
        wanted = tuning(self._role, catalog, route.harness, model, effort, modifiers, calibrated=calibrated)
        if not before or (before.route != route and before.calibration != wanted.calibration):
            self._tuning = join(*wanted.blocks.values())
        self._known = ev.SessionOpened(
            task=self._task,
            role=self._role.id,
            session=session.id,
            route=route,
            model=session.model,
            effort=effort,
            provider=session.provider,
            contract=contract_of(model, catalog),
            calibration=wanted.calibration,
        )
        if self._known != self._agent.opened:
            await run.record(self._known)
        if route.effort_change:
            instead = f"ran at `{route.effort}`" if route.effort else "was given none"
            await run.recorder.note(
                f"{model or route.harness} has no effort `{route.requested_effort}`, so it {instead}."
            )

    def _has_answered(self, session: str) -> bool:
        return session in self._run.state.answered_sessions

    def _spec(self, route: Route, resume: str | None) -> SessionSpec:
        return session_spec(self._run, self._role, self._place, route, resume)

    @property
    def _who(self) -> str:
        return self._task or "Kael"


def halt_for(error: HarnessError) -> Halt:
    """Returns the ending for a failed model call.

    A limit of the provider's passes with time, so the run only pauses.
    """
    paused = error.kind in ("rate_limit", "quota")
    return Halt(
        "stopped" if paused else "failed",
        error.kind,
        f"The model call failed ({error.kind}): {one_line(str(error), 1000)}",
    )


def _routed_by(task: Task | None) -> TaskSpec | None:
    """Returns the task that decides the model.

    A task that goes on in a session keeps that session's model, unless it names one.
    """
    while task and task.previous and not (task.spec.model or task.spec.category):
        task = task.previous
    return task.spec if task else None
