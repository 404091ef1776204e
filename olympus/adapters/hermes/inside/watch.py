"""Watches one agent's model requests: their usage, and how each ended."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agent.usage_pricing import estimate_usage_cost, normalize_usage
from hermes_constants import PARTIAL_STREAM_STUB_ID

from .patching import replace

Emit = Callable[[str, dict[str, Any]], None]


class Watch:
    """Reports one Hermes agent's usage and failures."""

    def __init__(self, agent: Any, emit: Emit) -> None:
        self._agent, self._emit = agent, emit
        self._seen: object = None
        self._cut_short: tuple[str, str] | None = None
        self._error, self._silent = "", False
        self._retry_after: str | None = None
        # Every call that Hermes makes beside the conversation, such as to compress it, is reported here.
        replace("agent.aux_accounting.record_aux_usage", self._count_beside)
        for name in ("_interruptible_streaming_api_call", "_interruptible_api_call"):
            setattr(agent, name, partial(self._request, getattr(agent, name)))

    def ending(self, result: dict[str, Any]) -> dict[str, Any]:
        failed = any(result.get(sign) for sign in ("error", "failed", "partial", "interrupted"))
        cause = str(self._error or result.get("error") or "The turn was interrupted.") if failed else None
        kind, error = self._cut_short or (None, cause)
        ending = {
            "reply": result.get("final_response") or "",
            "kind": kind,
            "error": error,
            "retry_after": self._retry_after,
        }
        if self._silent:
            ending = {"reply": "", "kind": None, "error": None}
        self._cut_short, self._error, self._silent = None, "", False
        return ending

    def _request(self, send: Callable[..., Any], *arguments: Any, **how: Any) -> Any:
        try:
            response = send(*arguments, **how)
        except Exception as error:
            # Hermes's own summary leaves out the provider's error code.
            status = getattr(error, "status_code", None)
            self._error = f"HTTP {status}: {error}" if status else ""
            self._retry_after = getattr(getattr(error, "response", None), "headers", {}).get("retry-after")
            raise
        # One of the two methods may call the other.
        if response is not self._seen:
            self._seen, self._error, self._retry_after = response, "", None
            self._count(getattr(response, "usage", None), self._agent.model, self._agent.provider, self._agent.api_mode)
            self._cut_short = self._shortfall(response)
            self._silent = not self._cut_short and self._is_empty(response)
        if self._cut_short or self._silent:
            # Hermes would ask again several times, and pass pieces, or earlier words, off as the reply.
            raise InterruptedError
        return response

    def _is_empty(self, response: Any) -> bool:
        transport = self._agent._get_transport()
        if not transport.validate_response(response):
            return False
        reply = transport.normalize_response(response)
        return reply.finish_reason == "stop" and not reply.tool_calls and not (reply.content or "").strip()

    def _shortfall(self, response: Any) -> tuple[str, str] | None:
        if getattr(response, "id", None) == PARTIAL_STREAM_STUB_ID:
            return "transport", "The stream ended before the reply did."
        reasons = (
            *(choice.finish_reason for choice in getattr(response, "choices", None) or ()),
            getattr(response, "stop_reason", None),
            getattr(getattr(response, "incomplete_details", None), "reason", None),
        )
        if any(reason in ("length", "max_tokens", "max_output_tokens") for reason in reasons):
            return "output_limit", "The reply was cut off by the output limit."
        return None

    def _count_beside(self, response: Any, *_: object, **__: object) -> None:
        # Hermes gives these the form of a chat completion, whatever the provider's own is.
        self._count(getattr(response, "usage", None), getattr(response, "model", None) or self._agent.model)

    def _count(self, raw: object, model: str, provider: str | None = None, api_mode: str | None = None) -> None:
        if not raw:
            return
        agent = self._agent
        used = normalize_usage(raw, provider=provider, api_mode=api_mode)
        route = {"provider": agent.provider, "base_url": agent.base_url, "api_key": agent.api_key}
        # A subscription is priced at zero.
        cost = estimate_usage_cost(model, used, **route).amount_usd
        usage = {
            "input_tokens": used.prompt_tokens,
            "cached_tokens": used.cache_read_tokens,
            "cache_write_tokens": used.cache_write_tokens,
            "output_tokens": used.output_tokens,
            "cost_usd": float(cost) if cost else None,
        }
        self._emit("olympus.usage", usage)
