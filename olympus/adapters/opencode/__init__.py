"""OpenCode: one warm `opencode serve`, spoken to over HTTP, with a session for each agent."""

from olympus.adapters.opencode.harness import OpenCode

__all__ = ["OpenCode"]
