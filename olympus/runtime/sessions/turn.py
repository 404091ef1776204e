"""One turn of one session, watched: its tools and usage are journalled, and its limits enforced."""

import uuid

import anyio

from olympus.adapters.base import HarnessError, Session, Signal, ToolBegan, ToolFinished
from olympus.core import events as ev
from olympus.core.records import Denial, Usage
from olympus.core.text import encodable, one_line
from olympus.gates import loop, quota
from olympus.models.cost import priced, prices_of
from olympus.runtime.run import Halt, Run

_DETAIL_KEPT = 300


class Stalled(Exception):
    """A turn was interrupted by the `loop` gate."""

    def __init__(self, denial: Denial) -> None:
        super().__init__(denial.message)
        self.denial = denial


class Turn:
    """One message to an agent and its reply."""

    def __init__(self, run: Run, task: str | None, session: Session, began: float) -> None:
        """`began` is when the task did, since its time limit spans all its turns."""
        self._run, self._task, self._session, self._began = run, task, session, began
        self._limits = run.state.settings.config.limits
        self._repeats = loop.Repeats(run.definitions.policy.bounds.repeated_calls)
        self._live: dict[str, ToolBegan] = {}
        self._scope = anyio.CancelScope()
        self.acted = False
        """Whether a tool was called, after which the turn must not simply be sent again."""

    async def play(self, text: str, *, asks_for_report: bool) -> str:
        turn, error, reply = str(uuid.uuid4()), "interrupted", None
        keep = self._run.state.settings.config.telemetry.content
        self._enforce_quota()
        prompt = encodable(text) if keep else None
        await self._run.record(
            ev.TurnStarted(task=self._task, turn=turn, asks_for_report=asks_for_report, prompt=prompt)
        )
        try:
            with self._scope:
                self._set_deadline()
                reply = encodable(await self._session.send(turn, text, self._observe))
                error = ""
                return reply
            running = anyio.current_time() - self._began
            raise Stalled(loop.timed_out(self._task, self._limits, running=running))
        except HarnessError as failure:
            error = failure.kind
            raise
        finally:
            await self._run.record(ev.TurnEnded(task=self._task, error=error or None, reply=reply if keep else None))

    async def _observe(self, signal: Signal) -> None:
        match signal:
            case Usage():
                usage = self._with_cost(signal)
                await self._run.record(ev.UsageReported(task=self._task, provider=self._session.provider, usage=usage))
                self._enforce_quota()
            case ToolBegan():
                self.acted, self._live[signal.call] = True, signal
                # Hidden before it is shortened, so that no half of a secret is left.
                detail = one_line(self._run.recorder.secrets.hide(encodable(signal.detail)), _DETAIL_KEPT)
                await self._run.record(
                    ev.ToolStarted(task=self._task, call=signal.call, name=signal.name, detail=detail)
                )
            case ToolFinished() if began := self._live.pop(signal.call, None):
                await self._run.record(ev.ToolEnded(task=self._task, call=signal.call, ok=signal.ok))
                call = f"{began.name} {began.detail}"
                if not signal.polling and (denial := self._repeats.judge(self._task, call, signal.result)):
                    raise Stalled(denial)
        self._set_deadline()

    def _with_cost(self, usage: Usage) -> Usage:
        state, definitions = self._run.state, self._run.definitions
        opened = state.agent(self._task).opened
        assert opened
        route, model = opened.route, self._session.model or opened.route.model
        prices = prices_of(model, state.settings.config, definitions.catalog, route.requested_model or route.model)
        return priced(usage, prices, one_request=definitions.harnesses[route.harness].usage == "request")

    def _set_deadline(self) -> None:
        now = anyio.current_time()
        left = loop.time_left(self._limits, running=now - self._began, waits_on_command=bool(self._live))
        self._scope.deadline = now + left

    def _enforce_quota(self) -> None:
        if denial := quota.judge_spend(self._run.state):
            raise Halt.by(denial)
