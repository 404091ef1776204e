"""The one source of truth: a project's runs, as events appended to SQLite."""

from olympus.journal.database import Journal, RunRow, open_journal

__all__ = ["Journal", "RunRow", "open_journal"]
