"""One pi session, and the events of its turns."""

import json
from collections.abc import Awaitable, Callable, Sequence

from olympus.adapters.base import Alive, HarnessError, Observer, Picture, Signal, ToolBegan, ToolFinished
from olympus.adapters.diagnosis import diagnose, header_seconds
from olympus.adapters.pi.process import PiProcess
from olympus.adapters.wire import Mailbox, Message
from olympus.core.records import Usage


class PiSession:
    """One pi session."""

    def __init__(
        self, process: PiProcess, session: str, chosen: Message, release: Callable[[bool], Awaitable[None]]
    ) -> None:
        self.id = session
        self.model: str | None = chosen["model"]
        self.effort: str | None = chosen["effort"]
        self.provider: str = chosen["provider"]
        self._process, self._billed, self._release = process, chosen["billed"], release
        self._running = self._used_shell = self._closed = False

    async def send(self, turn: str, text: str, observe: Observer, pictures: Sequence[Picture] = ()) -> str:
        self._running, self._process.events = True, Mailbox()
        await self._process.ask_extension("mark", turn=turn)
        images = [{"type": "image", "data": each.base64, "mimeType": each.media_type} for each in pictures]
        # A leading slash could name a command of the user's extensions.
        started = await self._process.call(
            "prompt", message=f" {text}" if text.startswith("/") else text, images=images
        )
        if started["disposition"] != "started":
            raise HarnessError("refusal", "One of your pi extensions took the message, and no model saw it.")
        last: Message = {}
        while (event := await self._process.events.get())["type"] != "agent_settled":
            if event["type"] == "message_end" and event["message"]["role"] == "assistant":
                last = event["message"]
            elif event["type"] == "auto_retry_start":
                # pi would go on for 14 s, deaf to Retry-After. Its setting for that is in the user's own file.
                await self._process.call("abort_retry")
            await observe(self._signal(event))
        self._running = False
        try:
            return _reply(last)
        except HarnessError as error:
            error.retry_after = header_seconds(await self._process.ask_extension("retry_after"))
            raise

    async def recall(self, turn: str) -> str | None:
        marked = None
        last: Message = {}
        for entry in (await self._process.call("get_entries"))["entries"]:
            if entry.get("customType") == "olympus-turn":
                marked, last = entry["data"], {}
            elif entry["type"] == "message":
                last = entry["message"]
        return _reply(last) if marked == turn and last.get("stopReason") == "stop" else None

    async def close(self) -> None:
        """Ends the session. The process waits for another session, unless only its end would end the commands."""
        if self._closed:
            return
        self._closed = True
        await (self._process.stop() if self._running else self._release(self._used_shell))

    def _signal(self, event: Message) -> Signal:
        match event["type"]:
            case "tool_execution_start":
                name, arguments = event["toolName"], event["args"]
                self._used_shell |= name == "bash"
                command = arguments.get("command") if isinstance(arguments, dict) else None
                return ToolBegan(event["toolCallId"], name, str(command or json.dumps(arguments, ensure_ascii=False)))
            case "tool_execution_end":
                return ToolFinished(event["toolCallId"], not event["isError"], _text(event["result"]))
            case "message_end" | "compaction_end":
                used = (event.get("message") or event.get("result") or {}).get("usage")
                return self._usage(used) if used and used["totalTokens"] else Alive()
        return Alive()

    def _usage(self, used: Message) -> Usage:
        # pi prices a model that it has no prices for at zero.
        cost = used["cost"]
        return Usage(
            input_tokens=used["input"] + used["cacheRead"] + used["cacheWrite"],
            cached_tokens=used["cacheRead"],
            cache_write_tokens=used["cacheWrite"],
            output_tokens=used["output"],
            cost_usd=cost["total"] if cost.get("totalFromProvider") or (self._billed and cost["total"]) else None,
        )


def _text(message: Message) -> str:
    return "".join(part["text"] for part in message.get("content") or () if part["type"] == "text")


def _reply(message: Message) -> str:
    match message.get("stopReason"):
        case "stop":
            return _text(message)
        case "length":
            raise HarnessError("output_limit", "The reply was cut off by the output limit.")
        case reason:
            raise diagnose(message.get("errorMessage") or f"The turn ended without a reply ({reason}).")
