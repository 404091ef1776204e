"""pi's RPC protocol, and requests to Olympus's extension inside it."""

import json
from collections.abc import Hashable
from contextlib import suppress
from itertools import count
from typing import Any

from olympus.adapters.base import HarnessError, Setup
from olympus.adapters.diagnosis import diagnose
from olympus.adapters.wire import Mailbox, Message, Wire

EXTENSION = "olympus"
_DIALOGS = ("select", "confirm", "input", "editor")


class PiProcess(Wire):
    """One pi process in RPC mode."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, self._route)
        self._ids = count(1)
        self._answer: str | None = None
        self._complaint = ""
        self.events = Mailbox()

    def reply_id(self, message: Message) -> Hashable | None:
        return message.get("id") if message.get("type") == "response" else None

    async def call(self, command: str, **fields: object) -> Any:
        key = str(next(self._ids))
        reply = await self.exchange(key, {"id": key, "type": command, **fields})
        if not reply["success"]:
            raise diagnose(reply["error"])
        return reply.get("data")

    async def ask_extension(self, request: str, **fields: object) -> Any:
        self._answer, self._complaint = None, ""
        await self.call("prompt", message=f"/{EXTENSION} {json.dumps([request, fields])}")
        if self._answer is None:
            raise HarnessError("crash", f"Olympus's extension failed in pi. {self._complaint}".strip())
        return json.loads(self._answer)

    def _route(self, message: Message | HarnessError) -> None:
        if isinstance(message, HarnessError):
            self.events.put(message)
        elif message.get("statusKey") == EXTENSION:
            self._answer = message["statusText"]
        elif message.get("type") == "extension_error":
            self._complaint = message["error"]
        elif message.get("method") in _DIALOGS:
            self._setup.group.start_soon(self._dismiss, message)
        elif "type" in message:
            self.events.put(message)

    async def _dismiss(self, dialog: Message) -> None:
        """Cancels a dialog. One of the user's extensions asks a question, and nobody is there."""
        with suppress(HarnessError):
            await self.write({"type": "extension_ui_response", "id": dialog["id"], "cancelled": True})
