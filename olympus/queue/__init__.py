"""Many goals on one machine. `api.py` is the interface. The fleet shares `goals.py` and `status.py`."""
