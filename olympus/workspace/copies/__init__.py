"""The folders in which agents and checks work: local copies, remote copies, or the checkout itself."""
