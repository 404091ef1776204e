"""Measures Olympus beside its peers, and alone on large inputs. `python -m benchmarks --help` says how."""
