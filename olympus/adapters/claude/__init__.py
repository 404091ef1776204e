"""Claude Code in print mode: one process for each session, speaking stream-json both ways."""

from olympus.adapters.claude.harness import Claude

__all__ = ["Claude"]
