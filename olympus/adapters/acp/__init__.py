"""The Agent Client Protocol. Tools, prompt and sandbox are fixed at the start, so each session has a process."""

from olympus.adapters.acp.copilot import Copilot
from olympus.adapters.acp.declared import Declared
from olympus.adapters.acp.gemini import Gemini
from olympus.adapters.acp.kimi import Kimi
from olympus.adapters.acp.opencode import OpenCodeV1
from olympus.adapters.acp.qwen import Qwen

__all__ = ["Copilot", "Declared", "Gemini", "Kimi", "OpenCodeV1", "Qwen"]
