"""Takes goals from Temporal, and runs each as a heartbeating activity."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

import anyio
from anyio.to_thread import run_sync
from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from olympus.adapters.gateway import check_gateway
from olympus.api import public
from olympus.config.definitions import load_definitions
from olympus.config.files import state_home
from olympus.config.layers import load_config
from olympus.config.secrets import known_secrets
from olympus.core.errors import OlympusError, UsageError, ungrouped
from olympus.fleet.attempt import attempt
from olympus.fleet.messages import Leg
from olympus.fleet.workflow import PURSUE, GoalWorkflow
from olympus.hosts.local import LocalHost, refuse_nesting
from olympus.queue.status import GoalStatus
from olympus.runtime.sessions.harness_pool import HarnessPool, endpoint

# A stop reaches an activity only as the reply to a heartbeat.
_BEAT = timedelta(seconds=1)
# The SDK logs any other error with its traceback.
_EXPECTED = ApplicationErrorCategory.BENIGN


class FleetWorker:
    """Runs submitted goals on this machine."""

    def __init__(self, client: Client, options: public.Options, tell: Callable[[GoalStatus], None]) -> None:
        self._client, self._options, self._tell = client, options, tell

    async def serve(self, queue: str, slots: int, leave: anyio.Event) -> None:
        """Runs goals from a task queue.

        Once `leave` is set, the goals in hand are checkpointed and go to other workers.
        """
        refuse_nesting()
        await self._check_machine()
        async with Worker(
            self._client,
            task_queue=queue,
            workflows=[GoalWorkflow],
            activities=[self.pursue],
            max_concurrent_activities=slots,
            # The workflow is a few pure lines. Uncached, none waits on a worker that has died.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=_BEAT,
        ):
            await leave.wait()

    @activity.defn(name=PURSUE)
    async def pursue(self, leg: Leg) -> GoalStatus:
        self._tell(GoalStatus(id=leg.goal.name, status="running"))
        stop, scheduled = anyio.Event(), activity.info().current_attempt_scheduled_time.timestamp()
        # Apart from this task, which Temporal cancels, so that a stopped run can still be checkpointed.
        work = asyncio.create_task(attempt(leg, self._options, scheduled, stop, self._is_wanted))
        while not work.done():
            try:
                activity.heartbeat()
                await asyncio.wait([work], timeout=_BEAT.total_seconds())
            except asyncio.CancelledError:
                stop.set()
        try:
            standing = work.result()
        except (OlympusError, OSError) as error:
            message = known_secrets().hide(str(error))
            final = isinstance(error, UsageError)
            self._tell(GoalStatus(id=leg.goal.name, status="failed" if final else "given back", summary=message))
            raise ApplicationError(message, non_retryable=final, category=_EXPECTED) from None
        self._tell(standing)
        why = activity.cancellation_details()
        if standing.reason == "interrupted" and why and not why.cancel_requested:
            raise ApplicationError("Its worker left.", next_retry_delay=_BEAT, category=_EXPECTED)
        return standing

    async def _is_wanted(self) -> bool:
        """Whether Temporal still wants this attempt.

        Heartbeats fail in silence, so a worker that is cut off from Temporal would not know of a stop.
        """
        try:
            await self._client.get_async_activity_handle(task_token=activity.info().task_token).heartbeat()
        except AsyncActivityCancelledError:
            return False
        return True

    async def _check_machine(self) -> None:
        """Raises a UsageError if this machine can reach no model.

        A worker that can reach no model would take every goal in the queue and fail it.
        """
        definitions = load_definitions()
        config = load_config(None, self._options, definitions, bool).config
        if gateway := endpoint(config):
            await run_sync(check_gateway, gateway, config.gateway.api_key_env)
        host = LocalHost(state_home() / "fleet/harnesses")
        with ungrouped():
            async with anyio.create_task_group() as group:
                harnesses = HarnessPool(config, definitions.declaring(config), group, lambda _: None)
                await (harnesses.ready(config.harness, host) if config.harness else harnesses.first_ready(host))
                group.cancel_scope.cancel()
