"""Runs in Hermes's own Python, and imports nothing of Olympus.

The stock gateway has no read-only tools, takes a role only from its configuration file, expands `@file:` in
prompts, reports usage only when a turn ends and errors only as prose. These modules put that right.
"""
