"""Starts a harness whose one server serves every session."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random

from olympus.adapters.base import HarnessError

T = TypeVar("T")


async def start_patiently(start: Callable[[], Awaitable[T]]) -> T:
    """Processes that share a harness's database can lose a race for it as they start."""
    crashed = retry_if_exception_type(HarnessError)
    again = AsyncRetrying(retry=crashed, stop=stop_after_attempt(3), wait=wait_random(0.1, 0.5), reraise=True)
    return await again(start)
