"""pi in RPC mode. A process serves one session at a time, and `extension.cjs` gives it each session's role."""

from olympus.adapters.pi.harness import Pi

__all__ = ["Pi"]
