"""The tool calls that Codex does not report.

It says nothing of a call to a tool that it lacks, or of a code-mode cell that calls no tool. Such a call shows only as
an answer without a tool after which the turn goes on, and in the thread's file.
"""

import re
import uuid

from olympus.adapters.base import Alive, Signal, ToolBegan, ToolFinished
from olympus.adapters.wire import Message, decode
from olympus.core.records import Usage
from olympus.hosts.base import Command, Host, run

_TAIL_BYTES = 400_000
_TIMING = re.compile(r"Wall time:? [\d.]+ seconds")


class UnreportedCalls:
    """Follows one turn."""

    def __init__(self, host: Host, file: str) -> None:
        self._host, self._file = host, file
        self._live: set[str] = set()
        self._told: set[str] = set()
        self._suspected = self._tool_seen = False

    async def before(self, signal: Signal, *, failed: bool) -> list[Signal]:
        """Returns the call that `signal`, or a failed request, shows to have been made."""
        if isinstance(signal, Alive) and not failed:
            return []
        made, self._suspected = self._suspected, False
        match signal:
            case ToolBegan():
                self._live.add(signal.call)
                self._told.add(signal.call)
                self._tool_seen = True
            case ToolFinished():
                self._live.discard(signal.call)
                self._tool_seen = True
            case Usage():
                # An answer's usage comes after its tools. Polling a live command is not reported either.
                self._suspected = not (self._tool_seen or self._live)
                self._tool_seen = False
        return await self._last_call() if made else []

    async def _last_call(self) -> list[Signal]:
        tail = await run(self._host, Command(["tail", "-c", str(_TAIL_BYTES), self._file]))
        items: list[Message] = [(decode(line) or {}).get("payload") or {} for line in tail.stdout.encode().split(b"\n")]
        # By now the file may have a later call, which Codex has reported.
        outputs = (item for item in reversed(items) if "call_id" in item and "output" in item)
        done = next((item for item in outputs if item["call_id"] not in self._told), {})
        call = next((item for item in items if "name" in item and item.get("call_id") == done.get("call_id", 0)), {})
        id, name = str(uuid.uuid4()), call.get("name", "unreported")
        detail = call.get("input") or call.get("arguments") or "a call that Codex did not report"
        result = _TIMING.sub("", str(done.get("output")))
        return [ToolBegan(id, name, detail), ToolFinished(id, "Script completed" in result, result, name == "wait")]
