"""Hermes borrows the logins of Claude Code and Qwen Code, whose folders a sandbox keeps read-only.

Renewing a login spends its refresh token, so a renewal that cannot be saved would log the user out.
"""

import os
from typing import Any

from agent import anthropic_adapter
from hermes_cli import auth

from .patching import replace


def spare_borrowed_logins() -> None:
    renew_claude, renew_qwen = anthropic_adapter.refresh_anthropic_oauth_pure, auth._refresh_qwen_cli_tokens

    def claude(token: str, **how: Any) -> Any:
        if token == (anthropic_adapter.read_claude_code_credentials() or {}).get("refreshToken"):
            _require_writable("claude")
        return renew_claude(token, **how)

    def qwen(*arguments: Any, **how: Any) -> Any:
        _require_writable("qwen")
        return renew_qwen(*arguments, **how)

    replace("agent.anthropic_adapter.refresh_anthropic_oauth_pure", claude)
    replace("hermes_cli.auth._refresh_qwen_cli_tokens", qwen)


def _require_writable(program: str) -> None:
    if not os.access(os.path.expanduser(f"~/.{program}"), os.W_OK):
        raise auth.AuthError(f"The login that Hermes borrows has expired. Run `{program}` once to renew it.")
