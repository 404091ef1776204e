"""Writes a run's work to the user's checkout or to a branch, and takes it back."""
