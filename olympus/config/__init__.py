"""Reads the files that configure Olympus: its own data folders, and the user's layers."""
