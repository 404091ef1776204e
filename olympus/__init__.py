"""Give Olympus a goal. It returns a change that it has checked itself, or says truthfully why not."""

__version__ = "0.1.0"
