"""Falls along an agent's routes, and waits out a short rate limit when none is left."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from olympus.adapters.base import Failure, HarnessError
from olympus.core.records import Route
from olympus.journal.recorder import Recorder

_OF_THE_ROUTE: set[Failure] = {"auth", "rate_limit", "quota", "unknown_model", "bad_request", "transport"}
PAUSES = (1.0, 4.0)
"""Seconds, where the provider's own figure is not known."""
LONGEST_PAUSE = 30


class PassedOver(HarnessError):
    """A route that was not tried, because its harness is not ready or a limit could not be kept on it."""

    def __init__(self, message: str) -> None:
        super().__init__("unknown_model", message)


class ModelFallback:
    """The routes of one agent, and the one that it is on."""

    def __init__(self, routes: Sequence[Route], who: str, recorder: Recorder, last: Route | None) -> None:
        """It starts at `last`, the route that the session was on."""
        self._routes, self._who, self._recorder = deque(routes), who, recorder
        self._routes.rotate(-next((n for n, route in enumerate(routes) if last and route.leads_where(last)), 0))

    @property
    def route(self) -> Route:
        return self._routes[0]

    async def follow(self, attempt: Callable[[], Awaitable[str]]) -> str:
        """Tries each route until one answers.

        `attempt` uses `route`, and must itself take care of what a failed attempt has done.
        """
        patiently = AsyncRetrying(
            retry=retry_if_exception(_is_short_limit),
            stop=stop_after_attempt(len(PAUSES) + 1),
            wait=_pause,
            before_sleep=self._announce_pause,
            reraise=True,
        )
        return str(await patiently(self._try_each, attempt))

    async def _try_each(self, attempt: Callable[[], Awaitable[str]]) -> str:
        failures: list[HarnessError] = []
        for left in reversed(range(len(self._routes))):
            try:
                return await attempt()
            except HarnessError as error:
                if error.kind not in _OF_THE_ROUTE:
                    raise
                failures.append(error)
            failed, why = self.route, failures[-1]
            self._routes.rotate(-1)
            if why.kind != "rate_limit" and len(self._routes) > 1:
                self._routes.pop()
            if left:
                what = f"was passed over ({why})" if isinstance(why, PassedOver) else f"failed ({why.kind})"
                await self._recorder.note(f"{failed.name} {what}, so {self._who} went on with {self.route.name}.")
        raise min(failures, key=_failure_rank)

    async def _announce_pause(self, retry: RetryCallState) -> None:
        await self._recorder.note(
            f"Every route of {self._who} was rate-limited, so it waited {retry.upcoming_sleep:g} s."
        )


def _is_short_limit(error: BaseException) -> bool:
    return isinstance(error, HarnessError) and error.kind == "rate_limit" and (error.retry_after or 0) <= LONGEST_PAUSE


def _pause(retry: RetryCallState) -> float:
    error = retry.outcome.exception() if retry.outcome else None
    asked = error.retry_after if isinstance(error, HarnessError) else None
    return asked or PAUSES[min(retry.attempt_number, len(PAUSES)) - 1]


def _failure_rank(error: HarnessError) -> tuple[bool, bool, float, bool]:
    """Ranks a failure. While any route may yet come back, the run pauses rather than fails."""
    return error.kind != "rate_limit", error.kind != "quota", error.retry_after or 0, isinstance(error, PassedOver)
