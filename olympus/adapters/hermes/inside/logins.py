"""Keeps Hermes from borrowing the logins of other CLIs.

Their makers allow those only in their own programs, and renewing one would spend the other program's refresh token.
"""

from typing import NoReturn

from hermes_cli import auth

from .patching import disable, replace


def borrow_no_logins() -> None:
    disable("agent.anthropic_adapter.read_claude_code_credentials")
    disable("hermes_cli.auth._import_codex_cli_tokens")
    disable("hermes_cli.copilot_auth._try_gh_cli_token")
    replace("hermes_cli.auth._read_qwen_cli_tokens", _no_qwen_login)


def _no_qwen_login() -> NoReturn:
    raise auth.AuthError("Olympus does not lend Qwen Code's login to Hermes. Use --harness qwen.")
