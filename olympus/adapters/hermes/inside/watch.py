"""Watches one agent's model requests: their usage, and how each ended."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agent.usage_pricing import estimate_usage_cost, normalize_usage
from hermes_constants import PARTIAL_STREAM_STUB_ID

Emit = Callable[[str, dict[str, Any]], None]


class Watch:
    def __init__(self, agent: Any, emit: Emit) -> None:
        self._agent, self._emit = agent, emit
        self._seen: object = None
        self._cut_short: tuple[str, str] | None = None
        self._error = ""
        for name in ("_interruptible_streaming_api_call", "_interruptible_api_call"):
            setattr(agent, name, partial(self._request, getattr(agent, name)))

    def ending(self, result: dict[str, Any]) -> dict[str, Any]:
        failed = any(result.get(sign) for sign in ("error", "failed", "partial", "interrupted"))
        cause = str(self._error or result.get("error") or "The turn was interrupted.") if failed else None
        kind, error = self._cut_short or (None, cause)
        self._cut_short, self._error = None, ""
        return {"reply": result.get("final_response") or "", "kind": kind, "error": error}

    def _request(self, send: Callable[..., Any], *arguments: Any, **how: Any) -> Any:
        try:
            response = send(*arguments, **how)
        except Exception as error:
            # Hermes's own summary leaves out the provider's error code.
            status = getattr(error, "status_code", None)
            self._error = f"HTTP {status}: {error}" if status else ""
            raise
        # One of the two methods may call the other.
        if response is not self._seen:
            self._seen, self._error = response, ""
            self._count(getattr(response, "usage", None))
            self._cut_short = self._shortfall(response)
        if self._cut_short:
            # Hermes would ask for the rest three more times, and pass the pieces off as one reply.
            raise InterruptedError
        return response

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

    def _count(self, raw: object) -> None:
        if not raw:
            return
        agent = self._agent
        used = normalize_usage(raw, provider=agent.provider, api_mode=agent.api_mode)
        route = {"provider": agent.provider, "base_url": agent.base_url, "api_key": agent.api_key}
        # A subscription is priced at zero.
        cost = estimate_usage_cost(agent.model, used, **route).amount_usd
        usage = {
            "input_tokens": used.prompt_tokens,
            "cached_tokens": used.cache_read_tokens,
            "output_tokens": used.output_tokens,
            "cost_usd": float(cost) if cost else None,
        }
        self._emit("olympus.usage", usage)
