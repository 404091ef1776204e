"""Test runners: finding a project's test command, and reading a run of it test by test."""
