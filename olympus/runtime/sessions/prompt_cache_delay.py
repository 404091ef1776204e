"""Lets the first of several like sessions fill the provider's cache before the others ask."""

from collections.abc import Hashable

import anyio

from olympus.core.state import Agent
from olympus.journal.recorder import Recorder

LONGEST_WAIT = 0.3


class PromptCacheDelay:
    """Delays like sessions until the first has filled the provider's cache."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[Agent, float]] = {}

    async def wait(self, prefix: Hashable, agent: Agent, recorder: Recorder) -> None:
        """Waits briefly for the first session with this prefix.

        Sessions with one `prefix` send the same instructions to the same model.
        """
        first, deadline = self._first.setdefault(prefix, (agent, anyio.current_time() + LONGEST_WAIT))
        with anyio.CancelScope(deadline=deadline):
            while first is not agent and not first.spend.tokens:
                await recorder.next_change()
