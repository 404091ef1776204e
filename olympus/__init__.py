"""Give Olympus a goal. It returns a change that it has checked itself, or says truthfully why not."""

__version__ = "0.1.0"
__all__ = [
    "Answered",
    "Entry",
    "Hooks",
    "OlympusError",
    "Options",
    "Outcome",
    "Question",
    "Running",
    "UsageError",
    "resume",
    "run",
    "say",
    "stop",
    "stream",
]

# Not the one from `typing`, whose import every command would pay for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from olympus.api.public import (
        Answered,
        Entry,
        Hooks,
        OlympusError,
        Options,
        Outcome,
        Question,
        Running,
        UsageError,
        resume,
        run,
        say,
        stop,
        stream,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'olympus' has no attribute {name!r}")
        from olympus.api import public

        return getattr(public, name)
