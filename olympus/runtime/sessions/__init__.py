"""Agent sessions: starting harnesses, running turns, and falling back to other models."""
