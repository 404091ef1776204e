"""Turns the updates of one ACP turn into its signals and its reply."""

import json
import re
from collections.abc import Iterator

from olympus.adapters.base import HarnessError, Signal, ToolBegan, ToolFinished
from olympus.adapters.diagnosis import diagnose
from olympus.adapters.wire import Message, decode

_ENDED = ("completed", "failed")
# These differ between two runs of one command, and would hide a loop.
_INCIDENTAL = re.compile(r"^Process Group PGID: .*$", re.M)


class Updates:
    """Collects the updates of one turn."""

    def __init__(self) -> None:
        self._calls: dict[str, Message] = {}
        self._begun: set[str] = set()
        self._reply: list[str] = []
        self._message: str | None = None
        self.restarts = 0
        """How often a reply was dropped for a new one, with no tool call between."""

    @property
    def reply(self) -> str:
        """What was said after the last tool call."""
        return "".join(self._reply)

    @property
    def busy(self) -> bool:
        return bool(self._begun)

    def kind_of(self, call: str) -> str:
        return str(self._calls[call].get("kind") or "other")

    def paths_of(self, call: str) -> list[str]:
        """Returns the files and folders that a call names."""
        known = self._calls[call]
        arguments = known["rawInput"] if isinstance(known.get("rawInput"), dict) else {}
        named = [value for name, value in arguments.items() if name.lower().endswith("path")]
        named += [place.get("path") for place in known.get("locations") or ()]
        return [path for path in named if isinstance(path, str)]

    def read(self, update: Message) -> Iterator[Signal]:
        match update["sessionUpdate"]:
            case "agent_message_chunk" if text := update["content"].get("text"):
                self._hear(update.get("messageId"), text)
            case "tool_call" | "tool_call_update":
                # Arguments may still be streaming, as `content`.
                known = update.get("rawInput") or "content" not in update or update["sessionUpdate"] == "tool_call"
                yield from self.tool(update, runs=bool(known) and update.get("status") == "in_progress")
            case "notice" if "retrying" in update["title"]:
                _refuse_to_wait(update.get("description") or "")

    def tool(self, update: Message, *, runs: bool) -> Iterator[Signal]:
        name = update["toolCallId"]
        call = self._calls.setdefault(name, {})
        if call.get("status") in _ENDED and update.get("sessionUpdate") != "tool_call":
            return
        if "rawInput" not in call and (streamed := decode(_text(call).encode(errors="replace"))):
            call["rawInput"] = streamed  # A request for permission would replace them with prose.
        call |= {key: value for key, value in update.items() if value}
        ended = update.get("status") in _ENDED
        self._reply.clear()
        if name not in self._begun and (runs or ended):
            self._begun.add(name)
            yield ToolBegan(name, {"execute": "shell"}.get(kind := self.kind_of(name), kind), _detail(call))
        if ended:
            self._begun.remove(name)
            result = _text(update) or json.dumps(update.get("rawOutput"))
            yield ToolFinished(name, call["status"] == "completed", _INCIDENTAL.sub("", result))
            self._calls[name] = {"status": call["status"]}

    def _hear(self, message: str | None, text: str) -> None:
        if self._message and not message:
            return  # The agent's own remark, among the model's messages.
        if message != self._message:
            self.restarts += bool(self._reply)
            self._message, self._reply = message, []
        self._reply.append(text)


def _detail(call: Message) -> str:
    if not (arguments := call.get("rawInput")):
        return _text(call) or str(call.get("title", ""))
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return str(command or json.dumps(arguments, ensure_ascii=False))


def _text(call: Message) -> str:
    return "\n".join(part["content"].get("text", "") for part in call.get("content") or () if "content" in part)


def _refuse_to_wait(notice: str) -> None:
    """Raises HarnessError for a rate limit.

    The agent would sleep for as long as Retry-After says. Waiting is the runtime's decision.
    """
    if (kind := diagnose(notice).kind) in ("rate_limit", "quota"):
        wait = re.match(r"in (\d+)s\b", notice)
        raise HarnessError(kind, notice, float(wait[1]) if wait else None)
