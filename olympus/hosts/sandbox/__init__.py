"""The sandbox. `policy.py` says what it allows, `launcher.py` starts it, and `program/` is what runs on the host."""
