"""Composes what models are sent. The prose that people tune is in the top-level `agents/`."""
