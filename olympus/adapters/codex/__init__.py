"""OpenAI's Codex CLI: one warm `codex app-server`, with a thread for each session."""

from olympus.adapters.codex.server import Codex

__all__ = ["Codex"]
