"""Hermes Agent's stdio gateway. A process serves one session at a time, since its sessions would share a shell."""

from olympus.adapters.hermes.harness import Hermes

__all__ = ["Hermes"]
