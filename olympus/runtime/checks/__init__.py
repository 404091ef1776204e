"""Runs checks and measurements, and gathers what the completion gate needs."""
