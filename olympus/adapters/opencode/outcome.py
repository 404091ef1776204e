"""What OpenCode's stored messages, totals and errors mean."""

import re
from itertools import takewhile

from olympus.adapters.base import Failure, HarnessError
from olympus.adapters.diagnosis import diagnose
from olympus.adapters.wire import Message
from olympus.core.records import Usage

_FAILURES: dict[str, Failure] = {
    "provider.auth": "auth",
    "provider.rate-limit": "rate_limit",
    "provider.quota": "quota",
    "provider.budget-limit": "quota",
    "provider.model-budget-limit": "quota",
    "provider.chatgpt-limit": "quota",
    "provider.free-limit": "quota",
    "provider.go-limit": "quota",
    "provider.no-route": "unknown_model",
    "provider.content-filter": "refusal",
    "output-limit": "output_limit",
}
# OpenCode knows an overflow, but reports it as any other invalid request.
_OVERFLOW = re.compile(r"context[ _](length|window|size)|too (long|large|many tokens)|token limit", re.I)


def failure(error: Message) -> HarnessError:
    text = f"{error['message']} {(error.get('response') or {}).get('body', '')}".strip()
    found = diagnose(text, error.get("status"), retry_after=(error.get("retryAfterMs") or 0) / 1000 or None)
    if error["type"] == "provider.invalid-request" and _OVERFLOW.search(text):
        found.kind = "context_overflow"
    elif found.kind != "unknown_model":
        found.kind = _FAILURES.get(error["type"], found.kind)
    return found


def reply_in(latest: list[Message]) -> str | None:
    """Returns the answer that ends these messages, which are newest first, if the turn is known to have finished.

    `idle: succeeded` alone proves nothing: it is also written for a turn that was cut off and never answered.
    """
    turn = takewhile(lambda message: message["type"] != "user", latest)
    match [message for message in turn if message["type"] in ("idle", "assistant")]:
        case [{"outcome": "succeeded"}, {"finish": "stop" | "unknown"} as last, *earlier] if "error" not in last:
            # After a cut stream or the output limit, OpenCode has the model go on in a new message.
            pieces = takewhile(lambda message: message.get("finish") == "length" or _was_cut(message), earlier)
            return "".join(map(_text, [*reversed(list(pieces)), last])) if _text(last) else ""
    return None


def usage_since(before: Message, now: Message, *, priced: bool) -> Usage:
    """Returns the new usage, from a session's totals, which also count compactions."""
    taken, cached, written, given = (new - old for old, new in zip(_counts(before), _counts(now), strict=True))
    cost = now["cost"] - before["cost"] if priced else None
    return Usage(
        input_tokens=taken, cached_tokens=cached, cache_write_tokens=written, output_tokens=given, cost_usd=cost
    )


def _counts(totals: Message) -> tuple[int, int, int, int]:
    tokens, cache = totals["tokens"], totals["tokens"]["cache"]
    taken = tokens["input"] + cache["read"] + cache["write"]
    return taken, cache["read"], cache["write"], tokens["output"] + tokens["reasoning"]


def _was_cut(message: Message) -> bool:
    return message["type"] == "assistant" and "error" in message


def _text(message: Message) -> str:
    return "".join(part["text"] for part in message["content"] if part["type"] == "text")
